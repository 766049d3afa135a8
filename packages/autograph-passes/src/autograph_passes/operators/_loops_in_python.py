"""Builtins over a traced number of items, written as ordinary loops and converted on use."""

from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any, cast

from autograph_passes._conversion import convert_function


def run(function: Callable[..., Any], *args: Any) -> Any:
    """Call one of the functions below, converted."""
    return convert_function(cast(FunctionType, function), recursive=True, asked=True)(*args)


def gather(comprehension: Callable[[Any], Iterable[Any]], items: Any) -> list[Any]:
    """A comprehension, one item at a time."""
    results: list[Any] = []
    for item in items:
        results += comprehension((item,))
    return results


def extreme(beats: Callable[[Any, Any], Any], key: Callable[[Any], Any], items: Any) -> Any:
    """`min` or `max`, of items that are not empty."""
    best = items[0]
    score = key(best)
    for item in items:
        candidate = key(item)
        if beats(candidate, score):
            best, score = item, candidate
    return best


def has(wanted: bool, items: Any) -> bool:
    """Whether some item has this truth."""
    for item in items:  # noqa: SIM110
        if bool(item) == wanted:
            return True
    return False
