"""Convert a `torch.nn.Module`, and call one with its `forward` converted."""

import functools
import inspect
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import torch

from autograph_passes._origins import OPTED_OUT, is_library_function

Convert = Callable[[Any], Any]


def converted_twin(module: Any, convert: Convert) -> Any:
    """A module of a subclass, which shares the original's `__dict__`."""
    cls = vars(type(module)).get("_unconverted_class", type(module))
    twin = object.__new__(_converted_class(cls, convert))
    state = vars(module)
    if "forward" in state:
        state = {**state, "forward": convert(state["forward"])}
    object.__setattr__(twin, "__dict__", state)
    return twin


@functools.lru_cache(maxsize=256)
def _converted_class(cls: Any, convert: Convert) -> Any:
    def reduce(module: Any, protocol: int) -> Any:
        # This class has no name to be pickled by.
        original = object.__new__(cls)
        object.__setattr__(original, "__dict__", vars(module))
        return convert, (original,)

    members = {
        "forward": convert(cls.forward),
        "_unconverted_class": cls,
        "__reduce_ex__": reduce,
        "__module__": cls.__module__,
        "__qualname__": cls.__qualname__,
        "__doc__": cls.__doc__,
    }
    return type(cls)(cls.__name__, (cls,), members)


def with_converted_forward(module: Any, call: Callable[..., Any], convert: Convert) -> Any:
    """Call a module as usual, hooks and all, with its `forward` converted for that long."""

    def run(*args: Any, **kwargs: Any) -> Any:
        patched: dict[torch.nn.Module, Any] = dict(_converted_forwards(module, convert))
        before = {each: vars(each).get("forward") for each in patched}
        for each, forward in patched.items():
            vars(each)["forward"] = forward
        try:
            return call(*args, **kwargs)
        finally:
            for each, forward in before.items():
                vars(each).pop("forward", None)
                if forward is not None:
                    vars(each)["forward"] = forward

    return run


def _converted_forwards(module: Any, convert: Convert) -> Iterator[tuple[Any, Any]]:
    if getattr(module, OPTED_OUT, False):
        return
    forward = module.forward
    converted = convert(forward)
    if converted is not forward:
        yield module, converted
    function = getattr(forward, "__func__", None)
    if type(function) is FunctionType and is_library_function(inspect.unwrap(function)):
        # A framework's container, such as `Sequential`, calls its children without `callee`.
        for child in module.children():
            yield from _converted_forwards(child, convert)
