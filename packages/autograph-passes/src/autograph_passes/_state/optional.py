"""A value that is None on some traced paths."""

import operator
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from autograph_passes._origins import is_library_module
from autograph_passes._state.failures import require
from autograph_passes._state.provenance import known_facts, note_implications
from autograph_passes._state.trace import THREAD, Facts, refusal, threads_with_placeholders
from autograph_passes.backends._registry import backend_of

MAY_BE_NONE = (
    "a traced value decides whether this is None, and here that cannot be staged. Test it with "
    "`is None` first, or start with an array."
)


class MaybeNone:
    """None if the traced `_is_none` holds, and otherwise `_value`.

    An operation that would fail on None checks for it when the graph runs, and uses the value.
    """

    __slots__ = ("_is_none", "_value")

    def __init__(self, is_none: Any, value: Any) -> None:
        object.__setattr__(self, "_is_none", is_none)
        object.__setattr__(self, "_value", value)
        THREAD.has_optional_values = True
        threads_with_placeholders.add(threading.get_ident())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(_used(self, AttributeError), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_used(self, AttributeError), name, value)

    def _refuse(self, *_: Any) -> NoReturn:
        raise refusal(MAY_BE_NONE)

    __bool__ = __eq__ = __ne__ = __hash__ = __index__ = __str__ = __format__ = _refuse


def narrowed(value: Any, facts: Facts | None = None) -> Any:
    """None or the value itself, where the tests on the way have told which."""
    if type(value) is not MaybeNone:
        return value
    is_none = (known_facts() if facts is None else facts).get(id(value._is_none))
    return value if is_none is None else None if is_none else value._value


def present(value: Any, failure: type[Exception] = TypeError) -> Any:
    """`value`, for a use in which None would raise `failure`."""
    value = narrowed(value)
    if type(value) is not MaybeNone:
        return value
    backend = backend_of(value._is_none)
    assert backend is not None
    is_set = backend.logical_not(value._is_none)
    note_implications(is_set, {}, {id(value._is_none): False})
    require(is_set, failure, "this value is None")
    return value._value


def _used(value: MaybeNone, failure: type[Exception]) -> Any:
    # A library has asked `is None` of the placeholder, and may have gone the wrong way.
    module = str(sys._getframe(2).f_globals.get("__name__"))
    if is_library_module(module) and not module.startswith("autograph_passes"):
        raise refusal(MAY_BE_NONE)
    return present(value, failure)


def _forward(name: str, function: Callable[..., Any], *, reflected: bool = False) -> None:
    def method(self: MaybeNone, *args: Any, **kwargs: Any) -> Any:
        operands = _used(self, TypeError), *args
        return function(*(operands[::-1] if reflected else operands), **kwargs)

    setattr(MaybeNone, f"__{name}__", method)


for _name in ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "and", "or"):
    _forward(_name, getattr(operator, f"__{_name}__"))
    _forward(f"r{_name}", getattr(operator, f"__{_name}__"), reflected=True)
    _forward(f"i{_name}", getattr(operator, f"__i{_name}__"))
for _name in ("lt", "le", "gt", "ge", "neg", "abs", "invert", "getitem", "setitem", "call"):
    _forward(_name, getattr(operator, f"__{_name}__"))
_forward("iter", iter)
