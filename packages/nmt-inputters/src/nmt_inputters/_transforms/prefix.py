"""Tags that tell a model the language or the domain."""

from dataclasses import replace
from random import Random

import numpy as np

from .._arrays import Ragged
from .._errors import OptionError
from .._tokens.columns import side_of
from .._tokens.splitting import split_tokens, split_words
from .example import Example
from .example_block import BlockTransform, ExampleBlock


class Prefix(BlockTransform):
    """Put tags such as `<2de>` in front of a side. A tag is its own value in each feature.

    Args:
        src: The source's tags, separated by spaces.
        tgt: The target's tags.

    Examples:
        >>> from nmt_inputters import Example, Prefix
        >>> Prefix("<2de>")(Example(["the", "cat"])).src
        ['<2de>', 'the', 'cat']
    """

    def __init__(self, src: str = "", tgt: str = "") -> None:
        if not isinstance(src, str) or not isinstance(tgt, str) or not (src + tgt).strip():
            raise OptionError(f"Prefix takes a tag, as in Prefix('<2de>'), not {src!r} and {tgt!r}")
        self._src, self._tgt = split_words(src.encode()), split_words(tgt.encode())
        self.fingerprint = f"Prefix({self._src}, {self._tgt})"

    def __call__(self, example: Example, rng: Random | None = None) -> Example:
        src, tgt = self._src, self._tgt if example.tgt else []
        return replace(
            example,
            src=src + example.src,
            tgt=example.tgt and tgt + example.tgt,
            src_features={name: src + values for name, values in example.src_features.items()},
            tgt_features={name: tgt + values for name, values in example.tgt_features.items()},
            align=example.align and [(s + len(src), t + len(self._tgt)) for s, t in example.align],
        )

    def _transform_block(self, examples: ExampleBlock) -> ExampleBlock:
        tokens, links = dict(examples.tokens), examples.links
        for column, words in examples.tokens.items():
            is_source = side_of(column) == "src"
            if tags := " ".join(self._src if is_source else self._tgt).encode():
                start, if_empty = tags + b" ", tags if is_source else b""
                lines = words.as_text().split(b"\n")[:-1]
                text = b"\n".join([*(start + line if line else if_empty for line in lines), b""])
                tokens[column] = split_tokens(text, examples.whitespace)
        if links:
            shifts = np.array([len(self._src), len(self._tgt)], links.values.dtype)
            links = Ragged((links.values.reshape(-1, 2) + shifts).ravel(), links.lengths)
        return examples._replace(tokens=tokens, links=links)
