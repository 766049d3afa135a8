"""From counts to a vocabulary, in OpenNMT-py's order."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .vocab import Specials, Vocab

_FILLER = "averyunlikelytoken"


class Counts(NamedTuple):
    """Distinct tokens, and how often each was seen."""

    tokens: list[str]
    counts: Array

    @staticmethod
    def of(counts: Mapping[str, int]) -> "Counts":
        return Counts(list(counts), np.fromiter(counts.values(), np.int64))


class Limits(NamedTuple):
    size: int | None = None
    min_count: int = 1
    specials: tuple[str, ...] = ()


def make_vocab(
    counts: Counts,
    spellings: Specials,
    first: Iterable[str | None],
    limits: Limits,
    size_multiple: int,
) -> Vocab:
    """The `first` specials, the extra ones, the tokens that pass the limits, then fillers."""
    special = {*spellings, *limits.specials, ""}
    words = itertools.filterfalse(special.__contains__, _ranked(counts, max(1, limits.min_count)))
    tokens = list(dict.fromkeys([*filter(None, first), *limits.specials]))
    tokens += itertools.islice(words, limits.size)
    if lacking := -len(tokens) % size_multiple:
        taken = set(tokens)
        fillers = (f"{_FILLER}{number}" for number in itertools.count())
        tokens += itertools.islice((filler for filler in fillers if filler not in taken), lacking)
    return Vocab(tokens, **spellings._asdict())


def _ranked(counted: Counts, least: int) -> Iterator[str]:
    """By falling count, with ties by code point."""
    order = np.argsort(-counted.counts, kind="stable")
    order = order[counted.counts[order] >= least]
    tokens = np.array(counted.tokens, object)[order].tolist()
    edges = [0, *(np.flatnonzero(np.diff(counted.counts[order])) + 1).tolist(), len(order)]
    ties = (sorted(tokens[start:stop]) for start, stop in itertools.pairwise(edges))
    return itertools.chain.from_iterable(ties)
