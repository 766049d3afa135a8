"""Decide what runs when converted code calls something."""

import functools
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
from types import CellType, FunctionType, MethodType
from typing import Any

from autograph_passes._conversion import convert_function, with_code
from autograph_passes._origins import is_library_function
from autograph_passes._state.contents import cell_value, own_dict
from autograph_passes.operators._builtins import replacement
from autograph_passes.operators._regions import THREAD

# What `convert` returned, with the function behind it and its `recursive`.
ENTRY_POINTS: weakref.WeakKeyDictionary[Any, tuple[weakref.ref[FunctionType], bool]] = (
    weakref.WeakKeyDictionary()
)
# The attribute that `do_not_convert` sets.
OPTED_OUT = "_autograph_passes_do_not_convert"

_CALLABLES = (FunctionType, MethodType, functools.partial)
_JAX_TRANSFORMS = frozenset(
    {"jit", "vmap", "pmap", "grad", "value_and_grad", "jacfwd", "jacrev", "hessian", "jvp", "vjp"}
    | {"checkpoint", "remat", "scan", "map", "fori_loop", "while_loop", "cond", "tree_map"}
    | {"associative_scan", "switch"}
)


def callee(function: Any, recursive: bool = True) -> Any:
    """What to call in place of `function`. The call itself stays in the caller's frame."""
    cls = type(function)
    if cls is FunctionType:
        return resolve_function(function, convert=recursive)
    if cls is MethodType:
        inner = callee(function.__func__, recursive)
        return function if inner is function.__func__ else MethodType(inner, function.__self__)
    if builtin := replacement(function):
        return builtin
    if recursive and (function is map or function is functools.reduce):
        return _calling_back(function)
    if cls is functools.partial:
        inner = callee(function.func, recursive)
        return functools.partial(inner, *function.args, **function.keywords)
    if getattr(cls, OPTED_OUT, False) or issubclass(cls, type):
        return _constructor(function, recursive)
    method = _special_method(cls, "__call__")
    if type(method) is not FunctionType or own_dict(function).get(OPTED_OUT):
        return function
    call = MethodType(callee(method, recursive), function)
    return _module_call(function, call) if recursive and is_torch_module(function) else call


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
            return _transform(function) if convert and _is_jax_transform(function) else function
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
        inner = callee(wrapped)
    if inner is wrapped:
        return None
    for index in places:
        cells[index] = CellType(inner)
    return with_code(wrapper, wrapper.__code__, cells)


def _is_jax_transform(function: FunctionType) -> bool:
    return str(function.__module__).startswith("jax") and function.__name__ in _JAX_TRANSFORMS


def _transform(transform: FunctionType) -> Callable[..., Any]:
    """The transform will call the function that it is given, without `callee`."""

    def converted(value: Any) -> Any:
        if transform.__name__ == "switch" and type(value) in (list, tuple):
            return type(value)(map(_callback, value))
        return _callback(value)

    def call(*args: Any, **kwargs: Any) -> Any:
        return transform(*map(converted, args), **{k: converted(v) for k, v in kwargs.items()})

    return call


def _calling_back(builtin: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: builtin(*map(_callback, args[:1]), *args[1:], **kwargs)


def _callback(value: Any) -> Any:
    return callee(value) if type(value) in _CALLABLES else value


def _constructor(cls: Any, recursive: bool) -> Any:
    """A class whose `__init__` is converted, if it makes its instances the usual way."""
    if not issubclass(type(cls), type) or getattr(cls, OPTED_OUT, False):
        return cls
    initialise = _special_method(cls, "__init__")
    usual = _special_method(type(cls), "__call__") is vars(type)["__call__"]
    if type(initialise) is not FunctionType or not usual or cls.__new__ is not object.__new__:
        return cls
    converted = callee(initialise, recursive)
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


def is_torch_module(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


def _module_call(module: Any, call: Callable[..., Any]) -> Callable[..., Any]:
    """Call a module as usual, hooks and all, with its `forward` converted for that long."""

    def run(*args: Any, **kwargs: Any) -> Any:
        patched = dict(_converted_forwards(module))
        before = {each: own_dict(each).get("forward") for each in patched}
        for each, forward in patched.items():
            own_dict(each)["forward"] = forward
        try:
            return call(*args, **kwargs)
        finally:
            for each, forward in before.items():
                own_dict(each).pop("forward", None)
                if forward is not None:
                    own_dict(each)["forward"] = forward

    return run


def _converted_forwards(module: Any) -> Iterator[tuple[Any, Any]]:
    if getattr(module, OPTED_OUT, False):
        return
    forward = module.forward
    converted = callee(forward)
    if converted is not forward:
        yield module, converted
    function = getattr(forward, "__func__", None)
    if type(function) is FunctionType and is_library_function(inspect.unwrap(function)):
        # A framework's container, such as `Sequential`, calls its children without `callee`.
        for child in module.children():
            yield from _converted_forwards(child)
