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
from autograph_passes._origins import OPTED_OUT
from autograph_passes.backends._registry import backends, tracing_backend
from autograph_passes.operators._calls import ENTRY_POINTS, callee
from autograph_passes.operators._entry import enter
from autograph_passes.passes import Pass
from autograph_passes.passes._pipeline import select

F = TypeVar("F", bound=Callable[..., Any])


@overload
def convert(target: F, /, *, recursive: bool = True) -> F: ...
@overload
def convert(*, recursive: bool = True) -> Callable[[F], F]: ...
def convert(target: Any = None, /, *, recursive: bool = True) -> Any:
    """Let a function, a method, a callable or a `torch.nn.Module` branch on traced values.

    Outside a trace the result runs the original. It is also a decorator, with or without
    arguments.

    Args:
        target: What to convert. Its source is read the first time that it is called in a trace.
        recursive: Whether to convert the functions that it calls too, as they are reached.

    Returns:
        An object of the same kind. A converted module shares its parameters and all other state
        with the original.

    Raises:
        ConversionError: If `target` is a class, or cannot be called.

    Example:
        >>> import jax
        >>> from autograph_passes import convert
        >>> @convert
        ... def halvings(x):
        ...     count = 0
        ...     while x > 1:
        ...         x, count = x / 2, count + 1
        ...     return count
        >>> print(jax.jit(halvings)(20.0))
        5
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
    if (module := _converted_module(target, recursive)) is not None:
        return module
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
        return enter(backend, lambda: callee(converted)(*args, **kwargs))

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


_CONVERTERS = {each: functools.partial(convert, recursive=each) for each in (True, False)}


def _converted_module(target: object, recursive: bool) -> Any:
    found = (backend.convert_module(target, _CONVERTERS[bool(recursive)]) for backend in backends())
    return next((module for module in found if module is not None), None)


def do_not_convert(target: F) -> F:
    """Have converted code call something as it is.

    Args:
        target: A function, a class or an instance.

    Returns:
        `target` itself, marked; or a wrapper of it, if it takes no attributes.
    """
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
    """Show a function as the passes rewrite it.

    Args:
        target: Anything that `convert` takes, converted or not.
        passes: Names or members of `autograph_passes.passes`. They run in their own order. By
            default all of them run.
        recursive: As for `convert`.

    Returns:
        The rewritten `def`, as source that runs as it stands.

    Raises:
        ConversionError: If the source cannot be found, or a pass is unknown.

    Example:
        >>> import colorsys
        >>> from autograph_passes import to_code
        >>> to_code(colorsys.rgb_to_hsv, passes=["returns"]).count("return ")
        1
    """
    chosen = select(passes)
    with room_to_recurse():
        return rewrite_function(_function_behind(target), chosen, recursive).text()


def _function_behind(target: Any) -> FunctionType:
    if _converted_module(target, True) is not None:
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
