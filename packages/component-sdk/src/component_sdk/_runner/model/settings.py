"""A run's options, checked once."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from component_sdk._errors import ArgumentError

Containers = Literal["engine", "host", "all"]

ROOT_VARIABLE = "COMPONENT_SDK_ROOT"
ENGINE_VARIABLE = "COMPONENT_SDK_CONTAINER_ENGINE"
DEFAULT_ROOT = ".component-sdk"


def resolve_root(root: str | os.PathLike[str] | None) -> Path:
    chosen = (os.environ.get(ROOT_VARIABLE) or DEFAULT_ROOT) if root is None else os.fspath(root)
    if "://" in chosen:
        raise ArgumentError(f"the run's root must be a local folder, not '{chosen}'")
    return Path(os.path.abspath(os.path.expanduser(chosen)))


@dataclass(frozen=True, kw_only=True)
class Settings:
    root: Path
    workspace: Path | None = None
    cache: bool = True
    workers: int | None = None
    dask: Any = None
    containers: Containers = "engine"
    container_engine: str | None = None
    rerun: tuple[str, ...] = ()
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
