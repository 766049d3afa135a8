"""Tags that tell a model the language or the domain."""

from dataclasses import replace
from random import Random

from .._errors import OptionError
from .._tokens.splitting import split_words
from .example import Example


class Prefix:
    """Put tags such as "<2de>" in front of a side. A tag is its own value in each feature."""

    def __init__(self, src: str = "", tgt: str = "") -> None:
        if not isinstance(src, str) or not isinstance(tgt, str) or not (src + tgt).strip():
            raise OptionError(f"Prefix takes a tag, as in Prefix('<2de>'), not {src!r} and {tgt!r}")
        self._src, self._tgt = split_words(src.encode()), split_words(tgt.encode())
        self.fingerprint = f"Prefix({self._src}, {self._tgt})"

    def __call__(self, example: Example, rng: Random | None = None) -> Example:
        src, tgt = self._src, self._tgt
        return replace(
            example,
            src=src + example.src,
            tgt=example.tgt and tgt + example.tgt,
            src_features={name: src + values for name, values in example.src_features.items()},
            tgt_features={name: tgt + values for name, values in example.tgt_features.items()},
            align=example.align and [(s + len(src), t + len(tgt)) for s, t in example.align],
        )
