"""What happens around a task's process: its folders before, and its outputs after."""

import os
import sys
import time
from collections.abc import Callable

from component_sdk._runner.disk.contents import remove_tree
from component_sdk._runner.execution import checkpoints, exchange, protection
from component_sdk._runner.execution.failures import describe
from component_sdk._runner.execution.task import Call, Report, asset_folder
from component_sdk._runner.model.jobs import Job, Outcome, log_of
from component_sdk._runner.model.records import Failure
from component_sdk._runner.model.values import TaskError

_LOG_TAIL_LINES, _LOG_TAIL_BYTES = 15, 4000


def perform(job: Job, launch: Callable[[Call], Report]) -> Outcome:
    """Have `launch` run the task to its end. This never raises for the task's own fault."""
    outcome = Outcome(time.time())
    log_start = os.path.getsize(log_of(job.folder))
    with checkpoints.claim(job.root, job.checkpoint_key, sys.path) as checkpoint:
        folder = exchange.new_output_folder(job.folder)
        given = exchange.executor_input(job, folder)
        report = launch(Call(job, given, folder, checkpoint.path))
        try:
            if report.killed:
                checkpoint.remove_temporary_files()
            remove_tree(asset_folder(folder))
            outcome.inputs_changed = _check_inputs(job, folder)
            if report.failure is None:
                outcome.outputs = exchange.take_outputs(
                    job, given["outputs"], report.executor_output
                )
                outcome.conditions = checkpoint.result_conditions()
                outcome.libraries = list(report.libraries)
                checkpoint.discard()
            else:
                outcome.failure = _with_log_tail(report.failure, job, log_start)
        except Exception as error:
            outcome.failure = describe(error)
    outcome.finished = time.time()
    return outcome


def _check_inputs(job: Job, folder: str) -> bool:
    """Whether an imported file changed, which its owner may have done. Any other change fails."""
    changed = exchange.changed_inputs(job.inputs)
    if aside := protection.restore_inputs(job, folder, changed):
        raise TaskError(
            f"a program that the task started changed the input '{changed[0]}', which was put "
            f"back (changed files are in {aside}); {protection.ADVICE}"
        )
    for name in changed:
        if not all(artifact.imported for artifact in job.inputs.artifacts[name]):
            raise TaskError(
                f"the input '{name}' was changed after it was made; {protection.ADVICE}"
            )
    return bool(changed)


def _with_log_tail(failure: Failure, job: Job, start: int) -> Failure:
    """A command has no traceback; its last lines usually say what went wrong."""
    if failure.type != "CommandFailed":
        return failure
    with open(log_of(job.folder), "rb") as log:
        log.seek(max(start, os.fstat(log.fileno()).st_size - _LOG_TAIL_BYTES))
        lines = log.read().decode(errors="replace").strip().splitlines()[-_LOG_TAIL_LINES:]
    return Failure(failure.type, "\n    ".join([failure.message, *lines]))
