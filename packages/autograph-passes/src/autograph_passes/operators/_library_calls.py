"""Calls into code that is not converted, and so knows nothing of staging."""

import functools
import logging
import warnings
from collections.abc import Callable
from types import BuiltinMethodType, MethodType, ModuleType
from typing import Any

from autograph_passes._errors import AutographError
from autograph_passes._origins import may_have_outside_effects
from autograph_passes._state.failures import require
from autograph_passes._state.optional import MaybeNone, narrowed
from autograph_passes._state.trace import THREAD, Site
from autograph_passes._state.traced_items import (
    Structure,
    TracedItems,
    has_traced_length,
    packed_whole,
)
from autograph_passes._state.uncarried import global_generators
from autograph_passes._state.variables import Variables
from autograph_passes.backends import Backend, Column
from autograph_passes.operators._branching import Branching
from autograph_passes.operators._subscripts import fixed_length

Function = Callable[..., Any]

_LEVELS = ("debug", "info", "warning", "error")


def is_logging(function: Any) -> bool:
    """Whether it logs a message or gives a warning."""
    if type(function) is MethodType and isinstance(function.__self__, logging.Logger):
        return function.__name__.partition("_")[0] in _LEVELS
    return function is warnings.warn or any(function is vars(logging)[name] for name in _LEVELS)


def refuse_outside_effects(function: Any) -> None:
    """A recorded body runs once, so a call that gives a new result each time cannot be in it."""
    owner = function.__self__ if type(function) in (MethodType, BuiltinMethodType) else None
    for name, generator in global_generators():
        if owner is generator and THREAD.regions:
            raise THREAD.regions[-1].cannot_carry(name, "random generator of Python's or NumPy's")
    loop = next((region for region in THREAD.regions if region.is_optional), None)
    if loop is None:
        return
    if type(function) is BuiltinMethodType and not isinstance(owner, ModuleType | None):
        module = (owner if isinstance(owner, type) else type(owner)).__module__
        is_effect = may_have_outside_effects(module) and owner not in loop.snapshot
        is_effect |= module in ("_io", "_socket")
    else:
        is_effect = function is open or function is input
        is_effect |= may_have_outside_effects(
            str(getattr(function, "__module__", None) or "builtins")
        )
    if is_effect and not loop.backend.describe(owner):
        name = getattr(function, "__qualname__", type(function).__name__)
        raise loop.site.refusal(f"`{name}` may give another result in each iteration of this loop.")


def on_columns(backend: Backend, function: Function, staged: Function) -> Function:
    """Call the `staged` form of a framework's function, with lists of traced length as columns."""

    def lowered(value: Any) -> Any:
        if has_traced_length(value):
            whole = packed_whole(value)
            return whole.columns[0] if whole.structure.kind is None else fixed_length(value)
        return [lowered(value[0])] if type(value) is list and len(value) == 1 else value

    @functools.wraps(function, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        result = staged(*map(lowered, args), **{name: lowered(v) for name, v in kwargs.items()})
        if type(result) is Column:
            items = TracedItems(backend, Structure(), [result], result.count, None)
            return [items] if result.spec.scalar else (items,)
        return result

    return call


def on_both_sides_of_none(function: Function) -> Function:
    """Where an argument may be None, stage the call with None and the call with the value."""

    def call(*args: Any, **kwargs: Any) -> Any:
        arguments = _replaced((args, kwargs), narrowed)
        found: list[MaybeNone] = []
        _replaced(arguments, found.append)
        if not found:
            return function(*arguments[0], **arguments[1])
        choice = Branching(Site.of_caller(0), found[0]._is_none, Variables())
        try:
            choice.switch(call(*args, **kwargs))
        except Exception as error:
            if isinstance(error, AutographError) or not choice.is_innermost():
                raise
            kind, message = type(error), f"this value is None: {str(error).partition(chr(10))[0]}"
            choice.fail(lambda test: require(test, kind, message))
            return call(*args, **kwargs)
        return choice.merge(call(*args, **kwargs))

    return call


def _replaced(value: Any, change: Callable[[MaybeNone], Any], depth: int = 3) -> Any:
    """`value`, with `change` applied to each `MaybeNone` in it. What holds none stays itself."""
    if type(value) is MaybeNone:
        return change(value)
    if depth == 0 or type(value) not in (tuple, list, dict):
        return value
    old = list(value.values() if type(value) is dict else value)
    new = [_replaced(item, change, depth - 1) for item in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return value
    return dict(zip(value, new, strict=True)) if type(value) is dict else type(value)(new)
