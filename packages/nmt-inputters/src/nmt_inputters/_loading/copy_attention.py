"""What a copy mechanism needs: a small vocabulary for each row, and both sides in its ids."""

from collections import Counter
from typing import Any

import numpy as np

from .._arrays import Array
from .._corpora.encoding import restore_words, unknown_words
from .._vocabs.vocab import Vocab, reserved_tokens
from .window import Window


def copy_fields(window: Window, rows: Array) -> dict[str, Any]:
    """The batch's `src_ex_vocab`, `src_map` and, with a target, `alignment`."""
    source = window.fields["src"]
    unk, pad = source.vocab.unk_token or "<unk>", source.vocab.pad_token or "<blank>"
    start, end = source.vocab.decode(source.prefix), source.vocab.decode(source.suffix)
    sources = [start + words + end for words in _words(window, "src", rows, unk)]
    vocabs = [_row_vocab(words, unk, pad) for words in sources]

    src_ids = _copy_ids(vocabs, sources, 0, window.lengths["src"][rows].max())
    src_map = np.zeros((*src_ids.shape, max(map(len, vocabs))), np.float32)
    is_word = np.arange(src_ids.shape[1]) < window.lengths["src"][rows, None]
    np.put_along_axis(src_map, src_ids[..., None], is_word[..., None], axis=2)
    fields: dict[str, Any] = {"src_ex_vocab": vocabs, "src_map": src_map}
    if target := window.fields.get("tgt"):
        targets, first = _words(window, "tgt", rows, unk), len(target.prefix)
        fields["alignment"] = _copy_ids(vocabs, targets, first, window.lengths["tgt"][rows].max())
    return fields


def _words(window: Window, side: str, rows: Array, unk: str) -> list[list[str]]:
    """Each row's words as the text spelled them, but for the reserved ones."""
    field = window.fields[side]
    ids, unknown = window.arrays[field.column], window.arrays[unknown_words(field.column)]
    reserved = reserved_tokens(field.vocab)
    restored = (
        restore_words(field.vocab, ids.row(place), unknown.row(place), field.whitespace)
        for place in rows.tolist()
    )
    kept = slice(field.skip, field.truncate)
    return [[unk if word in reserved else word for word in words[kept]] for words in restored]


def _row_vocab(words: list[str], unk: str, pad: str) -> Vocab:
    counts = Counter(word for word in words if word != unk)
    tokens = [unk, pad, *sorted(sorted(counts), key=counts.__getitem__, reverse=True)]
    return Vocab(tokens, unk_token=unk, pad_token=pad, bos_token=None, eos_token=None)


def _copy_ids(vocabs: list[Vocab], rows: list[list[str]], first: int, width: int) -> Array:
    ids = np.zeros((len(rows), width), np.int64)
    for row, (vocab, words) in enumerate(zip(vocabs, rows, strict=True)):
        ids[row, first : first + len(words)] = vocab.encode(words)
    return ids
