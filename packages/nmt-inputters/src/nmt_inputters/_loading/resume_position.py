"""Where a loader's next loop starts, and how far the current one has been consumed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._errors import StateError
from .state import Position

MAX_WORKERS = 1024

# The cells: the start's numbers, whether workers are reading, and whether each has yet to begin.
_START = slice(0, 4 + len(Position().skipped))
_IN_WORKERS = _START.stop
_WAITING = _IN_WORKERS + 1


class ResumePosition:
    """A loaded position starts one loop only, even if that loop runs in other processes."""

    def __init__(self) -> None:
        self._cells: Any = np.zeros(_WAITING + MAX_WORKERS, np.int64)
        self._consumed = Position()
        self._consumer = 0
        self._follows_workers = False
        # Set by a loop in this process that has run out, perhaps ahead of its consumer.
        self.end: Position | None = None

    @property
    def consumed(self) -> Position:
        if self._cells[_IN_WORKERS] and not self._follows_workers:
            raise StateError(
                "this loader is read in DataLoader workers and cannot see which batches were "
                "consumed; use batch.state_dict(), or loop over a DeviceIterator"
            )
        return self._consumed

    @property
    def next_start(self) -> Position:
        return self._start_for(0)

    def share(self, into_shared_memory: Callable[[Any], Any]) -> None:
        self._cells = into_shared_memory(self._cells)

    def load(self, position: Position) -> None:
        cells = np.asarray(self._cells)
        cells[_START] = [*position[:-1], *position.skipped]
        cells[_IN_WORKERS], cells[_WAITING:] = False, True
        self.consume_from(position)

    def begin(self, worker: int | None = None, workers: int = 1) -> Position:
        """The start of a new loop. Each worker writes only its own cell, so none can race."""
        start, cells = self._start_for(worker or 0), np.asarray(self._cells)
        cells[_WAITING + (worker or 0)] = cells[_WAITING + workers :] = False
        cells[_IN_WORKERS] = worker is not None
        return start

    def consume_from(
        self, position: Position, follows_workers: bool = False
    ) -> Callable[[Position], None]:
        """A function that records what is consumed, until a later call replaces it."""
        self._consumed, self._follows_workers = position, follows_workers
        self.end = None
        self._consumer = consumer = self._consumer + 1

        def record(consumed: Position) -> None:
            if self._consumer == consumer:
                self._consumed = consumed

        return record

    def _start_for(self, worker: int) -> Position:
        if not self._cells[_WAITING + worker]:
            return Position()
        epoch, window, row, checksum, *skipped = self._cells[_START].tolist()
        return Position(epoch, window, row, checksum, tuple(skipped))
