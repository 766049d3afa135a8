"""Truth and comparison on values that may be traced."""

from typing import Any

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


def select(test: Any, first: Any, second: Any) -> Any:
    """`first if test else second`, of two scalars that are already computed."""
    test = truth(test)
    if backend := backend_of(test):
        return backend.select(test, first, second)
    return first if test else second


def both(first: Any, second: Any) -> Any:
    first, second = truth(first), truth(second)
    if second is True or first is False:
        return first
    return False if second is False else select(first, second, False)
