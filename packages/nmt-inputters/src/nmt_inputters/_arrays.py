"""Rows of unequal length, held flat."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_KEPT_HEAP_BYTES = 16 << 20


@dataclass(frozen=True, eq=False)
class Ragged:
    values: Array
    lengths: Array
    # Where each row begins, if the rows are scattered over a larger array and not packed.
    scattered_starts: Array | None = None

    @cached_property
    def starts(self) -> Array:
        return starts_of(self.lengths) if self.scattered_starts is None else self.scattered_starts

    def packed(self) -> "Ragged":
        if self.scattered_starts is None:
            return self
        return Ragged(self.values.take(spread(self.starts, self.lengths)), self.lengths)

    def row(self, number: int) -> Array:
        start = self.starts[number]
        return self.values[start : start + self.lengths[number]]

    def take(self, rows: Array) -> "Ragged":
        lengths = self.lengths.take(rows)
        return Ragged(self.values.take(spread(self.starts.take(rows), lengths)), lengths)

    def with_rows(self, rows: Array, new: "Ragged") -> "Ragged":
        """A copy in which these rows are replaced."""
        order = np.arange(len(self.lengths))
        order[rows] = np.arange(len(rows)) + len(order)
        return Ragged.joined([self, new]).take(order)

    @staticmethod
    def of(rows: Sequence[Sequence[int]]) -> "Ragged":
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        values = np.fromiter(itertools.chain.from_iterable(rows), np.int64, lengths.sum())
        return Ragged(values, lengths)

    @staticmethod
    def joined(parts: Sequence["Ragged"]) -> "Ragged":
        values = np.concatenate([part.packed().values for part in parts])
        return Ragged(values, np.concatenate([part.lengths for part in parts]))


def starts_of(lengths: Array) -> Array:
    starts: Array = np.cumsum(lengths) - lengths
    return starts


def spread(starts: Array, lengths: Array) -> Array:
    """Every position in the given spans, in order."""
    positions: Array = np.repeat(starts - starts_of(lengths), lengths) + np.arange(lengths.sum())
    return positions


def row_sums(values: Array, lengths: Array) -> Array:
    sums = np.zeros(len(lengths), values.dtype)
    filled = np.flatnonzero(lengths)
    sums[filled] = np.add.reduceat(values, starts_of(lengths)[filled])
    return sums


def rows_of(lengths: Array, positions: Array) -> Array:
    """The row that holds each position of the flat values."""
    return np.searchsorted(np.cumsum(lengths), positions, side="right")


def row_of(lengths: Array, position: int) -> int:
    return int(rows_of(lengths, np.array(position)))


def runs_of(numbers: Array) -> tuple[Array, Array]:
    """The starts and stops of the stretches of consecutive numbers."""
    breaks = np.flatnonzero(np.diff(numbers) != 1)
    return numbers[np.append(0, breaks + 1)], numbers[np.append(breaks, -1)] + 1


def gather_spans(buffer: Any, starts: Array, size: int) -> Array:
    """The `size` bytes at each start, as a matrix. One copy a span, which beats any gather."""
    spans = np.ndarray((len(buffer) - size + 1,), f"V{size}", buffer, strides=(1,))
    return spans[starts].view(np.uint8).reshape(len(starts), size)


def keep_heap() -> None:
    """Stop glibc from handing memory back after each block, to fault it in again for the next.

    It raises its thresholds to fit the largest allocation freed so far. This one is never touched.
    """
    np.empty(_KEPT_HEAP_BYTES, np.uint8)
