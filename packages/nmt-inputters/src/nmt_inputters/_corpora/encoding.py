"""From tokens to ids, and back without loss."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Ragged, row_of, rows_of, spread
from .._errors import OptionError
from .._reading.text_file import LF
from .._tokens.columns import ALIGN, SIDES, vocab_name
from .._tokens.splitting import Tokens, Whitespace, split_words
from .._tokens.table import MISSING
from .._vocabs.vocab import Vocab, encode_spans
from .._vocabs.vocabs import LONE_NAME, Vocabs
from .tokenizing import TokenBlock


class EncodedRows(NamedTuple):
    """Lines of a corpus as flat arrays: each column's ids, links, and unknown words' bytes."""

    arrays: dict[str, Ragged]
    filtered: Array

    @staticmethod
    def joined(parts: Sequence["EncodedRows"]) -> "EncodedRows":
        if len(parts) == 1:
            return parts[0]
        names = parts[0].arrays
        arrays = {name: Ragged.joined([part.arrays[name] for part in parts]) for name in names}
        return EncodedRows(arrays, np.concatenate([part.filtered for part in parts]))


def unknown_words(column: str) -> str:
    """The name of the array that spells what a column's ids cannot."""
    return f"unknown:{column}"


def vocab_of(vocabs: Vocabs, column: str) -> Vocab:
    name = vocab_name(column)
    if name in SIDES and name not in vocabs and LONE_NAME in vocabs:
        name = LONE_NAME
    if name not in vocabs:
        raise OptionError(f"the corpus needs a vocabulary for {name!r}, and has {list(vocabs)}")
    return vocabs[name]


def restore_words(vocab: Vocab, ids: Array, unknown: Array, whitespace: Whitespace) -> list[str]:
    spelled = iter(split_words(unknown.tobytes().replace(b"\n", b" "), whitespace))
    return [next(spelled) if i == vocab.unk_id else vocab.tokens[i] for i in ids.tolist()]


def encode(pairs: TokenBlock, vocabs: Vocabs, keep_unknown: Container[str]) -> EncodedRows:
    """Unknown words are kept for the `keep_unknown` columns."""
    arrays = {} if pairs.links is None else {ALIGN: pairs.links}
    for column, tokens in pairs.tokens.items():
        vocab = vocab_of(vocabs, column)
        ids = encode_spans(vocab, tokens)
        if vocab.unk_id is None and len(unknown := np.flatnonzero(ids == MISSING)[:1]):
            word = tokens.spell(unknown)[0].decode()
            cause = f"{word[:60]!r} is not in the vocabulary, which has no unknown token"
            raise pairs.block.error([column], row_of(tokens.lengths, unknown[0]), cause)
        arrays[column] = Ragged(ids, tokens.lengths)
        if column in keep_unknown:
            arrays[unknown_words(column)] = _spell(tokens, np.flatnonzero(ids == vocab.unk_id))
    return EncodedRows(arrays, pairs.block.filtered)


def _spell(tokens: Tokens, chosen: Array) -> Ragged:
    """The bytes of the chosen tokens, each with the whitespace after it."""
    sizes = tokens.sizes[chosen] + 1
    octets = np.frombuffer(tokens.text, np.uint8)[spread(tokens.starts[chosen], sizes)]
    rows = rows_of(tokens.lengths, chosen)
    if not tokens.is_verbatim:  # as if they had been read from text
        ends_line = np.cumsum(tokens.lengths)[rows] == chosen + 1
        octets[np.cumsum(sizes) - 1] = np.where(ends_line, LF, ord(" "))
    return Ragged(octets, np.bincount(rows, sizes, len(tokens.lengths)).astype(np.int64))
