"""Truth and choice on values that may be traced, and which of them are Python numbers."""

from typing import Any

from autograph_passes._state.contents import with_contents
from autograph_passes._state.optional import MaybeNone, narrowed
from autograph_passes._state.provenance import (
    as_python_number,
    implied_by,
    note_implications,
    spec_of,
)
from autograph_passes._state.trace import THREAD
from autograph_passes._state.traced_items import TracedItems, has_traced_length, length_of
from autograph_passes.backends._registry import backend_of


def truth(value: Any) -> Any:
    """`bool(value)`, traced if it has to be."""
    if value is True or value is False:
        return value
    if backend := backend_of(value):
        is_test = id(value) in THREAD.implications and traced_kind(value) is bool
        return value if is_test else backend.convert(value, bool)
    if type(value) is MaybeNone:
        return _truth_of_optional(value)
    if has_traced_length(value):
        return any(type(item) is not TracedItems for item in value) or truth(length_of(value) > 0)
    return bool(value)


def _truth_of_optional(value: MaybeNone) -> Any:
    if (known := narrowed(value)) is not value:
        return truth(known)
    test = both(not_(value._is_none), value._value)
    note_implications(test, {}, {id(value._is_none): False})
    return test


def not_(value: Any) -> Any:
    """`not value`."""
    if value is True or value is False:
        return not value
    test = truth(value)
    backend = backend_of(test)
    if backend is None:
        return not test
    opposite = as_python_number(backend.logical_not(test))
    if THREAD.entries:
        note_implications(opposite, implied_by(test, True), implied_by(test, False))
    return opposite


def python_bool(value: Any) -> Any:
    """`bool(value)`, for the program to use as it likes."""
    test = truth(value)
    if type(test) is bool or python_kind(test) is bool:
        return test
    # It may be the array itself, which has to stay an array.
    return as_python_number(select(test, True, False) if test is value else test)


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
    chosen = backend.select(test, first, second)
    return as_python_number(chosen) if python_kind(first) and python_kind(second) else chosen


def both(first: Any, second: Any) -> Any:
    """`bool(first) and bool(second)`, of two values already computed."""
    first, second = truth(first), truth(second)
    if second is True or first is False:
        return first
    return False if second is False else select(first, second, False)


def traced_kind(value: object) -> type | None:
    """`bool`, `int` or `float`, for a traced value that may be in the place of one."""
    backend = backend_of(value)
    spec = spec_of(backend, value) if backend else None
    if spec is None or spec.shape:
        return None
    dtype = str(spec.dtype)
    if "bool" in dtype:
        return bool
    return (float if "float" in dtype else int) if spec.scalar else None


def python_kind(value: object) -> type | None:
    """`bool`, `int` or `float`, for such a value, plain or traced; None for an array."""
    if type(value) in (bool, int, float):
        return type(value)
    backend = backend_of(value)
    spec = spec_of(backend, value) if backend else None
    return traced_kind(value) if spec and spec.scalar else None


def staged_kind(value: object) -> type | None:
    """The type of the Python number that a traced statement has put `value` in the place of."""
    # In a loop being staged, what is computed from the index counts too.
    is_staged = id(value) in THREAD.numbers or any(region.is_loop for region in THREAD.regions)
    return python_kind(value) if is_staged and backend_of(value) else None
