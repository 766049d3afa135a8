"""Executes the IR on this machine or on a Dask cluster."""

from typing import TYPE_CHECKING, Any

from component_sdk._runner.records import Failure, Run, TaskRecord

if TYPE_CHECKING:
    from component_sdk._runner.api import run

__all__ = ["Failure", "Run", "TaskRecord", "run"]


def __getattr__(name: str) -> Any:
    """A worker imports this package too, and starts sooner without the scheduler and store."""
    if name != "run":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from component_sdk._runner.api import run

    return run
