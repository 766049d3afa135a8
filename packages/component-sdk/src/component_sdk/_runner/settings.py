"""A run's options, checked once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from component_sdk._errors import ArgumentError

Containers = Literal["engine", "host", "all"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    root: Path
    workspace: Path | None = None
    cache: bool = True
    workers: int | None = None
    dask: Any = None
    containers: Containers = "engine"
    container_options: tuple[str, ...] = ()
    show_output: bool = False
    debug: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.workers is not None and (type(self.workers) is not int or self.workers < 1):
            raise ArgumentError(f"workers must be a whole number from 1 up, not {self.workers!r}")
        if self.containers not in get_args(Containers):
            choices = ", ".join(map(repr, get_args(Containers)))
            raise ArgumentError(f"containers must be one of {choices}, not {self.containers!r}")
        if self.debug and self.dask is not None:
            raise ArgumentError("debug keeps the run in this process, so it cannot go with dask")
