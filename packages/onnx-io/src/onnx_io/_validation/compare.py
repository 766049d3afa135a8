"""How far apart two arrays or tensors of one shape are, in little memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._schema.element_types import Array
from .._tensors.tensor import Tensor, blocks, split_into_blocks


class Deviation(NamedTuple):
    largest: float  # infinite between unequal strings, and between NaN and a number
    outside: int  # the elements that are not within the tolerance


def measure_deviation(
    expected: Array | Tensor, actual: Array | Tensor, *, rtol: float = 0.0, atol: float = 0.0
) -> Deviation:
    """NaN equals NaN. `rtol` applies to floats alone."""
    largest, outside = 0.0, 0
    for left, right in zip(_blocks(expected), _blocks(actual), strict=True):
        if left.dtype == right.dtype and left.tobytes() == right.tobytes():
            continue
        with np.errstate(all="ignore"):
            distance, scale = _distance(left, right)
            outside += int(np.count_nonzero(distance > atol + rtol * scale))
        largest = max(largest, float(distance.max()))
    return Deviation(largest, outside)


def _blocks(values: Array | Tensor) -> Iterator[Array]:
    return blocks(values) if isinstance(values, Tensor) else split_into_blocks(values.reshape(-1))


def _distance(left: Array, right: Array) -> tuple[Array, Array | int]:
    """Each element's distance, and the magnitude that a relative tolerance multiplies."""
    kinds = {left.dtype.kind, right.dtype.kind}
    if "O" in kinds:
        return np.where(left.astype(object) == right.astype(object), 0.0, np.inf), 0
    if kinds in ({"i"}, {"u"}):
        # Exact, where float64 would round 64-bit integers together.
        high, low = np.maximum(left, right), np.minimum(left, right)
        return high.astype(np.uint64) - low.astype(np.uint64), 0
    wide = np.complex128 if "c" in kinds else np.float64
    left, right = left.astype(wide), right.astype(wide)
    distance = np.nan_to_num(np.abs(left - right), nan=np.inf, posinf=np.inf)
    distance[(left == right) | (np.isnan(left) & np.isnan(right))] = 0
    return distance, np.nan_to_num(np.abs(left), posinf=0)
