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
    # Unlike a traced `range`, the list has a plain bound, which jax needs for gradients.
    for index, item in enumerate(items):
        if index > 0:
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


def position(value: Any, items: Any) -> int:
    """The index of the first item that equals `value`, or -1."""
    for index, item in enumerate(items):
        if item == value:
            return index
    return -1


def occurrences(value: Any, items: Any) -> int:
    """How many items equal `value`."""
    count = 0
    for item in items:
        if item == value:
            count += 1
    return count


def fold(function: Callable[[Any, Any], Any], items: Any) -> Any:
    """`functools.reduce`, of items that are not empty."""
    result = items[0]
    for index, item in enumerate(items):
        if index > 0:
            result = function(result, item)
    return result


def equals(items: Any, plain: Any) -> bool:
    """Whether `items` equal a sequence of a plain length."""
    if len(items) != len(plain):
        return False
    for index, item in enumerate(plain):  # noqa: SIM110
        if not items[index] == item:  # noqa: SIM201
            return False
    return True


def first_or(items: Any, default: Any) -> Any:
    """The first item, if there is one."""
    return items[0] if items else default
