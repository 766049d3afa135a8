"""Kubeflow's pipeline DSL and IR, with a local runner that is quick and right."""

import importlib
from typing import TYPE_CHECKING, Any

from component_sdk._errors import (
    ArgumentError,
    BuildError,
    ClientError,
    DefinitionError,
    Error,
    MissingExtra,
    RunFailed,
    SpecError,
)
from component_sdk._version import __version__ as __version__

if TYPE_CHECKING:
    from component_sdk import compiler, components, dsl, kubernetes, local
    from component_sdk._api import run, runs
    from component_sdk._runner.model.records import Failure, Run, TaskRecord
    from component_sdk.client import Client

__all__ = [
    "ArgumentError",
    "BuildError",
    "Client",
    "ClientError",
    "DefinitionError",
    "Error",
    "Failure",
    "MissingExtra",
    "Run",
    "RunFailed",
    "SpecError",
    "TaskRecord",
    "compiler",
    "components",
    "dsl",
    "kubernetes",
    "local",
    "run",
    "runs",
]

_HOMES = {
    "Client": "client",
    "run": "_api",
    "runs": "_api",
    **dict.fromkeys(["Failure", "Run", "TaskRecord"], "_runner.model.records"),
}


def __getattr__(name: str) -> Any:
    """Import each part on first use, so that a program pays only for what it touches."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
