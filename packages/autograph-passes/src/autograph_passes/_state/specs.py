"""The one type that holds a value on every path."""

from dataclasses import replace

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
    growth = dict(spec.growth)
    changed = (joined.dtype, joined.scalar, joined.device) != (spec.dtype, spec.scalar, spec.device)
    if spec.scalar:
        require_known_shape(backend, label, after)
    elif not after.scalar:
        if len(spec.shape) != len(after.shape):
            raise shape_mismatch(label, before, after)
        sizes = () if backend.resizes_freely else zip(before.shape, after.shape, strict=True)
        for axis, (old, new) in enumerate(sizes):
            if axis not in growth and backend.same_size(old, new):
                continue
            found, known = backend.growth(old, new), growth.get(axis)
            if found is None or (known and not backend.same_size(known.step, found.step)):
                raise shape_mismatch(label, before, after)
            if not known or (known.exact and not found.exact):
                growth[axis], changed = found, True
    if spec.scalar != joined.scalar:
        growth = {}
    return replace(joined, growth=growth) if changed else spec


def require_known_shape(backend: Backend, label: str, spec: Spec) -> None:
    if not all(map(backend.is_known_here, spec.shape)):
        advice = "Its shape depends on the iteration: pad it to one shape."
        raise Mismatch(label, "without a shape", describe(spec), advice)


def _promote(backend: Backend, first: Spec, second: Spec) -> Spec:
    larger = second if first.scalar else first
    return replace(larger, dtype=backend.promote(first, second))


def shape_mismatch(label: str, first: Spec, second: Spec) -> Mismatch:
    advice = "Give it one shape on every path, for example by padding."
    return Mismatch(label, describe(first), describe(second), advice)


def describe(spec: Spec) -> str:
    return "a number" if spec.scalar else f"an array of shape {tuple(spec.shape)}"
