"""gast, which ships no types, and the node groups that several modules test for."""

from typing import Any, TypeAlias

import gast  # type: ignore[import-untyped]

__all__ = ["FUNCTIONS", "LOOPS", "TRIES", "WITHS", "Node", "gast"]

Node: TypeAlias = Any

FUNCTIONS = (gast.FunctionDef, gast.AsyncFunctionDef)
LOOPS = (gast.For, gast.AsyncFor, gast.While)
TRIES = (gast.Try, gast.TryStar)
WITHS = (gast.With, gast.AsyncWith)
