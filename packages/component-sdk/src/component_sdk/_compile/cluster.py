"""The IR as a cluster gets it."""

from component_sdk._compile.checks import check_for_cluster
from component_sdk._compile.executor import with_trimmed_executors
from component_sdk._ir.spec import IR


def for_cluster(ir: IR) -> IR:
    trimmed = with_trimmed_executors(ir)
    check_for_cluster(trimmed)
    return trimmed
