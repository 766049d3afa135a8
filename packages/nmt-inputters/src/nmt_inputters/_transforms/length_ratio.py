"""Dropping pairs that are unlikely to be translations."""

from random import Random

from .._errors import OptionError
from .._options import positive_number
from .example import Example


class LengthRatio:
    """Drop a pair whose longer side has more than `max_ratio` times the tokens of the shorter."""

    def __init__(self, max_ratio: float) -> None:
        self._max_ratio = positive_number("max_ratio", max_ratio)
        if max_ratio < 1:
            raise OptionError(f"max_ratio must be at least 1, not {max_ratio!r}")
        self.fingerprint = f"LengthRatio({self._max_ratio})"

    def __call__(self, example: Example, rng: Random | None = None) -> Example | None:
        if example.tgt is None:
            return example
        shorter, longer = sorted([len(example.src), len(example.tgt)])
        return example if shorter and longer / shorter <= self._max_ratio else None
