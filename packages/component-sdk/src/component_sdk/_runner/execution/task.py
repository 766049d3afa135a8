"""What happens inside a task's own process."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from component_sdk._runner.disk import modules
from component_sdk._runner.execution import audit, checkpoints
from component_sdk._runner.execution.failures import describe
from component_sdk._runner.execution.protection import InputGuard
from component_sdk._runner.execution.tracing import Trace
from component_sdk._runner.model.jobs import Job, KfpFunction, OurFunction
from component_sdk._runner.model.records import Failure
from component_sdk._runner.model.values import Json, TaskError
from component_sdk._runtime.executor import execute
from component_sdk._runtime.loading import load_function
from component_sdk._runtime.names import CHECKPOINT_VARIABLE


class Call(NamedTuple):
    """What a task's process is told."""

    job: Job
    executor_input: Json
    output_folder: str
    checkpoint: str


class Report(NamedTuple):
    """What a task's process says before it exits."""

    executor_output: Json
    failure: Failure | None = None
    libraries: tuple[str, ...] = ()
    killed: bool = False


@contextlib.contextmanager
def running(
    call: Call,
    last_known_module: str,
    on_error: Callable[[BaseException], None] | None = None,
) -> Iterator[Report]:
    """Run the task, and keep watching its files until the block ends, for its exit hooks.

    The libraries that were loaded after `last_known_module` count as the task's.
    """
    os.environ[CHECKPOINT_VARIABLE] = call.checkpoint
    trace = Trace(call.job, call.checkpoint + checkpoints.LIST_SUFFIX)
    with (
        contextlib.closing(trace),
        audit.observed_by(InputGuard(call.job, call.output_folder), trace),
    ):
        try:
            with trace.watching():
                output = _call_to_its_exit(call)
            loaded = set(modules.loaded_after(last_known_module))
            loaded.update(getattr(call.job.code, "imported_names", ()))
            report = Report(output, libraries=tuple(modules.loaded_libraries(loaded)))
        except BaseException as error:
            report = Report({}, describe(error))
            if on_error:
                on_error(error)
        yield report


def _call_to_its_exit(call: Call) -> Json:
    """A status of 0 is a success on a cluster too; the outputs are then those that were written."""
    try:
        return _call(call)
    except SystemExit as ending:
        if ending.code not in (0, None):
            raise
        return {}


def _call(call: Call) -> Json:
    code = call.job.code
    if isinstance(code, OurFunction):
        function = load_function(code.program, code.file, asset_folder(call.output_folder))
        _check_values(code)
        return execute(function, call.executor_input)
    if isinstance(code, KfpFunction):
        from component_sdk._runner.execution import kfp_components

        return kfp_components.call(code, call.executor_input)
    from component_sdk._runner.execution import containers

    return containers.call(code, call.job, call.executor_input, call.checkpoint)


def asset_folder(output_folder: str) -> str:
    """Where a component's embedded files are unpacked."""
    return f"{output_folder}-embedded"


def _check_values(code: OurFunction) -> None:
    """Refuse to go on if running a name's definition again made another value."""
    if not code.expected_values:
        return
    from component_sdk._ir.object_digest import object_digest
    from component_sdk._runtime.loading import MODULE

    for name, expected, _ in code.expected_values:
        value: object = sys.modules[MODULE]
        for attribute in name.split("."):
            value = getattr(value, attribute, None)
        if object_digest(value) != expected:
            raise TaskError(
                f"{name!r} cannot go with the component: its definition makes another value than "
                "the script had, and the value cannot be embedded; pass it as an input, or make "
                "it inside the function"
            )
