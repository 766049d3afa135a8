"""Subwords from a SentencePiece model."""

import hashlib
import itertools
from collections.abc import Iterable
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from .._arrays import Array, Ragged, row_sums, spread, starts_of
from .._errors import OptionError
from .._options import one_of, positive_number
from .._reading.text_file import PathLike, TextFile
from .._tokens.columns import SIDES, features_of
from .._vocabs.sentencepiece_model import SentencePieceModel
from .example import Example
from .example_block import BlockTransform, ExampleBlock
from .piece_cache import PieceCache
from .subword_sampling import Sampler

_Features = dict[str, list[str]]


class SentencePiece(BlockTransform):
    """Cut one side or both into the pieces of a SentencePiece model.

    The pieces are the library's own. Each has its word's features and alignment links. Needs the
    `sentencepiece` extra.

    Args:
        model: The path of a model, or its bytes.
        alpha: Cut training examples at random, with this smoothing for a unigram model, or this
            dropout for a BPE model.
        side: The side to cut: `"src"`, `"tgt"` or `"both"`.

    Raises:
        InputError: The file is missing or is no model.
        OptionError: The model cannot be sampled with this `alpha`.

    Examples:
        >>> import sentencepiece
        >>> from nmt_inputters import Example, SentencePiece
        >>> sentencepiece.SentencePieceTrainer.train(
        ...     sentence_iterator=iter(["the cats", "the rats"]),
        ...     model_prefix="bpe", model_type="bpe", vocab_size=16, minloglevel=2,
        ... )
        >>> subwords = SentencePiece("bpe.model")
        >>> pieces = subwords(Example(["the", "hats"])).src
        >>> pieces, subwords.decode(pieces)
        (['▁the', '▁', 'h', 'ats'], 'the hats')
    """

    def __init__(
        self, model: PathLike | bytes, *, alpha: float | None = None, side: str = "both"
    ) -> None:
        one_of("side", side, ("both", *SIDES))
        name = "<model bytes>"
        if not isinstance(model, bytes):
            file = TextFile(model, "model")
            with file.open() as stream:
                name, model = file.name, stream.read()
        self._model = SentencePieceModel(model, name)
        self._side = side
        self._sampler = None
        if alpha is not None:
            alpha = positive_number("alpha", alpha)
            if not (self._model.is_unigram or (self._model.is_bpe and alpha <= 1)):
                raise OptionError(
                    f"alpha={alpha} needs a unigram model, or a BPE model and a value up to 1"
                )
            self._sampler = Sampler(self._model.scores, self._model.is_bpe, alpha)
        # A thread takes a cache out while it uses it. A lock could be held during a fork.
        self._idle_caches: list[PieceCache] = []
        self.fingerprint = (
            f"SentencePiece({hashlib.sha256(model).hexdigest()[:16]}, {alpha}, {side})"
        )

    @property
    def tokens(self) -> list[str]:
        """Every piece that the model can give: what `src_vocab` needs when pieces are sampled."""
        model = self._model.processor
        ids = (i for i in range(len(model)) if not (model.IsControl(i) or model.IsUnknown(i)))
        return [model.IdToPiece(i) for i in ids]

    def decode(self, pieces: Iterable[str]) -> str:
        """Turn pieces back into text.

        Args:
            pieces: Pieces of this model, such as `Vocab.decode` gives.

        Returns:
            The text that they spell.
        """
        return str(self._model.processor.DecodePieces(list(pieces)))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle_caches": []}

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
        groups: list[list[str]] = [self._model.processor.EncodeAsPieces(text) for text in texts]
        if self._sampler and rng:
            return [self._sampler.resample(pieces, rng) for pieces in groups]
        return groups

    def _is_random(self, training: bool) -> bool:
        return training and self._sampler is not None

    def _transform_block(self, examples: ExampleBlock) -> ExampleBlock:
        tokens, links = dict(examples.tokens), examples.links
        by_word = np.full(len(tokens["src"].lengths), not tokens.keys() <= set(SIDES))
        if links:
            by_word |= links.lengths > 0
        try:
            cache = self._idle_caches.pop()
        except IndexError:
            cache = PieceCache(self._model)
        counts = {}
        for side in (side for side in SIDES if side in tokens):
            words = tokens[side]
            if self._side not in (side, "both"):
                counts[side] = Ragged(np.ones_like(words.sizes), words.lengths)
                continue
            tokens[side], per_word = cache.cut(words, by_word)
            counts[side] = Ragged(per_word, words.lengths)
            for column in features_of(side, tokens).values():
                owners = np.repeat(np.arange(len(per_word)), per_word)
                tokens[column] = tokens[column].select(owners, tokens[side].lengths)
        self._idle_caches.append(cache)
        links = links and _piece_links(links, counts["src"], counts["tgt"])
        return examples._replace(tokens=tokens, links=links)


def _piece_links(links: Ragged, src_counts: Ragged, tgt_counts: Ragged) -> Ragged:
    """Link each piece of a word to each piece of the word that it was linked to."""
    rows = np.repeat(np.arange(len(links.lengths)), links.lengths // 2)

    def pieces_of(words: Array, counts: Ragged) -> tuple[Array, Array]:
        firsts, line_starts = starts_of(counts.values), counts.starts[rows]
        return firsts[line_starts + words] - firsts[line_starts], counts.values[line_starts + words]

    sources, src_sizes = pieces_of(links.values[::2], src_counts)
    targets, tgt_sizes = pieces_of(links.values[1::2], tgt_counts)
    sizes = src_sizes * tgt_sizes
    down, across = np.divmod(spread(np.zeros_like(sizes), sizes), np.repeat(tgt_sizes, sizes))
    pairs = np.stack([np.repeat(sources, sizes) + down, np.repeat(targets, sizes) + across], axis=1)
    return Ragged(pairs.ravel().astype(np.int32), 2 * row_sums(sizes, links.lengths // 2))


def _places(groups: list[list[str]]) -> list[range]:
    ends = itertools.accumulate(map(len, groups), initial=0)
    return list(itertools.starmap(range, itertools.pairwise(ends)))


def _repeated(features: _Features, groups: list[list[str]]) -> _Features:
    return {
        name: [value for value, pieces in zip(values, groups, strict=True) for _ in pieces]
        for name, values in features.items()
    }
