"""The passes, for `to_code(fn, passes=[...])`. `ALL` lists them in the order in which they run."""

from autograph_passes.passes._pipeline import (
    ALL,
    Pass,
    asserts,
    breaks,
    calls,
    comprehensions,
    continues,
    control_flow,
    exceptions,
    expressions,
    fast_paths,
    returns,
    values,
)

__all__ = [
    "ALL",
    "Pass",
    "asserts",
    "breaks",
    "calls",
    "comprehensions",
    "continues",
    "control_flow",
    "exceptions",
    "expressions",
    "fast_paths",
    "returns",
    "values",
]
