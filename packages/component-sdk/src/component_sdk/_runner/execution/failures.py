"""An exception as the record of a failed task."""

import os
from types import TracebackType

from component_sdk._runner.disk import modules
from component_sdk._runner.model.records import Failure
from component_sdk._runner.model.values import TaskError

_OUR_FILES = (modules.OUR_FOLDER, "<frozen importlib")
_KFP_EXECUTOR = os.path.join("kfp", "dsl", "executor.py")


def describe(error: BaseException) -> Failure:
    """The exception with the user's frames alone."""
    import traceback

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


def _users_part(entry: TracebackType | None) -> TracebackType | None:
    while entry is not None and _is_ours(entry.tb_frame.f_code.co_filename):
        entry = entry.tb_next
    return entry


def _is_ours(file: str) -> bool:
    return file.startswith(_OUR_FILES) or file.endswith(_KFP_EXECUTOR)
