"""From a window's rows to the arrays of a batch."""

import numpy as np

from .._arrays import Array, spread
from .._tokens.columns import ALIGN, features_of
from .batch import Batch
from .copy_attention import copy_fields
from .state import State
from .window import Window


def collate(window: Window, rows: slice, copy_attention: bool, state: State) -> Batch[Array]:
    fields = window.fields
    padded = {name: field.pad(rows) for name, field in fields.items()}
    return Batch(
        src=padded["src"],
        src_lengths=fields["src"].lengths[rows].copy(),
        tgt=padded.get("tgt"),
        tgt_lengths=fields["tgt"].lengths[rows].copy() if "tgt" in fields else None,
        indices=window.lines[rows].copy(),
        corpus_ids=window.corpus_ids[rows].copy(),
        src_features={name: padded[field] for name, field in features_of("src", fields).items()},
        tgt_features={name: padded[field] for name, field in features_of("tgt", fields).items()},
        align=_links(window, rows) if ALIGN in window.arrays else None,
        **(copy_fields(window, rows) if copy_attention else {}),
        epoch=window.epoch,
        _state=state,
    )


def _links(window: Window, rows: slice) -> Array:
    links, places = window.arrays[ALIGN], window.order[rows]
    counts = links.lengths[places]
    sources, targets = links.values[spread(links.starts[places], counts)].reshape(-1, 2).T
    owners = np.repeat(np.arange(len(places)), counts // 2)
    src, tgt = window.fields["src"], window.fields["tgt"]
    src_words, tgt_words = (side.lengths[rows] - side.field.added for side in (src, tgt))
    uncut = (sources < src_words[owners]) & (targets < tgt_words[owners])
    positions = [owners, targets + len(tgt.field.prefix), sources + len(src.field.prefix)]
    table: Array = np.stack(positions, axis=1, dtype=np.int64)[uncut]
    return table
