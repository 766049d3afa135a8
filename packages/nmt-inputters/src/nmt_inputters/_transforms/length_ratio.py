"""Dropping pairs that are unlikely to be translations."""

from random import Random

import numpy as np

from .._arrays import Array
from .._errors import OptionError
from .._messages import option
from .._options import positive_number
from .example import Example
from .example_block import BlockTransform, ExampleBlock


class LengthRatio(BlockTransform):
    """Drop a pair whose sides differ too much in length.

    Args:
        max_ratio: How many times the shorter side's tokens the longer may have. At least 1.

    Examples:
        >>> from nmt_inputters import Corpus, LengthRatio, read_examples
        >>> corpus = Corpus(["a b", "a b c"], ["x", "y"], transforms=[LengthRatio(2)])
        >>> [example.src for example in read_examples(corpus)]
        [['a', 'b']]
    """

    def __init__(self, max_ratio: float) -> None:
        self._max_ratio = positive_number("max_ratio", max_ratio)
        if max_ratio < 1:
            raise OptionError(f"{option('max_ratio')} must be at least 1, not {max_ratio!r}")
        self.fingerprint = f"LengthRatio({self._max_ratio})"

    def __call__(self, example: Example, rng: Random | None = None) -> Example | None:
        if example.tgt is None:
            return example
        shorter, longer = sorted([len(example.src), len(example.tgt)])
        return example if shorter and longer / shorter <= self._max_ratio else None

    def _transform_block(self, examples: ExampleBlock) -> ExampleBlock | Array:
        if "tgt" not in examples.tokens:
            return examples
        src, tgt = examples.tokens["src"].lengths, examples.tokens["tgt"].lengths
        shorter, longer = np.minimum(src, tgt), np.maximum(src, tgt)
        keep: Array = (shorter > 0) & (longer / np.maximum(shorter, 1) <= self._max_ratio)
        return keep
