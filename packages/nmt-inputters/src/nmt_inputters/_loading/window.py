"""A window: some thousands of examples, encoded and cut into batches."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from .._arrays import Array
from .._corpora.encoding import EncodedRows
from .._tokens.columns import SIDES, side_of
from .batching import batch_sizes, find_skipped, shuffled_batches
from .fields import Field, FieldRows
from .schedule import CorpusLines
from .settings import Settings


class Window:
    """Its rows are numbered in the order in which they are batched."""

    def __init__(
        self,
        epoch: int,
        number: int,
        draws: Mapping[int, CorpusLines],
        parts: Sequence[EncodedRows],
        fields: Mapping[str, Field],
        settings: Settings,
    ) -> None:
        self.epoch, self.number = epoch, number
        self.arrays, filtered = EncodedRows.joined(parts)
        lines = np.concatenate([draw.lines for draw in draws.values()])
        corpus_ids = np.repeat(list(draws), [len(draw.lines) for draw in draws.values()])

        words = {side: self.arrays[fields[side].column].lengths for side in SIDES if side in fields}
        lengths = {side: fields[side].lengths(counts) for side, counts in words.items()}
        src, tgt = lengths["src"], lengths.get("tgt", lengths["src"])
        widths = np.maximum(src, tgt)
        skipped = find_skipped(words, widths, filtered, settings)
        self.skipped_lines = {reason: lines[rows] for reason, rows in skipped.items()}
        kept = np.delete(
            np.arange(len(lines)), np.concatenate([np.zeros(0, int), *skipped.values()])
        )

        if settings.shuffle:
            order, sizes = shuffled_batches(
                widths[kept], (src - tgt)[kept], settings, epoch, number
            )
        else:
            rounds = np.concatenate([draw.rounds for draw in draws.values()])
            order = np.argsort(rounds[kept], kind="stable")
            sizes = batch_sizes(widths[kept[order]], settings)
        self.order: Array = kept[order]  # each row's place in `arrays`
        self.cuts: list[int] = [0, *np.cumsum(sizes).tolist()]
        self.lines, self.corpus_ids = lines[self.order], corpus_ids[self.order]
        self.fields = {
            name: FieldRows(
                field, self.arrays[field.column], self.order, lengths[side_of(name)][self.order]
            )
            for name, field in fields.items()
        }

    def checksum(self) -> int:
        """Tells a resumed loader that this window came out as it did before."""
        crc = zlib.crc32(self.lines.astype("<i8", copy=False).data)
        for side in SIDES:
            if side in self.arrays:
                ids = self.arrays[side].values
                crc = zlib.crc32(ids.astype(ids.dtype.newbyteorder("<"), copy=False).data, crc)
        return crc
