"""A window: some thousands of examples, encoded and cut into batches."""

import zlib
from collections.abc import Mapping, Sequence
from typing import SupportsInt

import numpy as np

from .._arrays import Array, Ragged
from .._corpora.encoding import EncodedRows
from .._tokens.columns import SIDES
from .batching import batch_sizes, find_skipped, shuffled_batches
from .fields import Field
from .schedule import CorpusLines
from .settings import Settings


class Window:
    """It is planned from the rows' lengths alone. Their ids are read when a batch is collated."""

    def __init__(
        self,
        epoch: int,
        number: int,
        draws: Mapping[int, CorpusLines],
        parts: Sequence[EncodedRows],
        fields: Mapping[str, Field],
        settings: Settings,
    ) -> None:
        self.epoch, self.number, self.fields = epoch, number, fields
        # These are in the order in which the rows were read.
        self.arrays, filtered = EncodedRows.joined(parts)
        self.lines = np.concatenate([draw.lines for draw in draws.values()])
        self.corpus_ids = np.repeat(list(draws), [len(draw.lines) for draw in draws.values()])

        words = {
            side: self.arrays[fields[side].column].lengths.astype(np.int32)
            for side in SIDES
            if side in fields
        }
        self.lengths = {side: fields[side].lengths(counts) for side, counts in words.items()}
        src, tgt = self.lengths["src"], self.lengths.get("tgt", self.lengths["src"])
        widths, gaps = np.maximum(src, tgt), src - tgt
        skipped = find_skipped(words, widths, filtered, settings)
        self.skipped_lines = {reason: self.lines[rows] for reason, rows in skipped.items()}
        kept: Array | slice = slice(None)
        if any(map(len, skipped.values())):
            kept = np.delete(np.arange(len(widths)), np.concatenate(list(skipped.values())))

        if settings.shuffle:
            order, sizes = shuffled_batches(widths[kept], gaps[kept], settings, epoch, number)
        else:
            rounds = np.concatenate([draw.rounds() for draw in draws.values()])
            order = np.argsort(rounds[kept], kind="stable")
            sizes = batch_sizes(widths[kept][order], settings)
        # The rows that are kept, in the order of the batches, and where each batch begins.
        self.order: Array = order if isinstance(kept, slice) else kept.take(order)
        self.cuts: list[int] = [0, *np.cumsum(sizes).tolist()]

    def checksum(self) -> SupportsInt:
        """Tells a resumed loader that this window came out as it did before."""
        ids = [self.arrays[side] for side in SIDES if side in self.arrays]
        checksum = _Checksum(self.lines, self.order, ids)
        # Ids that are still in their files are read only if a state is asked for.
        return int(checksum) if ids[0].scattered_starts is None else checksum


class _Checksum:
    def __init__(self, lines: Array, order: Array, ids: Sequence[Ragged]) -> None:
        self._lines, self._order, self._ids = lines, order, ids
        self._crc: int | None = None

    def __int__(self) -> int:
        if self._crc is None:
            crc = 0
            for array in (
                self._lines.take(self._order),
                *(ids.packed().values for ids in self._ids),
            ):
                crc = zlib.crc32(array.astype(array.dtype.newbyteorder("<"), copy=False).data, crc)
            self._crc = crc
        return self._crc

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)
