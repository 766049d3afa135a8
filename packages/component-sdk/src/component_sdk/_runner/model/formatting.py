"""Times, counts and exit statuses as messages and the report spell them."""

import contextlib
import signal
import time
from collections.abc import Mapping
from typing import get_args

from component_sdk._runner.model.records import TaskState


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def moment(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(timestamp))


def tally(counts: Mapping[TaskState, int]) -> str:
    return (
        ", ".join(f"{counts[s]:,} {s}" for s in get_args(TaskState) if counts.get(s)) or "no tasks"
    )


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    with contextlib.suppress(ValueError):
        return f"was killed by {signal.Signals(-status).name}"
    return f"was killed by signal {-status}"
