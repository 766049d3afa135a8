"""Dealing one global order of batches to the ranks.

Each step depends only on the rows that are left, never on how earlier steps were dealt. So a
place in the order is all that a state needs, for any number of ranks.
"""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._errors import OptionError
from .state import Position
from .window import Window


class Span(NamedTuple):
    """The rows of one batch."""

    window: Window
    start: int
    stop: int
    entry: Position  # the window's, with its skipped lines counted

    @property
    def size(self) -> int:
        return self.stop - self.start


def deal(spans: Iterator[Span], world_size: int, may_idle: bool) -> Iterator[list[Span]]:
    """The batches of each step, one for each rank. Batches are split to fill an epoch's last."""
    lookahead = 1 if world_size == 1 else 8 * world_size + 32
    queue: list[Span] = []
    while queue := queue + list(itertools.islice(spans, lookahead - len(queue))):
        step = queue[:world_size]
        epoch = queue[0].window.epoch
        if len(queue) < lookahead or queue[-1].window.epoch != epoch:
            tail = [span for span in queue if span.window.epoch == epoch]
            if len(step) < world_size:
                tail = queue
            later = tail[world_size:]
            # An epoch with too few rows left for its last step borrows from the next.
            if _can_fill(tail, world_size) and not (
                later[world_size:] and _can_fill(later, world_size)
            ):
                step = _split(tail, -len(tail) % world_size)[:world_size]
        if len(step) < world_size and not may_idle:
            rows = sum(span.size for span in step)
            raise OptionError(
                f"the last {rows} examples cannot give each of {world_size} ranks a batch; use "
                "larger batches, fewer ranks, or epochs=None"
            )
        yield step
        last = step[-1]
        while queue and not (queue[0].window is last.window and queue[0].stop > last.start):
            del queue[0]
        if queue[0].stop == last.stop:
            del queue[0]
        else:
            queue[0] = queue[0]._replace(start=last.stop)


def _can_fill(spans: Sequence[Span], world_size: int) -> bool:
    return sum(span.size for span in spans) >= len(spans) + -len(spans) % world_size


def _split(spans: Sequence[Span], cuts: int) -> list[Span]:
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
