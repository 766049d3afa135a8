"""What goes to an engine and what comes back: plain data, the same for every engine."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from component_sdk._runner.model.records import Failure
from component_sdk._runner.model.values import Json, Values
from component_sdk._runtime.program import Program

# These keep devices, thread pools and global switches for the life of a process.
FRAMEWORKS = ("torch", "jax", "tensorflow", "cupy")


class Requirements(NamedTuple):
    packages: tuple[str, ...] = ()
    index_urls: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()


class OurFunction(NamedTuple):
    program: Program
    file: str | None
    imported_names: tuple[str, ...]


class KfpFunction(NamedTuple):
    source: str
    name: str


class Command(NamedTuple):
    words: tuple[str, ...]
    image: str | None
    """None runs the command on the host."""
    has_entry_point: bool = True
    engine_options: tuple[str, ...] = ()


Code = OurFunction | KfpFunction | Command


class Accelerator(NamedTuple):
    kind: str
    amount: float


class Job(NamedTuple):
    """One attempt at one task."""

    id: int
    checkpoint_key: str
    code: Code
    requirements: Requirements
    inputs: Values
    output_definitions: Json
    placeholders: Json
    variables: dict[str, str]
    root: str
    folder: str
    working_folder: str
    search_path: list[str]
    terminal_width: int | None = None
    """Set when the task's output should look like a terminal's to it."""
    timeout: float | None = None
    cores: int = 1
    accelerator: Accelerator | None = None


@dataclass
class Outcome:
    started: float
    finished: float = field(default_factory=time.time)
    outputs: Values = field(default_factory=Values)
    failure: Failure | None = None
    modules: dict[str, str] = field(default_factory=dict)
    """The fingerprints of the user's modules that the task reached, and of what they read."""
    libraries: list[str] = field(default_factory=list)
    inputs_changed: bool = False
    loaded_own_code: bool = False
    loaded_framework: bool = False
    spoiled_worker: bool = False
    needs_new_worker: bool = False


class Engine(Protocol):
    def has_room(self, job: Job) -> bool: ...

    def submit(self, job: Job) -> None: ...

    def wait(self, timeout: float) -> list[tuple[int, Outcome]]:
        """The jobs that have ended, by id, as soon as there is one."""

    def close(self) -> None:
        """End every job and worker."""


def log_of(folder: str) -> str:
    return f"{folder}/log.txt"
