"""Decide what runs when converted code calls something."""

import functools
import itertools
import weakref
from collections.abc import Callable, Iterable
from types import BuiltinFunctionType, CellType, FunctionType, MethodType
from typing import Any

from autograph_passes._conversion import convert_function, is_converted, with_code
from autograph_passes._origins import OPTED_OUT, is_library_function
from autograph_passes._state.contents import cell_value, own_dict
from autograph_passes._state.trace import THREAD, open_regions, threads_with_placeholders
from autograph_passes._state.traced_items import has_traced_length
from autograph_passes._transformers import adapted_class
from autograph_passes.backends._registry import STAGED_NAMES, backends
from autograph_passes.operators._builtins import REPLACED_NAMES, REPLACEMENTS, replacement
from autograph_passes.operators._implicit_methods import convert_implicit_methods
from autograph_passes.operators._library_calls import (
    is_logging,
    on_both_sides_of_none,
    on_columns,
    refuse_outside_effects,
)
from autograph_passes.operators._list_methods import map_, reduce
from autograph_passes.operators._subscripts import dict_get, fixed_length
from autograph_passes.operators._unconverted_calls import guarded, only_stores

# What `convert` returned, with the function behind it and its `recursive`.
ENTRY_POINTS: weakref.WeakKeyDictionary[Any, tuple[weakref.ref[FunctionType], bool]] = (
    weakref.WeakKeyDictionary()
)

_CALLABLES = (FunctionType, MethodType, functools.partial)
# They take each item of a list, and test it themselves or through a function.
_COMPARING_ITEMS: list[Any] = [filter, itertools.accumulate, itertools.groupby]
_COMPARING_ITEMS += [itertools.takewhile, itertools.dropwhile, itertools.filterfalse]
_MOST_REMEMBERED = 4096
# What each function has resolved to in the traces now running.
_resolved: dict[FunctionType, Any] = {}
forget_callees = _resolved.clear


def callee(function: Any, recursive: bool = True) -> Any:
    """What to call in place of `function`. The call itself stays in the caller's frame."""
    if open_regions or threads_with_placeholders:
        return _in_staged_code(function, recursive)
    cls = type(function)
    if cls is BuiltinFunctionType:
        if found := REPLACEMENTS.get(id(function)):
            return found
        name = function.__name__
        if name == "get" and type(function.__self__) is dict:
            return MethodType(dict_get, function.__self__)
        if name not in REPLACED_NAMES and name not in STAGED_NAMES:
            return function
    elif cls is FunctionType and recursive:
        return _resolved.get(function) or _remember(function)
    elif cls is MethodType and recursive and type(inner := function.__func__) is FunctionType:
        return MethodType(_resolved.get(inner) or _remember(inner), function.__self__)
    elif found := REPLACEMENTS.get(id(function)):
        return found
    return _resolve_callable(function, recursive)


def _remember(function: FunctionType) -> Any:
    if len(_resolved) >= _MOST_REMEMBERED:
        forget_callees()
    resolved = _resolve_callable(function, True)
    if THREAD.entries:
        _resolved[function] = resolved
    return resolved


def _in_staged_code(function: Any, recursive: bool) -> Any:
    resolved = _resolve_callable(function, recursive)
    inner = resolved.__func__ if type(resolved) is MethodType else resolved
    if type(inner) is FunctionType and is_converted(inner.__code__):
        return resolved
    if is_logging(function) and any(not region.is_loop for region in THREAD.regions):
        # The branch may never run, and a graph cannot log.
        return _do_nothing
    if resolved is function:
        refuse_outside_effects(function)
    if threads_with_placeholders and not is_logging(function):
        resolved = _among_placeholders(function, resolved, recursive)
    return on_both_sides_of_none(resolved) if THREAD.has_optional_values else resolved


def _among_placeholders(function: Any, resolved: Any, recursive: bool) -> Any:
    """What to call for `function`, if `resolved` is no converted code."""
    if issubclass(type(function), type):
        convert_implicit_methods(function.__mro__)
    if only_stores(function):
        return resolved
    if type(function) is type(resolved) is functools.partial:
        inner = callee(function.func, recursive)
        return functools.partial(inner, *function.args, **function.keywords)
    is_own_call = type(resolved) is MethodType and resolved.__func__ is type(function).__call__
    compares_items = any(function is each for each in _COMPARING_ITEMS)
    if resolved is function or is_own_call or compares_items:
        resolved = guarded(function)

    def call(*args: Any, **kwargs: Any) -> Any:
        if compares_items:
            args = tuple(_called_back(fixed_length(each)) for each in args)
        if recursive and "key" in kwargs:
            kwargs["key"] = _called_back(kwargs["key"])
        return resolved(*args, **kwargs)

    return call


def _resolve_callable(function: Any, recursive: bool) -> Any:
    cls = type(function)
    if cls is MethodType and function.__func__ is type(function.__self__).__call__:
        return _resolve_callable(function.__self__, recursive)
    if cls is MethodType:
        inner = _resolve_callable(function.__func__, recursive)
        return function if inner is function.__func__ else MethodType(inner, function.__self__)
    if builtin := replacement(function):
        return builtin
    has_name = cls in (FunctionType, BuiltinFunctionType) or issubclass(cls, type)
    if has_name and function.__name__ in STAGED_NAMES:
        for backend in backends():
            if staged := backend.staged_form(function):
                return on_columns(backend, function, staged)
    if cls is FunctionType:
        return resolve_function(function, convert=recursive)
    if function is map or function is functools.reduce:
        return _calling_back(function, recursive)
    if cls is functools.partial:
        inner = _resolve_callable(function.func, recursive)
        return functools.partial(inner, *function.args, **function.keywords)
    if getattr(cls, OPTED_OUT, False) or issubclass(cls, type):
        return adapted_class(function) or _constructor(function, recursive)
    method = _special_method(cls, "__call__")
    if type(method) is not FunctionType or own_dict(function).get(OPTED_OUT):
        return function
    call = MethodType(_resolve_callable(method, recursive), function)
    return (recursive and _with_callbacks(call)) or call


def _do_nothing(*args: Any, **kwargs: Any) -> None:
    pass


def _with_callbacks(function: Any) -> Any:
    for backend in backends():
        if wrapped := backend.with_callbacks(function, _callback):
            return wrapped
    return None


def resolve_function(function: FunctionType, *, convert: bool, asked: bool = False) -> Any:
    """`function` converted, unless it is a library's, opted out, or not to be converted."""
    recursive = True
    if function in ENTRY_POINTS:
        original, recursive = ENTRY_POINTS[function]
        function, convert, asked = original() or function, True, True
    return _resolve(function, convert, recursive, asked)


def _resolve(function: FunctionType, convert: bool, recursive: bool, asked: bool) -> Any:
    convert = convert and OPTED_OUT not in vars(function)
    if is_library_function(function):
        rewrapped = _rewrap(function, recursive, asked) if convert else None
        if rewrapped:
            return rewrapped
        if not asked:
            return (convert and _with_callbacks(function)) or function
    for region in THREAD.regions:
        deep = not (convert and recursive)
        region.snapshot.watch_globals(function.__code__, function.__globals__, deep=deep)
    if not convert:
        return function
    converted = convert_function(function, recursive=recursive, asked=asked)
    return (None if recursive else _rewrap(function, recursive, asked)) or converted


def _rewrap(wrapper: FunctionType, recursive: bool, asked: bool) -> FunctionType | None:
    """A decorator's wrapper, such as `torch.no_grad()`'s, around the converted function."""
    wrapped = vars(wrapper).get("__wrapped__")
    cells = list(wrapper.__closure__ or ())
    places = [index for index, cell in enumerate(cells) if cell_value(cell) is wrapped]
    if not places or not callable(wrapped):
        return None
    if type(wrapped) is FunctionType and wrapped not in ENTRY_POINTS:
        inner = _resolve(wrapped, True, recursive, asked)
    else:
        inner = _resolve_callable(wrapped, True)
    if inner is wrapped:
        return None
    for index in places:
        cells[index] = CellType(inner)
    return with_code(wrapper, wrapper.__code__, cells)


def _calling_back(builtin: Callable[..., Any], recursive: bool) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        functions = [*map(_called_back, args[:1])] if recursive else args[:1]
        if builtin is map and len(args) == 2 and not kwargs:
            return map_(functions[0], args[1])
        if builtin is functools.reduce and len(args) in (2, 3) and has_traced_length(args[1]):
            return reduce(*functions, *args[1:], **kwargs)
        return builtin(*functions, *map(fixed_length, args[1:]), **kwargs)

    return call


def _callback(value: Any) -> Any:
    return _resolve_callable(value, True) if type(value) in _CALLABLES else value


def _called_back(value: Any) -> Any:
    """`_callback`, for a builtin's argument. There `len` or `bool` may meet a placeholder."""
    if threads_with_placeholders and callable(value) and not isinstance(value, Iterable):
        # A snapshot looks into a partial, and so finds what `value` may change.
        return functools.partial(_call, value)
    return _callback(value)


def _call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return callee(function)(*args, **kwargs)


def _constructor(cls: Any, recursive: bool) -> Any:
    """A class whose `__init__` is converted, if it makes its instances the usual way."""
    if not issubclass(type(cls), type) or getattr(cls, OPTED_OUT, False):
        return cls
    initialise = _special_method(cls, "__init__")
    usual = _special_method(type(cls), "__call__") is vars(type)["__call__"]
    if type(initialise) is not FunctionType or not usual or cls.__new__ is not object.__new__:
        return cls
    converted = _resolve_callable(initialise, recursive)
    if converted is initialise:
        return cls

    def construct(*args: Any, **kwargs: Any) -> Any:
        instance = object.__new__(cls)
        if (returned := converted(instance, *args, **kwargs)) is not None:
            raise TypeError(f"__init__() should return None, not '{type(returned).__name__}'")
        return instance

    return construct


def _special_method(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
