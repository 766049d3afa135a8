"""Arithmetic and comparison, where a traced value would not act as the Python value would.

To the frameworks `True + True` is `True`, `1 / 0` is infinite, and `flag |= x` works in place.
"""

import operator
from collections.abc import Callable
from typing import Any

from autograph_passes._state.failures import refuse_if_caught, would_be_caught
from autograph_passes._state.provenance import as_python_number
from autograph_passes._state.trace import refusal, threads_with_placeholders
from autograph_passes._state.traced_items import (
    TRACED_LENGTH,
    has_traced_length,
    holds_traced_length,
    length_of,
)
from autograph_passes.backends._registry import backend_of
from autograph_passes.operators import _loops_in_python as loops
from autograph_passes.operators._values import (
    not_,
    python_bool,
    python_kind,
    select,
    settled,
    traced_kind,
    truth,
)

Binary = Callable[[Any, Any], Any]

SCALARS = frozenset({bool, int, float, str})
_SEQUENCES = frozenset({list, tuple})
_EQUALITIES = operator.eq, operator.ne
_DIVISIONS = ("truediv", "floordiv", "mod")
_LOGICAL = ("and", "or", "xor")


def hide_frame(error: BaseException) -> None:
    """Take the calling operator out of the traceback, which then ends on the user's line."""
    assert error.__traceback__ is not None
    error.__traceback__ = error.__traceback__.tb_next


def number(value: Any) -> Any:
    """`value` as an operand beside a Python number: a traced bool counts as 0 or 1."""
    if type(value) in SCALARS:
        return value
    backend = backend_of(value)
    if backend and python_kind(value) is bool:
        return as_python_number(backend.convert(value, int))
    return value


def _counted(value: Any) -> Any:
    """`number`, for a plain bool too: a symbolic integer cannot take one."""
    return int(value) if type(value) is bool else number(value)


def negative_exponent(value: Any) -> Any:
    """In Python `2 ** -i` is a float. The frameworks would keep it an integer."""
    return value * 1.0 if traced_kind(value) is int else value


def _on_numbers(name: str, function: Binary) -> Binary:
    """The operation on two Python numbers, of which at least one is traced."""

    def arithmetic(first: Any, second: Any) -> Any:
        first, second = _counted(first), _counted(second)
        is_division = name in _DIVISIONS
        if is_division and not backend_of(second):
            function(1, second)  # It raises for a plain zero.
        elif is_division and would_be_caught(ZeroDivisionError) and truth(second == 0) is not False:
            refuse_if_caught(ZeroDivisionError)
        return function(first, second)

    def logic(first: Any, second: Any) -> Any:
        if not (python_kind(first) is python_kind(second) is bool):
            return function(_counted(first), _counted(second))
        plain, traced = (first, second) if type(first) is bool else (second, first)
        if type(plain) is not bool:
            is_xor = name == "xor"
            return as_python_number(
                number(first) != number(second) if is_xor else function(first, second)
            )
        # ONNX export cannot join a symbolic bool with a plain one.
        if_false, if_true = function(plain, False), function(plain, True)
        if if_true == if_false:
            return if_true
        return python_bool(traced) if if_true else not_(traced)

    def comparison(first: Any, second: Any) -> Any:
        return as_python_number(function(_counted(first), _counted(second)))

    return logic if name in _LOGICAL else comparison if len(name) == 2 else arithmetic


def _operator(name: str, *, in_place: bool = False) -> Binary:
    pure: Binary = getattr(operator, f"__{name}__")
    function: Binary = getattr(operator, f"__i{name}__") if in_place else pure
    on_numbers = _on_numbers(name, pure)
    compares = name in ("eq", "ne", "lt", "le", "gt", "ge")

    def apply(first: Any, second: Any) -> Any:
        try:
            if type(first) in SCALARS and type(second) in SCALARS:
                return function(first, second)
            if backend_of(first, second):
                if python_kind(first):
                    return (on_numbers if python_kind(second) else pure)(first, second)
            elif compares and (threads_with_placeholders or type(first) in _SEQUENCES):
                return _compare_sequences(function, first, second)
            elif in_place and has_traced_length(second) and type(first) not in _SEQUENCES:
                raise refusal(TRACED_LENGTH)
            return function(first, second)
        except BaseException as error:
            hide_frame(error)
            raise

    return apply


def _compare_sequences(function: Binary, first: Any, second: Any) -> Any:
    if type(first) is not type(second):
        return function(first, second)
    if not holds_traced_length(first, second):
        is_traced = type(first) in _SEQUENCES and backend_of(*first, *second)
        return (_compare_items if is_traced else operator.call)(function, first, second)
    if not (len(first) and len(second)):
        return as_python_number(function(length_of(first), length_of(second)))
    items, plain = (first, second) if has_traced_length(first) else (second, first)
    if function not in _EQUALITIES or not has_traced_length(items) or holds_traced_length(plain):
        raise refusal(TRACED_LENGTH)
    same = loops.run(loops.equals, items, plain)
    return python_bool(same) if function is operator.eq else not_(same)


def _compare_items(function: Binary, first: Any, second: Any) -> Any:
    """As in Python, the first items that differ decide, or else the lengths."""
    result = function(len(first), len(second))
    if function in _EQUALITIES and len(first) != len(second):
        return result
    undecided = []
    for one, other in zip(first, second, strict=False):
        same = one is other or settled(truth(one == other))
        if same is not True:
            outcome = function is operator.ne if function in _EQUALITIES else function(one, other)
            if same is False:
                result = settled(truth(outcome))
                break
            undecided.append((same, truth(outcome)))
    for same, outcome in reversed(undecided):
        result = select(same, result, outcome)
    return python_bool(result)


_ARITHMETIC = ("add", "sub", "mul", *_DIVISIONS, "pow")
BINARY: dict[str, Binary] = {
    **{name: _operator(name) for name in (*_ARITHMETIC, "eq", "ne", "lt", "le", "gt", "ge")},
    **{f"bit_{name}": _operator(name) for name in _LOGICAL},
    **{f"i{name}": _operator(name, in_place=True) for name in (*_ARITHMETIC, *_LOGICAL)},
}
