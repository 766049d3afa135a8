"""What the rest of the package needs from a corpus, whether it is text or prepared."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from .._arrays import Array, keep_heap
from .._errors import OptionError
from .._options import one_of, positive_number
from .._reading.line_index import CorpusSummary
from .._tokens.splitting import WHITESPACE_RULES, Whitespace
from .._transforms.example import Transform, checked_transforms
from .text_block import TextBlock


class Source(Protocol):
    """A corpus, opened for one job."""

    name: str
    columns: tuple[str, ...]

    def blocks(self) -> Iterator[TextBlock]:
        """All lines, in one pass."""

    def summarize(self, shortest_run: int) -> CorpusSummary:
        """Measure and check the files. Needed once before `reader`."""

    def reader(self) -> Callable[[Array], Iterator[TextBlock]]:
        """A function that reads the given lines."""


class AnyCorpus(ABC):
    def __init__(self, weight: float, transforms: Iterable[Transform]) -> None:
        self.weight = positive_number("weight", weight)
        self.transforms = checked_transforms(transforms)

    @abstractmethod
    def _open(self, whitespace: Whitespace, source_only: bool) -> Source: ...


def open_corpora(
    corpora: AnyCorpus | Iterable[AnyCorpus], whitespace: Whitespace, source_only: bool = False
) -> list[tuple[AnyCorpus, Source]]:
    one_of("whitespace", whitespace, WHITESPACE_RULES)
    listed = list(corpora) if isinstance(corpora, Iterable) else [corpora]
    if not listed or not all(isinstance(corpus, AnyCorpus) for corpus in listed):
        raise OptionError(
            "expected a corpus, such as Corpus(src='train.en', tgt='train.de'), or a list of "
            f"corpora, not {corpora!r:.60}"
        )
    opened = [(corpus, corpus._open(whitespace, source_only)) for corpus in listed]
    keep_heap()
    first = opened[0][1]
    for _, source in opened:
        if set(source.columns) != set(first.columns):
            raise OptionError(
                f"corpora that are used together need the same parts, but {first.name} has "
                f"{', '.join(first.columns)} and {source.name} has {', '.join(source.columns)}"
            )
    return opened


def open_corpus(corpus: AnyCorpus, whitespace: Whitespace) -> Source:
    return open_corpora([corpus], whitespace)[0][1]
