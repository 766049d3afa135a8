"""A tensor's range, mean, zeros and NaNs, computed a block at a time."""

from dataclasses import dataclass

import numpy as np

from .._schema.element_types import BY_NAME, STRING, Array
from .._tensors.tensor import Tensor, blocks


@dataclass
class TensorStats:
    """`min`, `max` and `mean` are of the finite values, and None if there are none."""

    min: float | None = None
    max: float | None = None
    mean: float | None = None
    zeros: int | None = None
    nans: int | None = None
    infinities: int | None = None


def compute_stats(tensor: Tensor) -> TensorStats:
    """Complex numbers count by their magnitude. Strings and unknown types have no figures."""
    if BY_NAME.get(tensor.element_type, STRING) is STRING:
        return TensorStats()
    lows, highs, weighted_means = [], [], []
    zeros = nans = infinities = 0
    for values in map(_as_real, blocks(tensor)):
        if not (is_finite := np.isfinite(values)).all():
            block_nans = int(np.count_nonzero(np.isnan(values)))
            values = values[is_finite]
            nans += block_nans
            infinities += is_finite.size - values.size - block_nans
        if values.size:
            zeros += int(np.count_nonzero(values == 0))
            lows.append(values.min().item())
            highs.append(values.max().item())
            weighted_means.append((_mean(values), values.size))
    count = sum(size for _, size in weighted_means)
    mean = (
        sum(block_mean * (size / count) for block_mean, size in weighted_means) if count else None
    )
    low, high = min(lows, default=None), max(highs, default=None)
    return TensorStats(low, high, mean, zeros, nans, infinities)


def _as_real(values: Array) -> Array:
    """The values in a type that NumPy computes with quickly. Integers stay exact."""
    name = values.dtype.name
    if name.startswith("complex"):
        return np.abs(values.astype(np.complex128))
    if "float" in name:
        return values.astype(np.float32) if values.itemsize < 4 else values
    return values if values.dtype.kind in "iu" else values.astype(np.int8)


def _mean(values: Array) -> float:
    if values.dtype == np.float64:
        return float((values / values.size).sum())  # the plain sum could overflow
    return float(values.mean(dtype=np.float64))
