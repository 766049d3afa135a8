"""Sharing out one global order of batches among the ranks.

Each step depends only on the rows that are left, never on how earlier steps were shared out. So a
position in the order is all that a state needs, for any number of ranks.
"""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._errors import OptionError
from .state import Position
from .window import Window


class PlannedBatch(NamedTuple):
    """The rows of one batch."""

    window: Window
    start: int
    stop: int
    entry: Position  # the window's, with its skipped lines counted

    @property
    def size(self) -> int:
        return self.stop - self.start


def shard_batches(
    batches: Iterator[PlannedBatch], world_size: int, may_idle: bool
) -> Iterator[list[PlannedBatch]]:
    """The batches of each step, one for each rank. Batches are split to fill an epoch's last."""
    lookahead = 1 if world_size == 1 else 8 * world_size + 32
    queue: list[PlannedBatch] = []
    while True:
        while len(queue) < lookahead and not _shows_next_epoch(queue, world_size):
            if (batch := next(batches, None)) is None:
                break
            queue.append(batch)
        if not queue:
            return
        end_in_view = len(queue) < lookahead or _shows_next_epoch(queue, world_size)
        step = _step_near_end(queue, world_size) if end_in_view else queue[:world_size]
        if len(step) < world_size and not may_idle:
            raise OptionError(
                f"too few examples are left ({sum(batch.size for batch in step)}) to give each of "
                f"{world_size} ranks a batch; use larger batches, fewer ranks, or epochs=None"
            )
        yield step
        _remove_rows(queue, sum(batch.size for batch in step))


def _shows_next_epoch(queue: Sequence[PlannedBatch], world_size: int) -> bool:
    return len(queue) >= world_size and queue[-1].window.epoch != queue[0].window.epoch


def _step_near_end(queue: list[PlannedBatch], world_size: int) -> list[PlannedBatch]:
    tail = [batch for batch in queue if batch.window.epoch == queue[0].window.epoch]
    later = tail[world_size:]
    if len(later) >= world_size and _can_fill(later, world_size):
        return queue[:world_size]
    # An epoch with too few rows left for its last step borrows from the next.
    for batches in (tail, queue[:world_size]):
        if _can_fill(batches, world_size):
            return _split(batches, -len(batches) % world_size)[:world_size]
    return queue[:world_size]


def _remove_rows(queue: list[PlannedBatch], count: int) -> None:
    while count and count >= queue[0].size:
        count -= queue.pop(0).size
    if count:
        queue[0] = queue[0]._replace(start=queue[0].start + count)


def _can_fill(batches: Sequence[PlannedBatch], world_size: int) -> bool:
    return sum(batch.size for batch in batches) >= len(batches) + -len(batches) % world_size


def _split(batches: Sequence[PlannedBatch], cuts: int) -> list[PlannedBatch]:
    """Make that many more batches, always out of the largest."""
    parts = [1] * len(batches)
    largest = sorted((-float(batch.size), place) for place, batch in enumerate(batches))
    for _ in range(cuts):
        place = largest[0][1]
        parts[place] += 1
        heapq.heapreplace(largest, (-batches[place].size / parts[place], place))
    return [
        batch._replace(
            start=batch.start + batch.size * part // count,
            stop=batch.start + batch.size * (part + 1) // count,
        )
        for batch, count in zip(batches, parts, strict=True)
        for part in range(count)
    ]
