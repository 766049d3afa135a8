"""Executes the IR on this machine or on a Dask cluster."""

from component_sdk._runner.api import run
from component_sdk._runner.records import Failure, Run, TaskRecord

__all__ = ["Failure", "Run", "TaskRecord", "run"]
