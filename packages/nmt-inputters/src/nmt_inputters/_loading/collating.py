"""From a window's rows to the arrays of a batch."""

import numpy as np

from .._arrays import Array, Ragged, gather_spans
from .._tokens.columns import ALIGN, features_of, side_of
from .batch import Batch
from .copy_attention import copy_fields
from .fields import Field
from .state import State
from .window import Window

_MASKS = np.arange(64) >= np.arange(64)[:, None]


def collate(window: Window, rows: Array, copy_attention: bool, state: State) -> Batch[Array]:
    fields = window.fields
    lengths = {side: each.take(rows).astype(np.int64) for side, each in window.lengths.items()}
    padded = {
        name: _pad(field, window.arrays[field.column], rows, lengths[side_of(name)])
        for name, field in fields.items()
    }
    return Batch(
        src=padded["src"],
        src_lengths=lengths["src"],
        tgt=padded.get("tgt"),
        tgt_lengths=lengths.get("tgt"),
        indices=window.lines.take(rows),
        corpus_ids=window.corpus_ids.take(rows),
        src_features={name: padded[field] for name, field in features_of("src", fields).items()},
        tgt_features={name: padded[field] for name, field in features_of("tgt", fields).items()},
        align=_links(window, rows) if ALIGN in window.arrays else None,
        **(copy_fields(window, rows) if copy_attention else {}),
        epoch=window.epoch,
        _state=state,
    )


def _pad(field: Field, words: Ragged, rows: Array, lengths: Array) -> Array:
    """Copy each row at the batch's full width, then write over what is not its words."""
    width, values = int(lengths.max()), words.values
    starts = words.starts.take(rows) + (field.skip - len(field.prefix))
    if not width or not len(values):
        ids = np.zeros((len(rows), width), np.int64)
    elif starts.min() < 0 or starts.max() + width > len(values):
        ids = values.take(starts[:, None] + np.arange(width), mode="clip")
    else:
        size = values.itemsize
        ids = gather_spans(values.view(np.uint8), starts * size, width * size).view(values.dtype)
    np.putmask(ids, _padding_masks(width, lengths), field.vocab.pad_id or 0)
    for place, number in enumerate(field.prefix):
        ids[:, place] = number
    for place, number in enumerate(field.suffix, -len(field.suffix)):
        ids.ravel()[np.arange(place, ids.size + place, width) + lengths] = number
    return ids.astype(np.int64)


def _padding_masks(width: int, lengths: Array) -> Array:
    # Copying rows of a table is several times faster than a comparison along a short axis.
    if width < len(_MASKS):
        return _MASKS[: width + 1, :width].take(lengths, axis=0)
    masks: Array = np.arange(width) >= lengths[:, None]
    return masks


def _links(window: Window, rows: Array) -> Array:
    links = window.arrays[ALIGN].take(rows)
    sources, targets = links.values.reshape(-1, 2).T
    owners = np.repeat(np.arange(len(rows)), links.lengths // 2)
    src, tgt = window.fields["src"], window.fields["tgt"]
    src_words = window.lengths["src"][rows] - src.added
    tgt_words = window.lengths["tgt"][rows] - tgt.added
    uncut = (sources < src_words[owners]) & (targets < tgt_words[owners])
    positions = [owners, targets + len(tgt.prefix), sources + len(src.prefix)]
    table: Array = np.stack(positions, axis=1, dtype=np.int64)[uncut]
    return table
