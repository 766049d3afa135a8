"""Call components and pipelines as functions, as with `kfp.local`."""

import dataclasses
import functools
import os
import sys
from collections.abc import Mapping
from typing import Any

from component_sdk._components.base import BaseComponent
from component_sdk._errors import ArgumentError, RunFailed
from component_sdk._runner.model.settings import Settings, resolve_root

__all__ = ["DockerRunner", "SubprocessRunner", "init"]

# The arguments of the docker SDK's `containers.run` whose flag has another name.
_DOCKER_FLAGS = {
    "auto_remove": "rm",
    "remove": "rm",
    "devices": "device",
    "environment": "env",
    "extra_hosts": "add-host",
    "ipc_mode": "ipc",
    "labels": "label",
    "mem_limit": "memory",
    "mem_reservation": "memory-reservation",
    "memswap_limit": "memory-swap",
    "network_mode": "network",
    "pid_mode": "pid",
    "sysctls": "sysctl",
    "userns_mode": "userns",
    "uts_mode": "uts",
    "working_dir": "workdir",
}


@dataclasses.dataclass
class SubprocessRunner:
    """Runs each Python component in a process of its own on this machine.

    Packages that this environment lacks always go into a cached virtual environment, built once.

    Args:
        use_venv: Accepted as in kfp, and changes nothing.
        serialize_pip_installs: The same.
        max_concurrent_pip_installs: The same.
    """

    use_venv: bool = True
    serialize_pip_installs: bool = True
    max_concurrent_pip_installs: int = 1


class DockerRunner:
    """Runs every component in its image, through docker or podman.

    `$COMPONENT_SDK_CONTAINER_ENGINE` chooses the engine.

    Args:
        max_concurrent_pip_installs: Accepted as in kfp, and changes nothing.
        **container_run_args: Become flags of `docker run`: `shm_size="1g"`, `environment={"A":
            "b"}`.
    """

    def __init__(self, max_concurrent_pip_installs: int = 1, **container_run_args: Any) -> None:
        self.container_run_args = container_run_args
        self._flags = tuple(
            flag for name, value in container_run_args.items() for flag in _flags(name, value)
        )


def init(
    runner: SubprocessRunner | DockerRunner,
    pipeline_root: str | os.PathLike[str] = "./local_outputs",
    workspace_root: str | os.PathLike[str] | None = None,
    raise_on_error: bool = True,
    enable_caching: bool = False,
    cache_root: str | os.PathLike[str] | None = None,
) -> None:
    """From now on, calling a component or a pipeline outside a pipeline runs it.

    Args:
        runner: Where the tasks run.
        pipeline_root: The folder of the run store.
        workspace_root: The folder that `dsl.WORKSPACE_PATH_PLACEHOLDER` stands for; by default
            a new one for each call.
        raise_on_error: False prints a failure and gives a task without outputs.
        enable_caching: Serve earlier results. Off by default, as in kfp.
        cache_root: With caching, holds the store in place of `pipeline_root`, since the cache
            and the outputs are one.
    """
    if not isinstance(runner, SubprocessRunner | DockerRunner):
        raise ArgumentError(f"runner must be a SubprocessRunner or a DockerRunner, not {runner!r}")
    settings = Settings(
        root=resolve_root(cache_root if enable_caching and cache_root else pipeline_root),
        workspace=None if workspace_root is None else resolve_root(workspace_root),
        cache=enable_caching,
        containers="all" if isinstance(runner, DockerRunner) else "engine",
        container_options=runner._flags if isinstance(runner, DockerRunner) else (),
        show_output=True,
    )
    BaseComponent._run_directly = functools.partial(_call, settings, raise_on_error)


def _call(
    settings: Settings, raise_on_error: bool, component: Any, arguments: Mapping[str, Any]
) -> dict[str, Any]:
    from component_sdk._api import run_with

    try:
        return run_with(settings, component, arguments).outputs
    except RunFailed as error:
        if raise_on_error:
            raise
        print(error, file=sys.stderr)
        return {}


def _flags(name: str, value: Any) -> list[str]:
    if name in ("image", "command", "volumes", "entrypoint", "name", "detach"):
        raise ArgumentError(f"DockerRunner sets '{name}' itself")
    flag = "--" + _DOCKER_FLAGS.get(name, name.replace("_", "-"))
    if isinstance(value, bool) or value is None:
        return [flag] if value else []
    if name == "ports":
        return [f"--publish={host}:{inside}" for inside, host in value.items()]
    if isinstance(value, Mapping):
        value = [f"{key}={item}" for key, item in value.items()]
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str | int | float) for item in items):
        raise ArgumentError(f"DockerRunner's '{name}' must be text or numbers, as for {flag}")
    return [f"{flag}={item}" for item in items]
