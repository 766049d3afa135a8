"""Subwords from a SentencePiece model."""

import hashlib
import itertools
from collections.abc import Iterable
from dataclasses import replace
from random import Random

from .._errors import InputError, OptionError, import_extra
from .._options import one_of, positive_number
from .._reading.text_file import PathLike, TextFile
from .example import Example
from .subword_sampling import Sampler

_Features = dict[str, list[str]]


class SentencePiece:
    """Cut one side or both into the pieces of a model, given as a path or as its bytes.

    With `alpha`, training examples are cut at random: it is the smoothing of a unigram model, and
    the dropout of a BPE model. Each piece has its word's features and links.
    """

    def __init__(
        self, model: PathLike | bytes, *, alpha: float | None = None, side: str = "both"
    ) -> None:
        one_of("side", side, ("both", "src", "tgt"))
        library = import_extra("sentencepiece", "sentencepiece", "The SentencePiece transform")
        name = "<model bytes>"
        if not isinstance(model, bytes):
            file = TextFile(model, "model")
            with file.open() as stream:
                name, model = file.name, stream.read()
        self._processor = library.SentencePieceProcessor()
        try:
            self._processor.LoadFromSerializedProto(model)
        except (RuntimeError, OSError, ValueError) as error:
            raise InputError.at(name, None, "this is not a SentencePiece model") from error
        self._side = side
        self._sampler = None
        if alpha is not None:
            alpha = positive_number("alpha", alpha)
            self._sampler = Sampler(model, alpha)
            if not (self._sampler.is_unigram or (self._sampler.is_bpe and alpha <= 1)):
                raise OptionError(
                    f"alpha={alpha} needs a unigram model, or a BPE model and a value up to 1"
                )
        self.fingerprint = (
            f"SentencePiece({hashlib.sha256(model).hexdigest()[:16]}, {alpha}, {side})"
        )

    @property
    def tokens(self) -> list[str]:
        """Every piece that the model can give: what `src_vocab` needs when pieces are sampled."""
        model = self._processor
        ids = (i for i in range(len(model)) if not (model.IsControl(i) or model.IsUnknown(i)))
        return [model.IdToPiece(i) for i in ids]

    def decode(self, pieces: Iterable[str]) -> str:
        """The text that the pieces spell."""
        return str(self._processor.DecodePieces(list(pieces)))

    def __call__(self, example: Example, rng: Random | None = None) -> Example:
        rng = rng if example.training else None
        by_word = bool(example.src_features or example.tgt_features or example.align)
        src = self._cut(example.src, self._side != "tgt", by_word, rng)
        tgt = self._cut(example.tgt or [], self._side != "src", by_word, rng)
        src_places, tgt_places = _places(src), _places(tgt)
        links = (itertools.product(src_places[s], tgt_places[t]) for s, t in example.align or ())
        return replace(
            example,
            src=list(itertools.chain.from_iterable(src)),
            tgt=example.tgt and list(itertools.chain.from_iterable(tgt)),
            src_features=_repeated(example.src_features, src),
            tgt_features=_repeated(example.tgt_features, tgt),
            align=example.align and list(itertools.chain.from_iterable(links)),
        )

    def _cut(
        self, words: list[str], wanted: bool, by_word: bool, rng: Random | None
    ) -> list[list[str]]:
        """The pieces of each word, or, which is faster, of the whole line as one."""
        if not wanted:
            return [[word] for word in words]
        texts = words if by_word else [" ".join(words)]
        groups: list[list[str]] = [self._processor.EncodeAsPieces(text) for text in texts]
        if self._sampler and rng:
            return [self._sampler.resample(pieces, rng) for pieces in groups]
        return groups


def _places(groups: list[list[str]]) -> list[range]:
    ends = itertools.accumulate(map(len, groups), initial=0)
    return list(itertools.starmap(range, itertools.pairwise(ends)))


def _repeated(features: _Features, groups: list[list[str]]) -> _Features:
    return {
        name: [value for value, pieces in zip(values, groups, strict=True) for _ in pieces]
        for name, values in features.items()
    }
