"""Runs a container component: through docker or podman, or on the host."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator

from component_sdk._runner.disk.contents import is_remote
from component_sdk._runner.flow.placeholders import expand_command
from component_sdk._runner.model.formatting import describe_exit
from component_sdk._runner.model.jobs import Command, Job
from component_sdk._runner.model.values import Json, TaskError

ENGINES = ("docker", "podman")
_ENGINE_FAILED = 125
_HOST_HINT = 'to run its command on this machine, pass containers="host" (--containers host)'
# A container outlives a killed client. This outlives the worker, and removes the container
# unless it was told that the task ended.
_GUARD = "import subprocess, sys; sys.stdin.read() or subprocess.run(sys.argv[1:])"


class CommandFailed(TaskError):
    """A component's command ended with an error."""


def call(code: Command, job: Job, executor_input: Json, variables: dict[str, str]) -> Json:
    words = expand_command(list(code.words), job.placeholders, executor_input)
    if code.image is None:
        if not code.has_entry_point:
            raise TaskError("the component has no command, so only its image can run it")
        _run(words)
    else:
        _run_in_container(code, code.image, job, words, variables)
    try:
        with open(executor_input["outputs"]["outputFile"], encoding="utf-8") as file:
            output: Json = json.load(file)
    except FileNotFoundError:
        return {}
    return output


def _run(words: list[str], *, engine: str | None = None) -> None:
    try:
        status = subprocess.run(words, check=False).returncode
    except OSError as error:
        raise CommandFailed(f"cannot start '{words[0]}': {error.strerror}") from None
    if engine and status == _ENGINE_FAILED:
        raise CommandFailed(f"{engine} could not start the container (see the log); {_HOST_HINT}")
    if status:
        raise CommandFailed(f"the command {describe_exit(status)}")


def _run_in_container(
    code: Command, image: str, job: Job, words: list[str], variables: dict[str, str]
) -> None:
    engine = next(filter(shutil.which, ENGINES), None)
    if engine is None:
        raise TaskError(
            f"the component runs in the image '{image}', and neither docker nor podman "
            f"is installed; {_HOST_HINT}"
        )
    name = f"component-sdk-{os.urandom(8).hex()}"
    options = ["--rm", "--name", name, *_mounts(job), *code.engine_options]
    for variable in variables:
        # The value is in our environment, and so stays out of the process list.
        options += ["--env", variable]
    if job.accelerator and "gpu" in job.accelerator.kind.lower():
        options += ["--gpus", str(int(job.accelerator.amount))]
    if code.has_entry_point:
        options += ["--entrypoint", words.pop(0)]
    with _removed_if_abandoned(engine, name):
        _run([engine, "run", *options, "--", image, *words], engine=engine)


def _mounts(job: Job) -> Iterator[str]:
    """Every path means the same inside the container as outside."""
    yield from ("--volume", f"{job.root}:{job.root}")
    uris = {artifact.uri for group in job.inputs.artifacts.values() for artifact in group}
    for uri in sorted(uris):
        if not is_remote(uri) and not uri.startswith(job.root + os.sep):
            yield from ("--volume", f"{uri}:{uri}:ro")


@contextlib.contextmanager
def _removed_if_abandoned(engine: str, name: str) -> Iterator[None]:
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _GUARD, engine, "rm", "--force", name],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as guard:
        try:
            yield
        except CommandFailed:
            guard.communicate(b"ended")
            raise
        guard.communicate(b"ended")
