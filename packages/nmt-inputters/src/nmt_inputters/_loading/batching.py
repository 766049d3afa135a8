"""Choosing a window's rows, ordering them, and cutting them into batches."""

from collections.abc import Mapping

import numpy as np

from .._arrays import Array, spread, starts_of
from .randomness import Purpose, permutation, random_words, sorting_order
from .settings import Settings

SKIP_REASONS = ("empty", "filtered", "length", "too_long")
_LONGEST_SORTED = (1 << 16) - 1
_WIDEST_GAP = (1 << 7) - 1


def find_skipped(
    words: Mapping[str, Array], widths: Array, filtered: Array, settings: Settings
) -> dict[str, Array]:
    """For each reason, the rows skipped for it and for no earlier one."""
    if settings.source_only:
        return {}
    causes: dict[str, list[Array]] = {reason: [] for reason in SKIP_REASONS}
    causes["filtered"].append(filtered)
    for side, lengths in words.items():
        least, most = settings.length_range(side)
        causes["empty"].append((lengths == 0) & ~filtered)
        if least:
            causes["length"].append(lengths < least)
        if most:
            causes["length"].append(lengths > most)
    if settings.max_tokens:
        causes["too_long"].append(widths > settings.max_tokens)
    kept = np.ones(len(widths), bool)
    skipped = {}
    for reason, masks in causes.items():
        skipped[reason] = np.flatnonzero(np.any(masks, axis=0) & kept)
        kept[skipped[reason]] = False
    return skipped


def shuffled_batches(
    widths: Array, gaps: Array, settings: Settings, *place: int
) -> tuple[Array, Array]:
    """An order of the rows and the batches' sizes: like lengths together, in a random order.

    A row's width is the length of its longer side, and its gap the source's less the target's.
    """
    # Gaps rise within one width and fall within the next, so that neighbours are alike.
    gaps = np.clip(gaps * (1 - 2 * (widths & 1)), -_WIDEST_GAP, _WIDEST_GAP) + _WIDEST_GAP
    likeness = (_LONGEST_SORTED - np.minimum(widths, _LONGEST_SORTED)) << 8 | gaps
    keys = random_words(len(widths), settings.seed, Purpose.ROWS, *place)
    keys >>= np.uint64(24)
    keys |= likeness.astype(np.uint64) << np.uint64(40)
    order = sorting_order(keys)
    sizes = batch_sizes(widths.take(order), settings)
    batches = permutation(len(sizes), settings.seed, Purpose.BATCHES, *place)
    return order.take(spread(starts_of(sizes)[batches], sizes[batches])), sizes[batches]


def batch_sizes(widths: Array, settings: Settings) -> Array:
    """Fill each batch in turn. A row that is too long for any, at inference, goes alone."""
    total, limit = len(widths), settings.max_tokens
    most = min(settings.batch_size or total, total)
    widths = np.maximum(widths, 1)
    is_falling = bool((widths[1:] <= widths[:-1]).all())
    sizes, start = [], 0
    while start < total:
        size = min(most, total - start)
        if limit:
            size = min(size, limit // int(widths[start]))
            if not is_falling:
                cells = np.maximum.accumulate(widths[start : start + size]) * np.arange(1, size + 1)
                size = int(cells.searchsorted(limit, side="right"))
        sizes.append(max(1, size))
        start += sizes[-1]
    return np.array(sizes, np.int64)
