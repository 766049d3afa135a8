"""What one epoch of a corpus holds, for the `stats` command."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from .._tokens.columns import SIDES
from .batching import SKIP_REASONS
from .window import Window
from .window_source import WindowSource

_LINES_SHOWN = 5


def measure_epoch(windows: WindowSource, progress: Callable[[int], object]) -> dict[str, Any]:
    """Lengths and unknown words count every line; batches and padding only the lines kept."""
    sides: dict[str, _SideStats] = {}
    skipped = {reason: {"count": 0, "first_lines": []} for reason in SKIP_REASONS}
    totals: Counter[str] = Counter(lines=0, examples=0, batches=0)
    read = windows.window_reader()
    for number in range(windows.schedule.windows_per_epoch):
        window = read(0, number)
        line_count = len(window.arrays["src"].lengths)
        totals.update(lines=line_count, examples=len(window.order), batches=len(window.cuts) - 1)
        for side in SIDES:
            if side in window.arrays:
                sides.setdefault(side, _SideStats(side)).add(window)
        for reason, lines in window.skipped_lines.items():
            _add_skipped(skipped[reason], (lines + 1).tolist())
        progress(line_count)
    cells = sum(stats.cells for stats in sides.values())
    padding = sum(stats.padding for stats in sides.values())
    return {
        **totals,
        "padding": padding / max(1, cells),
        **{side: stats.summary() for side, stats in sides.items()},
        "skipped": skipped,
    }


def _add_skipped(entry: dict[str, Any], lines: list[int]) -> None:
    entry["count"] += len(lines)
    entry["first_lines"] = sorted(entry["first_lines"] + lines)[:_LINES_SHOWN]


class _SideStats:
    def __init__(self, side: str) -> None:
        self._side = side
        self._lengths: Counter[int] = Counter()
        self._unknown = self.cells = self.padding = 0

    def add(self, window: Window) -> None:
        ids, lengths = window.arrays[self._side], window.lengths[self._side][window.order]
        self._lengths.update(ids.lengths.tolist())
        self._unknown += int(np.count_nonzero(ids.values == window.fields[self._side].vocab.unk_id))
        cells = int(np.maximum.reduceat(lengths, window.cuts[:-1]) @ np.diff(window.cuts))
        self.cells += cells
        self.padding += cells - int(lengths.sum())

    def summary(self) -> dict[str, Any]:
        tokens = sum(length * count for length, count in self._lengths.items())
        return {
            "tokens": tokens,
            "unknown": self._unknown,
            "unknown_rate": self._unknown / max(1, tokens),
            "padding": self.padding / max(1, self.cells),
            "lengths": dict(sorted(self._lengths.items())),
        }
