"""Which lines of which corpus make up each window.

Each corpus is read as an endless sequence of passes over its lines, each pass in its own order.
Corpora are mixed in rounds: in one round, each gives as many lines as its weight. An epoch lasts
until the corpus that takes longest has made one pass. A window's lines are computed from the seed,
the epoch and the window's number, so finding one does not need those before it.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .._arrays import Array, spread
from .._errors import OptionError
from .._reading.line_index import CorpusSummary
from .randomness import Purpose, permutation
from .settings import DEFAULT_WINDOW, Settings

RUNS_PER_WINDOW = 512
# The default window holds fewer lines if its text would be larger than this.
_MAX_WINDOW_BYTES = 32 << 20
# Whole weights up to this sum take turns as in OpenNMT-py; others are interleaved more finely.
_MAX_TURN_LINES = 256
_MAX_WEIGHT_RATIO = 1e12


class CorpusLines(NamedTuple):
    """A corpus's share of a window."""

    lines: Array
    first: int  # the first line's place in the corpus's endless sequence
    weight: Fraction

    def rounds(self) -> Array:
        return np.arange(self.first, self.first + len(self.lines)) // float(self.weight)


def shortest_run(settings: Settings) -> int:
    return max(1, (settings.window or DEFAULT_WINDOW) // RUNS_PER_WINDOW)


class Schedule:
    def __init__(
        self, summaries: Sequence[CorpusSummary], weights: Sequence[float], settings: Settings
    ) -> None:
        self._summaries, self._settings = summaries, settings
        self._weights = _lines_per_round(summaries, weights, settings.temperature)
        self._epoch_rounds = max(
            s.line_count / w for s, w in zip(summaries, self._weights, strict=True)
        )
        round_lines = sum(self._weights)
        epoch_lines = self._epoch_rounds * round_lines
        # Windows of one size, since a small last one would be badly padded.
        count = max(1, math.ceil(epoch_lines / (settings.window or self._default_window())))
        multiple = settings.batch_size or 1
        window_lines = max(1, math.ceil(epoch_lines / count / multiple)) * multiple
        self._window_rounds = Fraction(window_lines) / round_lines
        self.windows_per_epoch = math.ceil(epoch_lines / window_lines)
        self._run_orders: dict[int, tuple[int, Array]] = {}

    def draws(self, epoch: int, window: int) -> Iterator[tuple[int, CorpusLines]]:
        """The number and share of each corpus that has one."""
        epoch_start = epoch * self._epoch_rounds
        start = epoch_start + window * self._window_rounds
        stop = min(start + self._window_rounds, epoch_start + self._epoch_rounds)
        for corpus, weight in enumerate(self._weights):
            first, last = math.ceil(start * weight), math.ceil(stop * weight)
            if first < last:
                lines = np.concatenate(list(self._lines(corpus, first, last)))
                yield corpus, CorpusLines(lines, first, weight)

    def _default_window(self) -> int:
        round_bytes = sum(
            weight * summary.text_bytes / max(1, summary.line_count)
            for summary, weight in zip(self._summaries, self._weights, strict=True)
        )
        window = DEFAULT_WINDOW
        while window > 1 and window * round_bytes > _MAX_WINDOW_BYTES * sum(self._weights):
            window //= 2
        return window

    def _lines(self, corpus: int, first: int, last: int) -> Iterator[Array]:
        """The lines at these places of the corpus's sequence, in file order within each pass."""
        count, _, _, run = self._summaries[corpus]
        for cycle in range(first // count, -(-last // count)):
            start, stop = max(0, first - cycle * count), min(count, last - cycle * count)
            if run is None or not self._settings.shuffle or stop - start == count:
                yield np.arange(start, stop)
                continue
            runs = self._run_order(corpus, cycle, -(-count // run))
            # The file's last run may be short. Places after it skip the lines that it lacks.
            lacking = -count % run
            gap = (int(runs.argmax()) + 1) * run - lacking
            start, stop = start + lacking * (start >= gap), stop + lacking * (stop > gap)
            places = np.arange(start // run, -(-stop // run))
            places = places[np.argsort(runs[places])]
            starts = runs[places] * run + np.maximum(start - places * run, 0)
            stops = runs[places] * run + np.minimum(stop - places * run, run)
            yield spread(starts, np.minimum(stops, count) - starts)

    def _run_order(self, corpus: int, cycle: int, run_count: int) -> Array:
        cached = self._run_orders.get(corpus)
        if cached is None or cached[0] != cycle:
            cached = cycle, permutation(run_count, self._settings.seed, Purpose.RUNS, corpus, cycle)
            self._run_orders[corpus] = cached
        return cached[1]


def _lines_per_round(
    summaries: Sequence[CorpusSummary], weights: Sequence[float], temperature: float | None
) -> list[Fraction]:
    if len(weights) == 1:
        return [Fraction(1)]
    if temperature is not None:
        largest = max(summary.line_count for summary in summaries)
        sizes = [(summary.line_count / largest) ** (1 / temperature) for summary in summaries]
        weights = [weight * size for weight, size in zip(weights, sizes, strict=True)]
    if min(weights) * _MAX_WEIGHT_RATIO < max(weights):
        raise OptionError(f"the corpora's shares {list(weights)} are too far apart to be mixed")
    if all(weight == int(weight) for weight in weights) and sum(weights) <= _MAX_TURN_LINES:
        return list(map(Fraction, weights))
    # Rounding hides the last bits of a power, which differ between machines.
    shares = [weight / max(weights) for weight in weights]
    return [Fraction(share).limit_denominator(1 << 24 - math.frexp(share)[1]) for share in shares]
