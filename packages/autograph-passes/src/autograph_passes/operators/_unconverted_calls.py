"""Keep placeholders from code that is not converted.

Such code would count a traced number of items as one, and take a value that may be None as set.
"""

import collections
import copy
import dataclasses
import functools
import typing
from collections.abc import Callable, Iterator
from types import BuiltinMethodType, FunctionType, MethodWrapperType, SimpleNamespace
from typing import Any

from autograph_passes._origins import is_library_function, is_library_module
from autograph_passes._state.optional import MaybeNone
from autograph_passes._state.snapshot import Snapshot
from autograph_passes._state.trace import refusal
from autograph_passes._state.traced_items import (
    TRACED_LENGTH,
    has_traced_length,
    holds_traced_length,
)

Function = Callable[..., Any]

_STORING: list[Any] = [
    *(list, tuple, dict, collections.OrderedDict, collections.defaultdict, SimpleNamespace),
    *(getattr, setattr, hasattr, object.__setattr__, callable, functools.partial, typing.cast),
    *(copy.copy, copy.deepcopy, dataclasses.replace),
]
_COMPARING_METHODS = ("sort", "index", "count", "remove")


def only_stores(function: Any) -> bool:
    """Whether it keeps, copies or hands back its arguments without looking into them."""
    if type(function) is BuiltinMethodType:
        owner, name = function.__self__, function.__name__
        if isinstance(owner, list | dict | collections.deque):
            # Only a plain list can have a traced length.
            return type(owner) is list if "extend" in name else name not in _COMPARING_METHODS
    if issubclass(type(function), type):
        is_record = dataclasses.is_dataclass(function) or hasattr(function, "_fields")
        if is_record or issubclass(function, BaseException):
            return True
    elif getattr(function, "__name__", None) == "_replace":
        return isinstance(getattr(function, "__self__", None), tuple)
    return any(function is each for each in _STORING)


def guarded(function: Any) -> Function:
    """`function`, which is refused when it could reach a placeholder."""

    def call(*args: Any, **kwargs: Any) -> Any:
        name = getattr(function, "__qualname__", type(function).__name__)
        if _is_library(function):
            is_bound = type(function) in (BuiltinMethodType, MethodWrapperType)
            # A library knows containers, but not the attributes of the user's objects.
            if holds_traced_length(args, kwargs, function.__self__ if is_bound else None):
                raise refusal(f"`{name}` is not converted, but {TRACED_LENGTH}")
        elif any(map(_is_placeholder, _reachable(function, args, kwargs))):
            raise refusal(
                f"`{name}` is not converted, but it can reach a list whose length depends on a "
                "traced value, or a value that may be None. Let it be converted, or give it arrays."
            )
        return function(*args, **kwargs)

    return call


def _is_placeholder(value: object) -> bool:
    return type(value) is MaybeNone or has_traced_length(value)


def _is_library(function: Any) -> bool:
    inner = getattr(function, "__func__", function)
    if type(inner) is FunctionType:
        return is_library_function(inner)
    cls = inner if issubclass(type(inner), type) else type(inner)
    return is_library_module(str(cls.__module__))


def _reachable(function: Any, *arguments: Any) -> Iterator[Any]:
    snapshot = Snapshot()
    snapshot.watch([("", (function, *arguments))])
    if type(inner := getattr(function, "__func__", function)) is FunctionType:
        snapshot.watch_globals(inner.__code__, inner.__globals__, deep=True)
    return iter(snapshot)
