"""The one type that holds a value on every path."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from autograph_passes.backends import Backend, Spec

# The labels of values that have no name in the user's code.
RETURN_VALUE, EXPRESSION_VALUE = _PHRASES = "return value", "value of the expression"


class Mismatch(Exception):
    """Two paths leave values that no one graph value can stand for."""

    def __init__(self, label: str, first: str, second: str, advice: str) -> None:
        self.label, self.first, self.second, self.advice = label, first, second, advice

    def explain(self, first_path: str, second_path: str) -> str:
        paths = f"{self.first} {first_path}, but {self.second} {second_path}"
        return f"{quoted(self.label)} is {paths}. {self.advice}"


def quoted(label: str) -> str:
    return f"the {label}" if label.startswith(_PHRASES) else f"`{label}`"


def join_branches(backend: Backend, label: str, first: Spec, second: Spec) -> Spec:
    joined = _promote(backend, first, second)
    if first.scalar or second.scalar:
        return joined
    if len(first.shape) != len(second.shape):
        raise shape_mismatch(label, first, second)
    sizes = zip(first.shape, second.shape, strict=True)
    shape = tuple(one if backend.same_size(one, other) else None for one, other in sizes)
    if any(size is None for size in shape) and not backend.resizes:
        raise shape_mismatch(label, first, second)
    return replace(joined, shape=shape)


def widen(backend: Backend, label: str, spec: Spec, before: Spec, after: Spec) -> Spec:
    """The type of a carried value that an iteration took from `before` to `after`.

    It is `spec` itself if that already holds it.
    """
    joined = _promote(backend, spec, after)
    if spec.scalar and not all(map(backend.is_known_here, after.shape)):
        advice = "Its shape depends on the iteration: start with an array."
        raise Mismatch(label, describe(before), describe(after), advice)
    if not (spec.scalar or after.scalar):
        same = backend.resizes or all(map(backend.same_size, before.shape, after.shape))
        if len(spec.shape) != len(after.shape) or not same:
            raise shape_mismatch(label, before, after)
    if (joined.dtype, joined.scalar, joined.device) == (spec.dtype, spec.scalar, spec.device):
        return spec
    return replace(joined, growth=spec.growth if spec.scalar == joined.scalar else {})


def join_items(backend: Backend, label: str, specs: Sequence[Spec]) -> Spec:
    """The type that holds all the items of a list. They may differ in one size, if any can."""
    joined = specs[0]
    for spec in specs:
        if len(spec.shape) != len(joined.shape):
            raise _unlike_items(label, joined, spec)
        shape = tuple(
            one if _is_one_known_size(backend, one, other) else None
            for one, other in zip(joined.shape, spec.shape, strict=True)
        )
        if sum(size is None for size in shape) > backend.resizes:
            raise _unlike_items(label, joined, spec)
        joined = replace(_promote(backend, joined, spec), shape=shape)
    return joined


def _is_one_known_size(backend: Backend, one: Any, other: Any) -> bool:
    is_open = one is None or other is None
    return not is_open and backend.same_size(one, other) and backend.is_known_here(one)


def _unlike_items(label: str, first: Spec, second: Spec) -> Mismatch:
    advice = "Items of a traced number need one shape; under torch, one size may differ."
    return Mismatch(label, f"a list with {describe(first)}", f"with {describe(second)}", advice)


def _promote(backend: Backend, first: Spec, second: Spec) -> Spec:
    larger = second if first.scalar else first
    return replace(larger, dtype=backend.promote(first, second))


def shape_mismatch(label: str, first: Spec, second: Spec) -> Mismatch:
    advice = "Give it one shape on every path, for example by padding."
    return Mismatch(label, describe(first), describe(second), advice)


def describe(spec: Spec) -> str:
    return "a number" if spec.scalar else f"an array of shape {tuple(spec.shape)}"
