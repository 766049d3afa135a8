"""`component_sdk.run` and `component_sdk.runs`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from component_sdk._runner.engines.launch import head_start
from component_sdk._runner.model.records import Run
from component_sdk._runner.model.settings import Containers, Settings, resolve_root


def run(
    pipeline: Any,
    arguments: Mapping[str, Any] | None = None,
    *,
    root: str | os.PathLike[str] | None = None,
    cache: bool = True,
    workers: int | None = None,
    dask: Any = None,
    containers: Containers = "engine",
    show_output: bool = False,
    debug: bool = False,
    dry_run: bool = False,
    rerun: str | Sequence[str] = (),
    container_engine: str | None = None,
) -> Run:
    """Run a pipeline, a component or a compiled YAML file, and wait for it.

    Args:
        pipeline: What to run.
        arguments: Its inputs by name. An artifact is given as a path or a `dsl` artifact.
        root: The folder of the store; by default `$COMPONENT_SDK_ROOT` or `.component-sdk`.
        cache: False runs every task again. The new results are still stored.
        workers: The most tasks at once; by default the machine's cores, or the cluster's.
        dask: A `distributed` client, cluster or scheduler address to run the tasks on.
        containers: Where container components run: "engine" (docker or podman) or "host".
            "all" sends Python components to the engine too.
        show_output: Copy the tasks' output to standard error as it comes.
        debug: Run the tasks one at a time in this process, for pdb.
        dry_run: Run and store nothing; the records say what would run, and why.
        rerun: Tasks to run again, whatever the cache has. `"train"` covers each iteration of a
            loop, `"train[2]"` one of them, and a nested pipeline's name all of its tasks.
        container_engine: "docker" or "podman"; by default `$COMPONENT_SDK_CONTAINER_ENGINE`, or
            the first one that answers.

    Returns:
        The run, with its outputs and a record of each task.

    Raises:
        ArgumentError: The arguments do not fit the pipeline.
        RunFailed: A task failed. Its `run.failed` has the records.

    Examples:
        >>> import component_sdk
        >>> from component_sdk import dsl
        >>> @dsl.container_component
        ... def greet(name: str, greeting: dsl.OutputPath(str)):
        ...     script = 'printf "hello, $0" > "$1"'
        ...     return dsl.ContainerSpec("alpine", ["sh", "-c", script], [name, greeting])
        >>> component_sdk.run(greet, {"name": "Ada"}, containers="host").outputs
        {'greeting': 'hello, Ada'}
    """
    settings = Settings(
        root=resolve_root(root),
        cache=cache,
        workers=workers,
        dask=dask,
        containers=containers,
        show_output=show_output,
        debug=debug,
        dry_run=dry_run,
        rerun=(rerun,) if isinstance(rerun, str) else tuple(rerun),
        container_engine=container_engine,
    )
    return run_with(settings, pipeline, {} if arguments is None else arguments)


def run_with(settings: Settings, pipeline: Any, arguments: Mapping[str, Any]) -> Run:
    with head_start(settings.dask is None and not settings.debug and not settings.dry_run):
        from component_sdk._files.loading import load_ir
        from component_sdk._runner.session.loop import execute

        return execute(load_ir(pipeline), arguments, settings)


def runs(root: str | os.PathLike[str] | None = None, *, name: str | None = None) -> list[Run]:
    """Give the runs in a store, newest first, with their outputs and tasks.

    Args:
        root: The folder of the store; by default `$COMPONENT_SDK_ROOT` or `.component-sdk`.
        name: Give only the runs of the pipeline with this name.

    Returns:
        The runs, or an empty list if there is no store.

    Raises:
        Error: The store cannot be read, or a newer release wrote it.

    Examples:
        >>> import component_sdk
        >>> component_sdk.runs(root="no-such-folder")
        []
    """
    from component_sdk._runner.model.values import integers_of_any_size
    from component_sdk._runner.storage import history
    from component_sdk._runner.storage.store import Store

    wanted = name and name.lower().replace("_", "-")
    with integers_of_any_size(), Store(resolve_root(root), create=False) as store:
        listed = [run for run in history.list_runs(store) if wanted in (None, run.name)]
        return [history.read_details(store, run).run for run in listed]
