"""Dealing one global order of batches to the ranks.

Each step depends only on the rows that are left, never on how earlier steps were dealt. So a
place in the order is all that a state needs, for any number of ranks.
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
    spans: Iterator[PlannedBatch], world_size: int, may_idle: bool
) -> Iterator[list[PlannedBatch]]:
    """The batches of each step, one for each rank. Batches are split to fill an epoch's last."""
    lookahead = 1 if world_size == 1 else 8 * world_size + 32
    queue: list[PlannedBatch] = []
    while True:
        while len(queue) < lookahead and not _shows_next_epoch(queue, world_size):
            if (span := next(spans, None)) is None:
                break
            queue.append(span)
        if not queue:
            return
        end_in_view = len(queue) < lookahead or _shows_next_epoch(queue, world_size)
        step = _step_near_end(queue, world_size) if end_in_view else queue[:world_size]
        if len(step) < world_size and not may_idle:
            raise OptionError(
                f"too few examples are left ({sum(span.size for span in step)}) to give each of "
                f"{world_size} ranks a batch; use larger batches, fewer ranks, or epochs=None"
            )
        yield step
        _remove_rows(queue, sum(span.size for span in step))


def _shows_next_epoch(queue: Sequence[PlannedBatch], world_size: int) -> bool:
    return len(queue) >= world_size and queue[-1].window.epoch != queue[0].window.epoch


def _step_near_end(queue: list[PlannedBatch], world_size: int) -> list[PlannedBatch]:
    tail = [span for span in queue if span.window.epoch == queue[0].window.epoch]
    later = tail[world_size:]
    if len(later) >= world_size and _can_fill(later, world_size):
        return queue[:world_size]
    # An epoch with too few rows left for its last step borrows from the next.
    for spans in (tail, queue[:world_size]):
        if _can_fill(spans, world_size):
            return _split(spans, -len(spans) % world_size)[:world_size]
    return queue[:world_size]


def _remove_rows(queue: list[PlannedBatch], count: int) -> None:
    while count and count >= queue[0].size:
        count -= queue.pop(0).size
    if count:
        queue[0] = queue[0]._replace(start=queue[0].start + count)


def _can_fill(spans: Sequence[PlannedBatch], world_size: int) -> bool:
    return sum(span.size for span in spans) >= len(spans) + -len(spans) % world_size


def _split(spans: Sequence[PlannedBatch], cuts: int) -> list[PlannedBatch]:
    """Make that many more batches, always out of the largest."""
    parts = [1] * len(spans)
    largest = sorted((-float(span.size), place) for place, span in enumerate(spans))
    for _ in range(cuts):
        place = largest[0][1]
        parts[place] += 1
        heapq.heapreplace(largest, (-spans[place].size / parts[place], place))
    return [
        span._replace(
            start=span.start + span.size * part // count,
            stop=span.start + span.size * (part + 1) // count,
        )
        for span, count in zip(spans, parts, strict=True)
        for part in range(count)
    ]
