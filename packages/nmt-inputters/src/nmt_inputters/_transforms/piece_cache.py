"""Cutting many lines with SentencePiece, while asking the library about each word only once."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, Ragged, row_sums, rows_of, spread
from .._tokens.splitting import Tokens, as_tokens
from .._tokens.table import TokenTable
from .._vocabs.sentencepiece_model import WORD_START, SentencePieceModel
from .unigram_margins import UnigramLattice

_MAX_CACHED_WORDS = 1 << 18
# Longer words seldom come twice. Text without spaces is all such words.
_MAX_WORD_BYTES = 64
# A word's pieces are `count` numbers from `first` on. They hold in any line whose words' costs add
# up to less than `limit`.
_ENTRY = np.dtype([("first", "i4"), ("count", "i4"), ("cost", "f4"), ("limit", "f4")])


class Cut(NamedTuple):
    pieces: Tokens
    counts: Array  # the number of pieces of each word, in the lines that were cut word by word


class PieceCache:
    """Not for several threads at once."""

    def __init__(self, model: SentencePieceModel) -> None:
        self._model = model
        self._is_separable = model.cuts_words_apart()
        self._lattice = UnigramLattice(model) if model.is_unigram and self._is_separable else None
        self._ends_in_space = np.array([piece.endswith(WORD_START) for piece in model.pieces])
        self._clear()

    def cut(self, words: Tokens, by_word: Array) -> Cut:
        """The pieces of each whole line or, in the lines `by_word`, of each word alone."""
        if len(self._words) + len(self._unknown) > _MAX_CACHED_WORDS:
            self._clear()
        is_whole = np.full(len(by_word), not self._is_separable)
        is_whole[rows_of(words.lengths, np.flatnonzero(words.sizes > _MAX_WORD_BYTES))] = True
        apart = words.without_lines(is_whole & ~by_word)
        numbers = self._learn(apart)
        entries = self._entries.take(numbers)
        costs = row_sums(entries["cost"], apart.lengths)
        fragile = np.flatnonzero(entries["limit"] <= costs.max(initial=0))
        rows = rows_of(apart.lengths, fragile)
        is_whole[rows[entries["limit"][fragile] <= costs[rows]]] = True
        is_whole &= ~by_word

        counts = entries["count"].astype(np.int64)
        numbers = self._pieces.take(spread(entries["first"], counts))
        pieces = Ragged(numbers, row_sums(counts, apart.lengths))
        if len(rows := np.flatnonzero(is_whole)):
            lines = words.take_lines(rows).as_text().decode().split("\n")[:-1]
            pieces = pieces.with_rows(rows, self._ask_library(lines))
        word_counts = np.zeros(len(words.sizes), np.int64)
        if by_word.any():
            word_counts[np.repeat(apart.lengths > 0, words.lengths)] = counts
        return Cut(self._spellings.select(pieces.values, pieces.lengths), word_counts)

    def _clear(self) -> None:
        self._words = TokenTable()
        self._entries: Array = np.zeros(0, _ENTRY)
        self._pieces: Array = np.zeros(0, np.int64)
        self._pieces_used = 0
        # A piece's number is its id. Each spelling of an unknown piece gets one beyond those.
        self._spellings = as_tokens(self._model.pieces)
        self._unknown: dict[str, int] = {}

    def _learn(self, words: Tokens) -> Array:
        """Each word's place in `_entries`, after cutting the new ones."""
        known = len(self._words)
        numbers = self._words.add(words)
        if len(self._words) == known:
            return numbers
        places = np.flatnonzero(numbers >= known)
        one_of_each = np.empty(len(self._words) - known, np.int64)
        one_of_each[numbers[places] - known] = places
        texts = b"\n".join(words.spell(one_of_each)).decode().split("\n")
        pieces = self._ask_library(texts)

        new = np.zeros(len(texts), _ENTRY)
        new["first"], new["count"] = self._pieces_used + pieces.starts, pieces.lengths
        if self._lattice:
            new["cost"], new["limit"] = self._lattice.costs_and_limits(texts)
        elif self._is_separable:
            new["limit"] = np.inf
        new["limit"][self._may_touch_next_word(texts, pieces)] = 0
        self._entries = _written_at(self._entries, known, new)
        self._pieces = _written_at(self._pieces, self._pieces_used, pieces.values)
        self._pieces_used += len(pieces.values)
        return numbers

    def _may_touch_next_word(self, words: list[str], pieces: Ragged) -> Array:
        """Spaces at the end of a text are treated otherwise than those within a line."""
        is_unsafe: Array = pieces.lengths == 0
        last = pieces.values[(pieces.starts + pieces.lengths - 1)[~is_unsafe]]
        is_unsafe[~is_unsafe] = np.append(self._ends_in_space, False).take(last, mode="clip")
        is_unsafe |= np.array([WORD_START in word for word in words])
        return is_unsafe

    def _ask_library(self, texts: list[str]) -> Ragged:
        processor, unknown, size = self._model.processor, self._unknown, len(self._model.pieces)
        pieces = Ragged.of(processor.encode(texts, num_threads=1))
        is_unknown = pieces.values == processor.unk_id()
        if is_unknown.any():
            rows = np.flatnonzero(row_sums(is_unknown, pieces.lengths))
            spelled = processor.encode([texts[n] for n in rows], out_type=str, num_threads=1)
            flat = np.array([piece for row in spelled for piece in row], object)
            found = flat[pieces.take(rows).values == processor.unk_id()].tolist()
            new = [piece for piece in dict.fromkeys(found) if piece not in unknown]
            unknown.update({piece: size + n for n, piece in enumerate(new, len(unknown))})
            if new:
                self._spellings = Tokens.joined([self._spellings, as_tokens(new)])
            pieces.values[is_unknown] = [unknown[piece] for piece in found]
        return pieces


def _written_at(array: Array, start: int, values: Array) -> Array:
    stop = start + len(values)
    if stop > len(array):
        array = np.concatenate([array, np.zeros(stop, array.dtype)])
    array[start:stop] = values
    return array
