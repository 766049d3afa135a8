"""Counting the tokens of corpora."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._tokens.splitting import Tokens
from .._tokens.table import TokenTable
from .._transforms.example import Transform
from .._vocabs.ranking import Counts
from .source import AnyCorpus, Source
from .transforming import read_once


def count_tokens(
    opened: Sequence[tuple[AnyCorpus, Source]],
    names: Mapping[str, str],
    transforms: Sequence[Transform],
    progress: Callable[[int], object] | None,
) -> dict[str, Counts]:
    """Count each column under its name in `names`, in the lines that a loader could use."""
    counters: defaultdict[str, _TokenCounter] = defaultdict(_TokenCounter)
    counted = False
    for corpus, source in opened:
        for pairs in read_once(corpus, source, transforms):
            counted |= bool(pairs.usable.any())
            for column, name in names.items():
                counters[name].add(pairs.tokens[column], pairs.usable)
            if progress:
                progress(len(pairs.usable))
    if not counted:
        cause = (
            "there is nothing to count: no line has text on every side and passes the transforms"
        )
        raise InputError.at([source.name for _, source in opened], None, cause)
    return {name: counter.counts() for name, counter in counters.items()}


class _TokenCounter:
    def __init__(self) -> None:
        self._table = TokenTable()
        self._counts: Array = np.zeros(0, np.int64)

    def add(self, tokens: Tokens, usable: Array) -> None:
        numbers = self._table.add(tokens)
        if len(self._table) > len(self._counts):
            self._counts = np.pad(self._counts, (0, len(self._table)))
        if not usable.all():
            numbers = numbers[np.repeat(usable, tokens.lengths)]
        np.add.at(self._counts, numbers, 1)

    def counts(self) -> Counts:
        tokens, numbers = self._table.spellings()
        return Counts(tokens, self._counts[numbers])
