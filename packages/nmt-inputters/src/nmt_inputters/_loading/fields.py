"""Tracks: the padded arrays of a batch, and what each is made from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Ragged, gather_spans
from .._corpora.columns import side_of, token_columns, vocab_name
from .._corpora.encoding import vocab_of
from .._errors import OptionError
from .._vocabs.vocab import Vocab
from .._vocabs.vocabs import Vocabs
from .settings import Settings

_MASKS = np.arange(64) >= np.arange(64)[:, None]


class Field(NamedTuple):
    column: str
    vocab: Vocab
    truncate: int | None
    starts: bool  # with the start token
    ends: bool  # with the end token

    def lengths(self, words: Array) -> Array:
        """Each row's length in the batch, from its number of words."""
        kept = words if self.truncate is None else np.minimum(words, self.truncate)
        return kept + (self.starts + self.ends)


def plan_fields(columns: Sequence[str], vocabs: Vocabs, settings: Settings) -> dict[str, Field]:
    """The fields, named as the columns are. A language model's "tgt" is made from "src"."""
    language_model = vocabs.language_model if settings.source_only else "tgt" not in columns
    truncate = {"src": settings.src_truncate, "tgt": settings.tgt_truncate}
    if language_model:
        # The two arrays are one text, shifted, so they have one length.
        truncate["src"] = min(filter(None, truncate.values()), default=None)
    fields = {}
    for column in token_columns(columns):
        side = side_of(column)
        starts, ends = language_model or side == "tgt", side == "tgt"
        fields[column] = Field(column, vocab_of(vocabs, column), truncate[side], starts, ends)
    if language_model and not settings.source_only:
        fields["tgt"] = fields["src"]._replace(starts=False, ends=True)
    for field in fields.values():
        _require_specials(field, "tgt" not in columns)
    return fields


def _require_specials(field: Field, lacks_target: bool) -> None:
    vocab = field.vocab
    for role, needed, token, number in (
        ("padding", True, vocab.pad_token, vocab.pad_id),
        ("start", field.starts, vocab.bos_token, vocab.bos_id),
        ("end", field.ends, vocab.eos_token, vocab.eos_id),
    ):
        if needed and number is None:
            hint = "; a corpus with no tgt trains a language model, unless source_only=True"
            raise OptionError(
                f"the vocabulary {vocab_name(field.column)!r} lacks the {role} token {token!r}"
                + (hint if lacks_target and role != "padding" else "")
            )


class FieldRows:
    """A window's rows of one field, in the order of its batches."""

    def __init__(self, field: Field, ids: Ragged, order: Array, lengths: Array) -> None:
        self.field, self.lengths = field, lengths
        # A row is copied at its batch's full width, which may reach past either end.
        margin = np.zeros(lengths.max(initial=0) + 1, ids.values.dtype)
        self._ids = np.concatenate([margin[:1], ids.values, margin])
        self._octets = self._ids.view(np.uint8)
        self._offsets = (ids.starts[order] + (1 - field.starts)) * self._ids.itemsize

    def pad(self, rows: slice) -> Array:
        vocab, lengths = self.field.vocab, self.lengths[rows]
        width = int(lengths.max())
        if not width:
            return np.zeros((len(lengths), 0), np.int64)
        size = width * self._ids.itemsize
        ids: Array = gather_spans(self._octets, self._offsets[rows], size).view(self._ids.dtype)
        np.putmask(ids, _padding_masks(width, lengths), vocab.pad_id or 0)
        if self.field.starts:
            ids[:, 0] = vocab.bos_id
        if self.field.ends:
            ids.ravel()[np.arange(-1, ids.size - 1, width) + lengths] = vocab.eos_id
        return ids.astype(np.int64)


def _padding_masks(width: int, lengths: Array) -> Array:
    # Copying rows of a table is several times faster than a comparison along a short axis.
    if width < len(_MASKS):
        return _MASKS[: width + 1, :width].take(lengths, axis=0)
    masks: Array = np.arange(width) >= lengths[:, None]
    return masks
