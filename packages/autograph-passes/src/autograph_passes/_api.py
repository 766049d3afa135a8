"""`convert`, `do_not_convert` and `to_code`."""

import functools
import inspect
import warnings
import weakref
from collections.abc import Callable, Iterable
from types import FunctionType, MethodType
from typing import Any, TypeVar, cast, overload

from autograph_passes._conversion import rewrite_function, room_to_recurse
from autograph_passes._errors import AutographWarning, ConversionError
from autograph_passes.backends._registry import tracing_backend
from autograph_passes.operators._calls import ENTRY_POINTS, OPTED_OUT, callee, is_torch_module
from autograph_passes.operators._regions import Entry
from autograph_passes.passes import Pass
from autograph_passes.passes._pipeline import select

F = TypeVar("F", bound=Callable[..., Any])


@overload
def convert(target: F, /, *, recursive: bool = True) -> F: ...
@overload
def convert(*, recursive: bool = True) -> Callable[[F], F]: ...
def convert(target: Any = None, /, *, recursive: bool = True) -> Any:
    """Let a function, a method, a callable or a `torch.nn.Module` branch on traced values.

    Outside a trace the result runs the original. With `recursive=False`, callees are left as
    they are. A converted module shares its parameters and all other state with the original.
    """
    if target is None:
        return functools.partial(convert, recursive=recursive)
    if isinstance(target, FunctionType):
        return _entry_point(target, recursive)
    if isinstance(target, (staticmethod, classmethod)):
        return type(target)(convert(target.__func__, recursive=recursive))
    if isinstance(target, MethodType):
        return MethodType(convert(target.__func__, recursive=recursive), target.__self__)
    if isinstance(target, functools.partial):
        inner = convert(target.func, recursive=recursive)
        return functools.partial(inner, *target.args, **target.keywords)
    if is_torch_module(target):
        return _convert_module(target, recursive)
    if isinstance(target, type) or not callable(target):
        raise ConversionError(
            f"convert() takes a function, a method, a callable object or a module, not {target!r}."
            + " Convert an instance of the class, or one of its methods." * isinstance(target, type)
        )
    if isinstance(type(target).__call__, FunctionType):
        return convert(target.__call__, recursive=recursive)
    hidden = getattr(target, "__wrapped__", None)
    if isinstance(hidden, FunctionType) and hidden not in ENTRY_POINTS:
        warnings.warn(
            f"`{hidden.__name__}` is inside a {type(target).__name__}, where convert() cannot "
            "reach it. Put @convert beneath the other decorator, as in jax.jit(convert(f)).",
            AutographWarning,
            stacklevel=2,
        )
    return target


def _entry_point(function: FunctionType, recursive: bool) -> Any:
    if function in ENTRY_POINTS:
        function = vars(function)["__wrapped__"]

    def call(*args: Any, **kwargs: Any) -> Any:
        backend = tracing_backend()
        if backend is None:
            return function(*args, **kwargs)
        with Entry() as is_outermost:
            bound = functools.partial(callee(converted), *args, **kwargs)
            return backend.run(bound) if is_outermost else bound()

    # Other decorators look at the kind of function that they are given.
    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Any:
        return (yield from call(*args, **kwargs))

    converted = generator if inspect.isgeneratorfunction(function) else call
    if inspect.iscoroutinefunction(function):
        converted = coroutine
    ENTRY_POINTS[converted] = weakref.ref(function), recursive
    return functools.update_wrapper(converted, function)


def _convert_module(module: Any, recursive: bool) -> Any:
    cls = vars(type(module)).get("_unconverted_class", type(module))
    twin = object.__new__(_converted_class(cls, recursive))
    state = vars(module)
    if "forward" in state:
        state = {**state, "forward": convert(state["forward"], recursive=recursive)}
    object.__setattr__(twin, "__dict__", state)
    return twin


@functools.lru_cache(maxsize=256)
def _converted_class(cls: Any, recursive: bool) -> Any:
    def reduce(module: Any, protocol: int) -> Any:
        # This class has no name to be pickled by.
        original = object.__new__(cls)
        object.__setattr__(original, "__dict__", vars(module))
        return functools.partial(convert, recursive=recursive), (original,)

    members = {
        "forward": convert(cls.forward, recursive=recursive),
        "_unconverted_class": cls,
        "__reduce_ex__": reduce,
        "__module__": cls.__module__,
        "__qualname__": cls.__qualname__,
        "__doc__": cls.__doc__,
    }
    return type(cls)(cls.__name__, (cls,), members)


def do_not_convert(target: F) -> F:
    """Have converted code call `target` as it is: a function, a class or an instance."""
    marked = getattr(target, "__func__", target)
    try:
        setattr(marked, OPTED_OUT, True)
    except (AttributeError, TypeError):
        # It takes no attributes, so a wrapper has to carry the mark.
        return cast(F, do_not_convert(functools.wraps(target)(lambda *a, **k: target(*a, **k))))
    return target


def to_code(
    target: Callable[..., Any],
    /,
    *,
    passes: Iterable[Pass | str] | None = None,
    recursive: bool = True,
) -> str:
    """The rewritten `def`, after the given passes or all of them. It can be run as it stands."""
    chosen = select(passes)
    with room_to_recurse():
        return rewrite_function(_function_behind(target), chosen, recursive).text()


def _function_behind(target: Any) -> FunctionType:
    if is_torch_module(target):
        return _function_behind(target.forward)
    if isinstance(target, (MethodType, staticmethod, classmethod)):
        return _function_behind(target.__func__)
    if isinstance(target, functools.partial):
        return _function_behind(target.func)
    if (inner := inspect.unwrap(target)) is not target:
        return _function_behind(inner)
    if isinstance(target, FunctionType):
        return target
    if callable(target) and isinstance(type(target).__call__, FunctionType):
        return _function_behind(type(target).__call__)
    raise ConversionError(f"{target!r} is not a function written in Python, so it has no source.")
