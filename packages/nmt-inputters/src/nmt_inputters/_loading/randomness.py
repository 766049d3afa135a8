"""Randomness as a pure function of the seed and a place in the data.

Only the raw output of PCG64 is used: NumPy promises that it never changes, and makes no such
promise for a Generator's methods. Saved states depend on it.
"""

from enum import IntEnum
from random import Random

import numpy as np
from numpy.random import PCG64, SeedSequence

from .._arrays import Array


class Purpose(IntEnum):
    RUNS = 0
    ROWS = 1
    BATCHES = 2
    TRANSFORMS = 3


def random_words(count: int, seed: int, purpose: Purpose, *place: int) -> Array:
    return PCG64(SeedSequence(seed, spawn_key=(int(purpose), *place))).random_raw(count)


def sorting_order(keys: Array) -> Array:
    """A stable argsort by the high bits of 64-bit keys, at the speed of a plain sort."""
    bits = np.uint64(len(keys).bit_length())
    low_bits = (np.uint64(1) << bits) - np.uint64(1)
    packed: Array = keys & ~low_bits
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    packed &= low_bits
    return packed.view(np.int64)


def permutation(count: int, seed: int, purpose: Purpose, *place: int) -> Array:
    return sorting_order(random_words(count, seed, purpose, *place))


def transform_rng(seed: int, *place: int) -> Random:
    return Random(int(random_words(1, seed, Purpose.TRANSFORMS, *place)[0]))
