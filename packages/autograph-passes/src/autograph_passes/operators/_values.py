"""Truth and comparison on values that may be traced."""

from typing import Any

from autograph_passes._state.contents import with_contents
from autograph_passes.backends._registry import backend_of


def truth(value: Any) -> Any:
    """`bool(value)`, traced if it has to be."""
    if value is True or value is False:
        return value
    backend = backend_of(value)
    return backend.convert(value, bool) if backend else bool(value)


def not_(value: Any) -> Any:
    test = truth(value)
    backend = backend_of(test)
    return backend.logical_not(test) if backend else not test


def settled(test: Any) -> Any:
    """Plain for a test on the inputs' shapes: the framework holds later inputs to its outcome."""
    backend = backend_of(test)
    outcome = backend.assume(test) if backend else None
    return test if outcome is None else outcome


def select(test: Any, first: Any, second: Any) -> Any:
    """`first if test else second`, of two scalars, or tuples of them, already computed."""
    test = truth(test)
    backend = backend_of(test)
    if backend is None:
        return first if test else second
    if isinstance(first, tuple) and type(first) is type(second):
        pairs = enumerate(zip(first, second, strict=True))
        return with_contents(first, {index: select(test, *pair) for index, pair in pairs})
    return backend.select(test, first, second)


def both(first: Any, second: Any) -> Any:
    first, second = truth(first), truth(second)
    if second is True or first is False:
        return first
    return False if second is False else select(first, second, False)
