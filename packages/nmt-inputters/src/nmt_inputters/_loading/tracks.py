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


class Track(NamedTuple):
    column: str
    vocab: Vocab
    truncate: int | None
    starts: bool  # with the start token
    ends: bool  # with the end token

    def lengths(self, words: Array) -> Array:
        """Each row's length in the batch, from its number of words."""
        kept = words if self.truncate is None else np.minimum(words, self.truncate)
        return kept + (self.starts + self.ends)


def plan_tracks(columns: Sequence[str], vocabs: Vocabs, settings: Settings) -> dict[str, Track]:
    """The tracks, named as the columns are. A language model's "tgt" is made from "src"."""
    language_model = vocabs.language_model if settings.source_only else "tgt" not in columns
    truncate = {"src": settings.src_truncate, "tgt": settings.tgt_truncate}
    if language_model:
        # The two arrays are one text, shifted, so they have one length.
        truncate["src"] = min(filter(None, truncate.values()), default=None)
    tracks = {}
    for column in token_columns(columns):
        side = side_of(column)
        starts, ends = language_model or side == "tgt", side == "tgt"
        tracks[column] = Track(column, vocab_of(vocabs, column), truncate[side], starts, ends)
    if language_model and not settings.source_only:
        tracks["tgt"] = tracks["src"]._replace(starts=False, ends=True)
    for track in tracks.values():
        _require_specials(track, "tgt" not in columns)
    return tracks


def _require_specials(track: Track, lacks_target: bool) -> None:
    vocab = track.vocab
    for role, needed, token, number in (
        ("padding", True, vocab.pad_token, vocab.pad_id),
        ("start", track.starts, vocab.bos_token, vocab.bos_id),
        ("end", track.ends, vocab.eos_token, vocab.eos_id),
    ):
        if needed and number is None:
            hint = "; a corpus with no tgt trains a language model, unless source_only=True"
            raise OptionError(
                f"the vocabulary {vocab_name(track.column)!r} lacks the {role} token {token!r}"
                + (hint if lacks_target and role != "padding" else "")
            )


class TrackRows:
    """A window's rows of one track, in the order of its batches."""

    def __init__(self, track: Track, ids: Ragged, order: Array, lengths: Array) -> None:
        self.track, self.lengths = track, lengths
        # A row is copied at its batch's full width, which may reach past either end.
        margin = np.zeros(lengths.max(initial=0) + 1, ids.values.dtype)
        self._ids = np.concatenate([margin[:1], ids.values, margin])
        self._octets = self._ids.view(np.uint8)
        self._offsets = (ids.starts[order] + (1 - track.starts)) * self._ids.itemsize

    def pad(self, rows: slice) -> Array:
        vocab, lengths = self.track.vocab, self.lengths[rows]
        width = int(lengths.max())
        if not width:
            return np.zeros((len(lengths), 0), np.int64)
        size = width * self._ids.itemsize
        ids: Array = gather_spans(self._octets, self._offsets[rows], size).view(self._ids.dtype)
        np.putmask(ids, _padding_masks(width, lengths), vocab.pad_id or 0)
        if self.track.starts:
            ids[:, 0] = vocab.bos_id
        if self.track.ends:
            ids.ravel()[np.arange(-1, ids.size - 1, width) + lengths] = vocab.eos_id
        return ids.astype(np.int64)


def _padding_masks(width: int, lengths: Array) -> Array:
    # Copying rows of a table is several times faster than a comparison along a short axis.
    if width < len(_MASKS):
        return _MASKS[: width + 1, :width].take(lengths, axis=0)
    masks: Array = np.arange(width) >= lengths[:, None]
    return masks
