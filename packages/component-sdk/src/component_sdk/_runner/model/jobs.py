"""What goes to an engine and what comes back: plain data, the same for every engine."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from component_sdk._ir.spec import Expected
from component_sdk._runner.model.records import Failure
from component_sdk._runner.model.values import Json, Values
from component_sdk._runtime.program import Program


class Requirements(NamedTuple):
    packages: tuple[str, ...] = ()
    index_urls: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()


class OurFunction(NamedTuple):
    program: Program
    file: str | None
    imported_names: tuple[str, ...]
    expected_values: tuple[Expected, ...] = ()


class KfpFunction(NamedTuple):
    source: str
    name: str


class Command(NamedTuple):
    words: tuple[str, ...]
    image: str | None
    """None runs the command on the host."""
    has_entry_point: bool = True
    engine_options: tuple[str, ...] = ()
    engine: str | None = None


Code = OurFunction | KfpFunction | Command


class Accelerator(NamedTuple):
    kind: str
    amount: float


class Preload(NamedTuple):
    """What a fork server may import ahead of a task: `module` or `module:name` entries."""

    libraries: tuple[str, ...] = ()
    standard: tuple[str, ...] = ()
    """Of the standard library and this package, which any task may find loaded."""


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
    workspace: str
    search_path: list[str]
    preload: Preload
    terminal_width: int | None = None
    """Set when the task's output should look like a terminal's to it."""
    timeout: float | None = None
    cores: int = 1
    accelerator: Accelerator | None = None

    @property
    def in_container(self) -> bool:
        return isinstance(self.code, Command) and self.code.image is not None

    @property
    def process_variables(self) -> dict[str, str]:
        """A container's variables are not for the engine's client, which PATH could hide."""
        return {} if self.in_container else self.variables


@dataclass
class Outcome:
    started: float
    finished: float = field(default_factory=time.time)
    outputs: Values = field(default_factory=Values)
    failure: Failure | None = None
    conditions: dict[str, str] = field(default_factory=dict)
    """The fingerprint of each module, file, folder and variable that the task used."""
    libraries: list[str] = field(default_factory=list)
    inputs_changed: bool = False


class Engine(Protocol):
    def has_room(self, job: Job) -> bool: ...

    def submit(self, job: Job) -> None: ...

    def wait(self, timeout: float) -> list[tuple[int, Outcome]]:
        """The jobs that have ended, by id, as soon as there is one."""

    def interrupt(self) -> None:
        """Pass Ctrl-C on to the running jobs."""

    def close(self) -> None:
        """End every job and process."""


def log_of(folder: str) -> str:
    return f"{folder}/log.txt"
