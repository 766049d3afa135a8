"""Running a search over many sentences, in batches of like length."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from translator._runtime.model_file import Results

# Attention takes memory by the square of a length, so long sentences go in smaller batches.
MAX_TOKENS_FOR_EACH_ROW = 128

Ids = Sequence[int]
Search = Callable[[NDArray[np.int64]], Results]


class Found(NamedTuple):
    """One sentence's rows of `Results`."""

    hypotheses: list[list[int]]
    scores: list[float]
    truncated: bool


def plan_batches(sources: Sequence[Ids], batch_size: int) -> list[list[int]]:
    """The sources' indices. The longest come first, so that threads end at like times."""
    order = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
    batches, start = [], 0
    while start < len(order):
        longest = max(len(sources[order[start]]), MAX_TOKENS_FOR_EACH_ROW)
        rows = max(1, batch_size * MAX_TOKENS_FOR_EACH_ROW // longest)
        batches.append(order[start : start + rows])
        start += rows
    return batches


def search_batch(sources: Sequence[Ids], pad_id: int, search: Search) -> list[Found]:
    src = np.full((len(sources), max(map(len, sources))), pad_id, np.int64)
    for row, ids in zip(src, sources, strict=True):
        row[: len(ids)] = ids
    return [Found(*row) for row in zip(*(part.tolist() for part in search(src)), strict=True)]


def search_all(
    sources: Sequence[Ids], batches: list[list[int]], pad_id: int, search: Search, workers: int = 1
) -> list[Found]:
    """Each source's results, in the order given. `workers` batches are searched at a time."""

    def run(batch: list[int]) -> list[Found]:
        return search_batch([sources[index] for index in batch], pad_id, search)

    found: dict[int, Found] = {}
    with ThreadPoolExecutor(workers) as pool:
        results = pool.map(run, batches) if workers > 1 else map(run, batches)
        for batch, of_batch in zip(batches, results, strict=True):
            found.update(zip(batch, of_batch, strict=True))
    return [found[index] for index in range(len(sources))]
