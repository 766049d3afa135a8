"""Performs one job in this process."""

import copy
import os
import sys
import time
import traceback
from collections.abc import Callable
from types import TracebackType

from component_sdk._runner.disk import modules
from component_sdk._runner.execution import (
    checkpoints,
    containers,
    exchange,
    isolation,
    kfp_components,
    variables,
)
from component_sdk._runner.execution.loose_ends import LooseEnds
from component_sdk._runner.execution.tracing import Trace
from component_sdk._runner.model.jobs import FRAMEWORKS, Job, KfpFunction, OurFunction, Outcome
from component_sdk._runner.model.records import Failure
from component_sdk._runner.model.values import Json, TaskError
from component_sdk._runtime.executor import execute
from component_sdk._runtime.loading import load_function, release_assets
from component_sdk._runtime.names import CHECKPOINT_VARIABLE

_OUR_FILES = (modules.OUR_FOLDER, "<frozen importlib")
_KFP_EXECUTOR = os.path.join("kfp", "dsl", "executor.py")


def perform(job: Job, debugger: Callable[[BaseException], None] | None = None) -> Outcome:
    """Never raises for the task's own fault. With a debugger, Ctrl-C goes through."""
    outcome = Outcome(time.time())
    with (
        isolation.surroundings(job, job.variables),
        checkpoints.claim(job.root, job.checkpoint_key, sys.path) as checkpoint,
        variables.watching(checkpoint.note),
    ):
        os.environ[CHECKPOINT_VARIABLE] = checkpoint.path
        trace = Trace(list(sys.path), checkpoint.note)
        folder = exchange.new_output_folder(job.folder)
        loose_ends = LooseEnds(folder, own_process=debugger is None)
        try:
            given = exchange.executor_input(job, folder)
            offered = copy.deepcopy(given["outputs"])
            with trace.watching(), loose_ends.tied_up():
                reported = _call_to_its_exit(job, given, trace)
            outcome.outputs = exchange.take_outputs(job, offered, reported)
            outcome.inputs_changed = exchange.have_changed(job.inputs)
            outcome.modules, outcome.libraries = checkpoint.read_notes(), trace.libraries()
            checkpoint.discard()
        except BaseException as error:
            if debugger and isinstance(error, KeyboardInterrupt):
                raise
            outcome.failure = describe(error)
            outcome.needs_new_worker = trace.failed_on_second_import(error)
            if debugger:
                debugger(error)
        finally:
            release_assets()
    outcome.loaded_own_code = trace.loaded_own_code
    outcome.loaded_framework = any(name in sys.modules for name in FRAMEWORKS)
    outcome.spoiled_worker = trace.spoiled or loose_ends.spoiled
    outcome.finished = time.time()
    return outcome


def describe(error: BaseException) -> Failure:
    """The exception with the user's frames alone."""
    report = traceback.TracebackException(type(error), error, _users_part(error.__traceback__))
    pending = [report]
    while pending:
        part = pending.pop()
        part.stack[:] = [frame for frame in part.stack if not _is_ours(frame.filename)]
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or [])])
    has_frames = report.stack and not isinstance(error, TaskError)
    text = "".join(report.format()) if has_frames or isinstance(error, SyntaxError) else ""
    try:
        message = str(error)
    except Exception:
        message = ""
    return Failure(type(error).__name__, message, text)


def _call_to_its_exit(job: Job, given: Json, trace: Trace) -> Json:
    """A status of 0 is a success on a cluster too; the outputs are then those that were written."""
    try:
        return _call(job, given, trace)
    except SystemExit as ending:
        if ending.code not in (0, None):
            raise
        return {}


def _call(job: Job, given: Json, trace: Trace) -> Json:
    code = job.code
    if isinstance(code, OurFunction):
        trace.imported_names.update(code.imported_names)
        return execute(load_function(code.program, file=code.file), given)
    if isinstance(code, KfpFunction):
        return kfp_components.call(code, given)
    passed_on = job.variables | {CHECKPOINT_VARIABLE: os.environ[CHECKPOINT_VARIABLE]}
    return containers.call(code, job, given, passed_on)


def _users_part(entry: TracebackType | None) -> TracebackType | None:
    while entry is not None and _is_ours(entry.tb_frame.f_code.co_filename):
        entry = entry.tb_next
    return entry


def _is_ours(file: str) -> bool:
    return file.startswith(_OUR_FILES) or file.endswith(_KFP_EXECUTOR)
