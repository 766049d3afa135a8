"""From a window's rows to the arrays of a batch."""

from collections import Counter
from typing import Any

import numpy as np

from .._arrays import Array, spread
from .._corpora.columns import ALIGN, features_of
from .._corpora.encoding import restore_words, unknown_words
from .._vocabs.vocab import Vocab, reserved_tokens
from .batch import Batch
from .state import State
from .window import Window


def collate(window: Window, rows: slice, copy_attention: bool, state: State) -> Batch[Array]:
    tracks = window.tracks
    padded = {name: track.pad(rows) for name, track in tracks.items()}
    return Batch(
        src=padded["src"],
        src_lengths=tracks["src"].lengths[rows].copy(),
        tgt=padded.get("tgt"),
        tgt_lengths=tracks["tgt"].lengths[rows].copy() if "tgt" in tracks else None,
        indices=window.lines[rows].copy(),
        corpus_ids=window.corpus_ids[rows].copy(),
        src_features={name: padded[track] for name, track in features_of("src", tracks).items()},
        tgt_features={name: padded[track] for name, track in features_of("tgt", tracks).items()},
        align=_links(window, rows) if ALIGN in window.arrays else None,
        **(_copy_fields(window, rows) if copy_attention else {}),
        epoch=window.epoch,
        _state=state,
    )


def _links(window: Window, rows: slice) -> Array:
    links, places = window.arrays[ALIGN], window.order[rows]
    counts = links.lengths[places]
    sources, targets = links.values[spread(links.starts[places], counts)].reshape(-1, 2).T
    owners = np.repeat(np.arange(len(places)), counts // 2)
    src_words, tgt_words = (
        window.tracks["src"].lengths[rows],
        window.tracks["tgt"].lengths[rows] - 2,
    )
    uncut = (sources < src_words[owners]) & (targets < tgt_words[owners])
    table: Array = np.stack([owners, targets + 1, sources], axis=1, dtype=np.int64)[uncut]
    return table


def _copy_fields(window: Window, rows: slice) -> dict[str, Any]:
    source = window.tracks["src"].track
    unk, pad = source.vocab.unk_token or "<unk>", source.vocab.pad_token or "<blank>"
    never_copied = {unk, *reserved_tokens(source.vocab)}
    start = [source.vocab.bos_token or unk] if source.starts else []
    vocabs, copy_ids = [], []
    for words in _words(window, "src", rows):
        words = start + [unk if word in never_copied else word for word in words]
        counts = Counter(word for word in words if word != unk)
        tokens = [unk, pad, *sorted(counts, key=lambda word: (-counts[word], word))]
        vocabs.append(Vocab(tokens, unk_token=unk, pad_token=pad))
        copy_ids += map({token: i for i, token in enumerate(tokens)}.__getitem__, words)

    lengths = window.tracks["src"].lengths[rows]
    src_map = np.zeros((len(vocabs), lengths.max(), max(map(len, vocabs))), np.float32)
    src_map[(*np.nonzero(np.arange(lengths.max()) < lengths[:, None]), np.array(copy_ids, int))] = 1
    if "tgt" not in window.tracks:
        return {"src_ex_vocab": vocabs, "src_map": src_map}

    target = window.tracks["tgt"]
    alignment = np.zeros((len(vocabs), target.lengths[rows].max()), np.int64)
    first = int(target.track.starts)
    for row, words in enumerate(_words(window, "tgt", rows)):
        words = [unk if word in never_copied else word for word in words]
        alignment[row, first : first + len(words)] = vocabs[row].encode(words)
    return {"src_ex_vocab": vocabs, "src_map": src_map, "alignment": alignment}


def _words(window: Window, side: str, rows: slice) -> list[list[str]]:
    track = window.tracks[side].track
    ids, unknown = window.arrays[track.column], window.arrays[unknown_words(track.column)]
    return [
        restore_words(track.vocab, ids.row(place)[: track.truncate], unknown.row(place))
        for place in window.order[rows].tolist()
    ]
