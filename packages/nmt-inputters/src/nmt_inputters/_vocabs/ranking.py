"""From counts to a vocabulary, in OpenNMT-py's order."""

import itertools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .vocab import Specials, Vocab

_FILLER = "averyunlikelytoken"


class Limits(NamedTuple):
    size: int | None = None
    min_count: int = 1
    specials: tuple[str, ...] = ()


def make_vocab(
    counts: Mapping[str, int],
    spellings: Specials,
    first: Iterable[str | None],
    limits: Limits,
    size_multiple: int,
) -> Vocab:
    """The `first` specials, the extra ones, the tokens that pass the limits, then fillers."""
    least = max(1, limits.min_count)
    kept = {token: count for token, count in counts.items() if count >= least}
    for special in filter(None, (*spellings, *limits.specials)):
        kept.pop(special, None)
    ranked = rank_by_count(kept)
    tokens = [*dict.fromkeys([*filter(None, first), *limits.specials]), *ranked[: limits.size]]
    if lacking := -len(tokens) % size_multiple:
        taken = set(tokens)
        fillers = (f"{_FILLER}{number}" for number in itertools.count())
        tokens += itertools.islice((filler for filler in fillers if filler not in taken), lacking)
    return Vocab(tokens, **spellings._asdict())


def rank_by_count(counts: Mapping[str, int]) -> list[str]:
    """By falling count, with ties by code point."""
    return sorted(sorted(counts), key=counts.__getitem__, reverse=True)
