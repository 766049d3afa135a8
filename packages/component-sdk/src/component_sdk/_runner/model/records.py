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
    """Why a task failed: an exception's type name, its message and the user's frames."""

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
    """One task of a run. Each iteration of a loop has its own, named like `train[2]`."""

    name: str
    state: TaskState
    reason: str = ""
    """Why the task ran instead of coming from the cache, or why it did not run."""
    started: float | None = field(default=None, repr=False)
    finished: float | None = field(default=None, repr=False)
    attempts: int = field(default=0, repr=False)
    log: Path | None = field(default=None, repr=False)
    error: Failure | None = None
    outputs: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def seconds(self) -> float | None:
        return (
            None if self.started is None or self.finished is None else self.finished - self.started
        )


@dataclass
class Run:
    """A run of a pipeline: its outputs by name, and its tasks in the order they came up."""

    id: str
    name: str
    state: RunState
    started: float = field(repr=False)
    finished: float | None = field(default=None, repr=False)
    outputs: dict[str, Any] = field(default_factory=dict)
    tasks: list[TaskRecord] = field(default_factory=list, repr=False)

    @property
    def failed(self) -> list[TaskRecord]:
        return [task for task in self.tasks if task.state == "failed"]

    @property
    def seconds(self) -> float | None:
        return None if self.finished is None else self.finished - self.started
