"""One pass of one rank over the batches, from a position to the end."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from .._arrays import Array
from .._errors import InputError, StateError
from .._messages import log
from .batch import Batch
from .batching import SKIP_REASONS
from .collating import collate
from .sharding import PlannedBatch, shard_batches
from .state import Position, State
from .window import Window
from .window_source import WindowSource


@dataclass(frozen=True)
class Shard:
    """The part of the order that a loader gives. A state does not depend on it."""

    epochs: int | None
    rank: int
    world_size: int


class Iteration:
    def __init__(self, windows: WindowSource, shard: Shard, start: Position) -> None:
        self._windows, self._shard, self._start = windows, shard, start
        self.end = start  # once the batches have run out, the position after them

    def batches(self, worker: int = 0, workers: int = 1) -> Iterator[Batch[Array]]:
        """This rank's batches, or a worker's turns of them."""
        settings, rank = self._windows.settings, self._shard.rank
        planned = self._planned(is_shared=self._shard.world_size * workers > 1)
        steps = shard_batches(planned, self._shard.world_size, may_idle=settings.source_only)
        for step in itertools.islice(steps, worker, None, workers):
            if rank < len(step):
                state = State(self._windows.identity, step[-1].entry._replace(row=step[-1].stop))
                window, start, stop, _ = step[rank]
                yield collate(window, window.order[start:stop], settings.copy_attention, state)

    def _planned(self, is_shared: bool) -> Iterator[PlannedBatch]:
        start, epochs = self._start, self._shard.epochs
        read, skipped = self._windows.window_reader(is_shared), start.skipped
        for epoch in itertools.count(start.epoch) if epochs is None else range(start.epoch, epochs):
            first = start.window if epoch == start.epoch else 0
            has_rows = first > 0
            for number in range(first, self._windows.schedule.windows_per_epoch):
                window = read(epoch, number)
                consumed = start.row if (epoch, number) == start[:2] else 0
                if consumed:
                    confirm_window(window, start)
                else:
                    skipped = _with_skipped(skipped, window)
                entry = Position(epoch, number, 0, window.checksum(), skipped)
                for begin, stop in itertools.pairwise(window.cuts):
                    has_rows = True
                    if stop > consumed:
                        yield PlannedBatch(window, max(begin, consumed), stop, entry)
            if not has_rows:
                self._report_empty_epoch(skipped)
            self.end = Position(epoch + 1, skipped=skipped)

    def _report_empty_epoch(self, skipped: tuple[int, ...]) -> None:
        counts = ", ".join(f"{n} {why}" for why, n in zip(SKIP_REASONS, skipped, strict=True) if n)
        cause = f"every line was skipped ({counts})" if counts else "there are no lines"
        error = InputError.at(self._windows.names, None, f"an epoch has no batch: {cause}")
        if self._shard.epochs is None:
            raise error
        if counts:
            log.warning("%s", error)


def confirm_window(window: Window, position: Position) -> None:
    if int(window.checksum()) != position.checksum or position.row > len(window.order):
        raise StateError(
            "the state is from another loader: its examples come out differently now. A transform "
            "has changed or uses other randomness than its rng, or a file's compression has changed"
        )


def _with_skipped(totals: tuple[int, ...], window: Window) -> tuple[int, ...]:
    counts = (len(window.skipped_lines.get(reason, ())) for reason in SKIP_REASONS)
    return tuple(total + count for total, count in zip(totals, counts, strict=True))
