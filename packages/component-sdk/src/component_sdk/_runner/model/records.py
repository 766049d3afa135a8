"""What a run says about itself."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

TaskState = Literal[
    "waiting",
    "running",
    "ran",
    "cached",
    "imported",
    "failed",
    "skipped",
    "cancelled",
    "would run",
    "may run",
]
RunState = Literal["running", "succeeded", "failed", "interrupted", "planned"]


@dataclass(frozen=True)
class Failure:
    """Why a task failed.

    Args:
        type: The exception's type name.
        message: Its message.
        traceback: The traceback, with the user's frames alone; empty if there is none.
    """

    type: str
    message: str
    traceback: str = field(default="", repr=False)

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type

    @property
    def in_full(self) -> str:
        """What ends the task's log; a command's last lines are there already."""
        summary = str(self).partition("\n")[0] if self.type == "CommandFailed" else self
        return self.traceback or f"{summary}\n"


@dataclass
class TaskRecord:
    """One task of a run. Each iteration of a loop has its own.

    Args:
        name: `train`; in a loop `train[2]`; in a nested pipeline `tune/train`.
        state: `ran`, `cached`, `imported`, `failed`, `skipped` (a false condition) or `cancelled`
            (a failure upstream, or an interruption). A dry run adds `would run` and `may run`; a
            run in progress, `waiting` and `running`.
        reason: Why it ran instead of coming from the cache, or why it did not run.
        started: When it started, in seconds since the epoch.
        finished: When it ended.
        attempts: How often it was tried.
        log: The file with all that it printed.
        error: Why it failed, or None.
        outputs: Its outputs by name.
    """

    name: str
    state: TaskState
    reason: str = ""
    started: float | None = field(default=None, repr=False)
    finished: float | None = field(default=None, repr=False)
    attempts: int = field(default=0, repr=False)
    log: Path | None = field(default=None, repr=False)
    error: Failure | None = None
    outputs: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def seconds(self) -> float | None:
        """How long the task took, or None if it did not run."""
        return (
            None if self.started is None or self.finished is None else self.finished - self.started
        )


@dataclass
class Run:
    """A run of a pipeline.

    Args:
        id: The run's id in its store.
        name: The pipeline's name.
        state: `succeeded`, `failed`, or `planned` for a dry run. `runs` also gives `running` and
            `interrupted`.
        started: When it started, in seconds since the epoch.
        finished: When it ended.
        outputs: By name; the single unnamed one is `"Output"`. An artifact's `path` is in the
            store: copy it before you change it.
        tasks: Its tasks, in the order they came up.
    """

    id: str
    name: str
    state: RunState
    started: float = field(repr=False)
    finished: float | None = field(default=None, repr=False)
    outputs: dict[str, Any] = field(default_factory=dict)
    tasks: list[TaskRecord] = field(default_factory=list, repr=False)

    @property
    def failed(self) -> list[TaskRecord]:
        """The tasks that failed."""
        return [task for task in self.tasks if task.state == "failed"]

    @property
    def seconds(self) -> float | None:
        """How long the run took, or None if it has not ended."""
        return None if self.finished is None else self.finished - self.started
