"""Runs a container component: through docker or podman, or on the host."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator

from component_sdk._runner.execution.audit import is_within
from component_sdk._runner.execution.protection import input_paths
from component_sdk._runner.flow.placeholders import expand_command
from component_sdk._runner.model.formatting import describe_exit
from component_sdk._runner.model.jobs import Command, Job
from component_sdk._runner.model.values import Json, TaskError
from component_sdk._runtime.names import CHECKPOINT_VARIABLE

ENGINES = ("docker", "podman")
_ENGINE_FAILED = 125
_PROBE_SECONDS = 10
_HOST_HINT = 'to run its command on this machine, pass containers="host" (--containers host)'
# A container outlives a killed client. This outlives the task's process, and removes the
# container unless it was told that the task ended.
_GUARD = "import subprocess, sys; sys.stdin.read() or subprocess.run(sys.argv[1:])"
# The owner is read inside the container, so that it is right for a rootless engine too.
_CHOWN = 'chown -hR "$(stat -c %u:%g "$0")" "$@"'


class CommandFailed(TaskError):
    """A component's command ended with an error."""


def find_engine(wanted: str | None) -> str | None:
    """The path of the engine that was asked for, or else of the first one that answers."""
    installed = list(filter(None, map(shutil.which, [wanted] if wanted else ENGINES)))
    if len(installed) > 1:
        for engine in installed:
            with contextlib.suppress(subprocess.SubprocessError):
                subprocess.run(
                    [engine, "info"], capture_output=True, timeout=_PROBE_SECONDS, check=True
                )
                return engine
    return next(iter(installed), None)


def call(code: Command, job: Job, executor_input: Json, checkpoint: str) -> Json:
    words = expand_command(list(code.words), job.placeholders, executor_input)
    output_file = executor_input["outputs"]["outputFile"]
    if code.image is not None:
        _run_in_container(code, job, words, os.path.dirname(output_file), checkpoint)
    elif code.has_entry_point:
        _run(words)
    else:
        raise TaskError("the component has no command, so only its image can run it")
    try:
        with open(output_file, encoding="utf-8") as file:
            output: Json = json.load(file)
    except FileNotFoundError:
        return {}
    return output


def _run(words: list[str], *, is_engine: bool = False) -> None:
    try:
        process = subprocess.Popen(words)
    except OSError as error:
        raise CommandFailed(f"cannot start '{words[0]}': {error.strerror}") from None
    try:
        status = process.wait()
    except KeyboardInterrupt:
        process.wait()  # it got the signal too, and may be saving a checkpoint
        raise
    if is_engine and status == _ENGINE_FAILED:
        engine = os.path.basename(words[0])
        raise CommandFailed(f"{engine} could not start the container; {_HOST_HINT}")
    if status:
        raise CommandFailed(f"the command {describe_exit(status)}")


def _run_in_container(
    code: Command, job: Job, words: list[str], outputs: str, checkpoint: str
) -> None:
    assert code.image is not None
    engine = find_engine(code.engine)
    if engine is None:
        missing = f"{code.engine} is not" if code.engine else "neither docker nor podman is"
        raise TaskError(
            f"the component runs in the image '{code.image}', and {missing} installed; {_HOST_HINT}"
        )
    is_podman = "podman" in os.path.basename(engine)
    name = f"component-sdk-{os.urandom(8).hex()}"
    os.makedirs(checkpoint, exist_ok=True)
    writable, usual_mode = [outputs, checkpoint, job.workspace], os.stat(outputs).st_mode
    for folder in (outputs, checkpoint):
        os.chmod(folder, 0o777)  # the image may run as any user
    mounts = list(_mounts(job, writable))
    variables = job.variables | {CHECKPOINT_VARIABLE: checkpoint}
    options = ["--rm", "--name", name, *mounts, *code.engine_options, *_gpus(job, is_podman)]
    entry_point = ["--entrypoint", words.pop(0)] if code.has_entry_point else []
    remove = [engine, "rm", "--force", *(["--time", "0"] if is_podman else []), name]
    try:
        with _variables(variables, f"{outputs}.env") as passed, _run_if_abandoned(remove):
            _run(
                [engine, "run", *options, *passed, *entry_point, "--", code.image, *words],
                is_engine=True,
            )
    finally:
        for folder in (outputs, checkpoint):
            os.chmod(folder, usual_mode)
        with contextlib.suppress(OSError):
            os.rmdir(checkpoint)  # if it is empty
        if foreign := [folder for folder in writable if _has_foreign_files(folder)]:
            as_root = [engine, "run", "--rm", "--user", "0", *mounts, "--entrypoint", "sh"]
            subprocess.run(
                [*as_root, "--", code.image, "-c", _CHOWN, job.root, *foreign], check=False
            )


def _mounts(job: Job, writable: list[str]) -> Iterator[str]:
    """Every path means the same inside the container as outside."""
    inputs = {place for _, path in input_paths(job) for place in (path, *_link_targets(path))}
    read_only = [job.root]
    for path in sorted(inputs):
        covered = any(is_within(path, folder) for folder in read_only)
        if os.path.exists(path) and (not covered or is_within(path, job.workspace)):
            read_only.append(path)
    for path in dict.fromkeys([*read_only, *writable]):
        if ":" in path:  # which --volume cannot spell
            mode = "" if path in writable else ",readonly"
            yield from ("--mount", f'type=bind,"source={path}","target={path}"{mode}')
        else:
            yield from ("--volume", f"{path}:{path}" + ("" if path in writable else ":ro"))


def _link_targets(path: str) -> Iterator[str]:
    """A link is of no use in a container unless what it leads to is mounted too."""
    for member in (path, *_members(path)):
        if os.path.islink(member):
            yield os.path.normpath(os.path.join(os.path.dirname(member), os.readlink(member)))
            yield os.path.realpath(member)


def _members(folder: str) -> Iterator[str]:
    for top, folders, files in os.walk(folder):
        yield from (os.path.join(top, name) for name in folders + files)


def _has_foreign_files(folder: str) -> bool:
    """On Linux, what a container writes through docker belongs to the image's user."""
    if sys.platform != "linux" or not os.getuid() or not os.path.exists(folder):
        return False
    return any(os.lstat(path).st_uid != os.getuid() for path in (folder, *_members(folder)))


def _gpus(job: Job, is_podman: bool) -> list[str]:
    if not job.accelerator or "gpu" not in job.accelerator.kind.lower():
        return []
    count = int(job.accelerator.amount)
    if is_podman:  # it would take a count for a device's number
        return [word for index in range(count) for word in ("--device", f"nvidia.com/gpu={index}")]
    return ["--gpus", str(count)]


@contextlib.contextmanager
def _variables(variables: dict[str, str], path: str) -> Iterator[list[str]]:
    """Options that pass them in a file, out of the process list; that takes single lines only."""
    entries = [f"{name}={value}" for name, value in variables.items()]
    multiline = [entry for entry in entries if "\n" in entry or "\r" in entry]
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w", encoding="utf-8") as file:
        file.writelines(f"{entry}\n" for entry in entries if entry not in multiline)
    try:
        yield ["--env-file", path, *(word for entry in multiline for word in ("--env", entry))]
    finally:
        os.unlink(path)


@contextlib.contextmanager
def _run_if_abandoned(command: list[str]) -> Iterator[None]:
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _GUARD, *command],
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
