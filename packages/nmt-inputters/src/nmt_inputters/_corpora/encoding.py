"""From tokens to ids, and back without loss."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Ragged, row_of, spread
from .._errors import OptionError
from .._tokens.splitting import Tokens, as_tokens, split_words
from .._tokens.table import TokenTable
from .._vocabs.vocab import Vocab, reserved_tokens
from .._vocabs.vocabs import LONE_NAME, Vocabs
from .columns import ALIGN, SIDES, vocab_name
from .pairs import Pairs

_NO_ID = -1


class Rows(NamedTuple):
    """Lines of a corpus as flat arrays: each column's ids, links, and unknown words' bytes."""

    arrays: dict[str, Ragged]
    filtered: Array

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        names = parts[0].arrays
        arrays = {name: Ragged.joined([part.arrays[name] for part in parts]) for name in names}
        return Rows(arrays, np.concatenate([part.filtered for part in parts]))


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


def restore_words(vocab: Vocab, ids: Array, unknown: Array) -> list[str]:
    spelled = iter(split_words(unknown.tobytes()))
    return [next(spelled) if i == vocab.unk_id else vocab.tokens[i] for i in ids.tolist()]


class Encoder:
    def __init__(self, vocabs: Vocabs, spelled: Iterable[str]) -> None:
        """Unknown words are kept for the `spelled` columns."""
        self._vocabs, self._spelled = vocabs, set(spelled)
        self._tables: list[tuple[Vocab, TokenTable, Array]] = []

    def encode(self, pairs: Pairs) -> Rows:
        arrays = {}
        for column, tokens in pairs.tokens.items():
            vocab = vocab_of(self._vocabs, column)
            table, id_by_number = self._table_of(vocab)
            ids = id_by_number.take(table.find(tokens))
            if vocab.unk_id is None and len(unknown := np.flatnonzero(ids == _NO_ID)[:1]):
                word = tokens.spell(unknown)[0].decode()
                cause = f"{word[:60]!r} is not in the vocabulary, which has no unknown token"
                raise pairs.block.error([column], row_of(tokens.lengths, unknown[0]), cause)
            arrays[column] = Ragged(ids, tokens.lengths)
            if column in self._spelled:
                arrays[unknown_words(column)] = _spell(tokens, np.flatnonzero(ids == vocab.unk_id))
        if pairs.links is not None:
            arrays[ALIGN] = pairs.links
        return Rows(arrays, pairs.block.filtered)

    def _table_of(self, vocab: Vocab) -> tuple[TokenTable, Array]:
        for known, table, id_by_number in self._tables:
            if known is vocab:
                return table, id_by_number
        table = TokenTable()
        numbers = table.add(as_tokens(vocab.tokens))
        unk_id = _NO_ID if vocab.unk_id is None else vocab.unk_id
        id_by_number = np.zeros(len(table) + 1, np.int32)
        np.maximum.at(id_by_number, numbers, np.arange(len(vocab), dtype=np.int32))
        # A missing token's number is -1, so it takes the last place.
        id_by_number[[-1, *table.find(as_tokens(list(reserved_tokens(vocab))))]] = unk_id
        self._tables.append((vocab, table, id_by_number))
        return table, id_by_number


def _spell(tokens: Tokens, chosen: Array) -> Ragged:
    """The bytes of the chosen tokens, each with the whitespace after it."""
    sizes = tokens.sizes[chosen] + 1
    octets = np.frombuffer(tokens.text, np.uint8)[spread(tokens.starts[chosen], sizes)]
    rows = np.searchsorted(np.cumsum(tokens.lengths), chosen, side="right")
    return Ragged(octets, np.bincount(rows, sizes, len(tokens.lengths)).astype(np.int64))
