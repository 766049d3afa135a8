"""What a `for` can go through by a traced index: ranges, arrays, and zips of them."""

import itertools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from autograph_passes._state.trace import Site
from autograph_passes._state.traced_items import has_traced_length, length_of, packed_whole
from autograph_passes._state.uncarried import wrapped_iterators
from autograph_passes.backends._registry import backend_of
from autograph_passes.operators._values import select

_RANGE_ITERATORS = type(iter(range(0))), type(iter(range(1 << 64)))


@dataclass(frozen=True, eq=False)
class Indexed:
    """A sequence that gives its items by an index, plain or traced."""

    # Plain or traced; below 0 means empty, and None endless.
    length: Any
    item: Callable[[Any], Any]
    # One of the traced values that it is made of, if there is any.
    traced: Any = None
    # A plain number that a traced length cannot exceed.
    bound: int | None = None

    def after(self, count: int) -> "Indexed":
        if count == 0:
            return self
        length = None if self.length is None else self.length - count
        return Indexed(length, lambda index: self.item(index + count), self.traced, self.bound)

    def __iter__(self) -> "Cursor":
        return Cursor(self)

    def __reversed__(self) -> "Cursor":
        last = self.length - 1
        return Cursor(
            Indexed(self.length, lambda index: self.item(last - index), self.traced, self.bound)
        )


class Cursor:
    """An iterator over an `Indexed`, which `enumerate` and `zip` can hold."""

    def __init__(self, sequence: Indexed) -> None:
        self.sequence, self.position = sequence, 0

    def __iter__(self) -> "Cursor":
        return self

    def __length_hint__(self) -> int:
        length = self.sequence.length
        return max(length - self.position, 0) if type(length) is int else 0

    def __next__(self) -> Any:
        if backend_of(self.sequence.length):
            raise Site.of_caller().refusal(
                "this goes through a range or an array whose length is traced, which only a `for` "
                "or a list comprehension can do. Use one, or an array operation."
            )
        if self.position >= self.sequence.length:
            raise StopIteration
        self.position += 1
        return self.sequence.item(self.position - 1)


def traced_range(*bounds: Any) -> Indexed:
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    traced = next(bound for bound in bounds if backend_of(bound))
    start, stop, step = map(as_index, (start, stop, step))
    if type(step) is not int:
        length = (stop - start + step - select(step > 0, 1, -1)) // step
    elif step == 0:
        raise ValueError("range() arg 3 must not be zero")
    else:
        span = stop - start if step > 0 else start - stop
        length = span if abs(step) == 1 else (span + abs(step) - 1) // abs(step)
    return Indexed(length, _counting(start, step), traced)


def as_index(value: Any) -> Any:
    """`operator.index(value)`, traced if it has to be."""
    backend = backend_of(value)
    if backend is None:
        return operator.index(value)
    spec = backend.describe(value)
    if spec is None or "float" in str(spec.dtype) or "complex" in str(spec.dtype):
        raise TypeError("a traced float cannot be interpreted as an integer")
    return backend.convert(value, int)


def _counting(start: Any, step: Any) -> Callable[[Any], Any]:
    def item(index: Any) -> Any:
        offset = index if type(step) is int and step == 1 else index * step
        return offset if type(start) is int and start == 0 else start + offset

    return item


def rows(value: Any) -> Indexed | None:
    """The items of a traced range, of a traced array, or of a list of traced length."""
    if type(value) is Indexed:
        return value
    if has_traced_length(value):
        whole = packed_whole(value)
        return Indexed(length_of(value), whole.item, whole.count, whole.capacity)
    if backend_of(value) and getattr(value, "ndim", 0) > 0:
        return Indexed(value.shape[0], value.__getitem__, value)
    return None


def indexed(value: Any) -> Indexed | None:
    """`rows(value)`, or what is left of a `zip`, an `enumerate` or a `reversed` of such."""
    return rows(value) or (remaining(value) if type(value) in (zip, enumerate, Cursor) else None)


def remaining(iterator: Any) -> Indexed | None:
    """What `iterator` has still to give, if that can be indexed. The iterator does not move."""
    cls = type(iterator)
    if cls is Cursor:
        sequence: Indexed = iterator.sequence
        return sequence.after(iterator.position)
    if cls in _RANGE_ITERATORS:
        _, (whole,), position = iterator.__reduce__()
        rest = whole[position or 0 :]
        return Indexed(-((rest.start - rest.stop) // rest.step), _counting(rest.start, rest.step))
    if cls is itertools.count:
        # Its repr is the only view of its state.
        texts = [*repr(iterator).removeprefix("count(").removesuffix(")").split(", "), "1"]
        if all(text.lstrip("-").isdigit() for text in texts):
            return Indexed(None, _counting(int(texts[0]), int(texts[1])))
    if cls is enumerate:
        inner, count = iterator.__reduce__()[1]
        return _zipped([Indexed(None, _counting(count, 1)), remaining(inner)], strict=False)
    if cls is zip:
        _, parts, *strict = iterator.__reduce__()
        if len(set(map(id, parts))) == len(parts):
            return _zipped(list(map(remaining, parts)), strict=any(strict))
    return None


def _zipped(candidates: list[Indexed | None], *, strict: bool) -> Indexed | None:
    parts = [part for part in candidates if part is not None]
    if not parts or len(parts) < len(candidates):
        return None
    length, *others = [part.length for part in parts if part.length is not None] or [None]
    for other in others:
        backend = backend_of(length, other)
        if not (backend.same_size(length, other) if backend else length == other):
            if strict:
                return None
            length = select(other < length, other, length)
    traced = next((part.traced for part in parts if part.traced is not None), None)
    bound = min((part.bound for part in parts if part.bound is not None), default=None)
    return Indexed(length, lambda index: tuple(part.item(index) for part in parts), traced, bound)


def with_sources(iterator: Any) -> Iterator[Any]:
    yield iterator
    for inner in wrapped_iterators(iterator):
        yield from with_sources(inner)
