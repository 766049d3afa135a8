"""A loader's corpora, vocabularies and settings, from which any window can be read."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cached_property
from random import Random

from .._arrays import Array
from .._corpora.encoding import EncodedRows, encode
from .._corpora.prepared import PreparedSource
from .._corpora.source import AnyCorpus, Source
from .._corpora.transforming import check_and_transform
from .._errors import InputError
from .._reading.line_index import CorpusSummary
from .._tokens.columns import SIDES
from .._transforms.example import Transform, fingerprint
from .._vocabs.vocab import digest_of
from .._vocabs.vocabs import Vocabs
from .fields import plan_fields
from .randomness import transform_rng
from .schedule import Schedule, shortest_run
from .settings import Settings
from .state import Fingerprint
from .window import Window


class WindowSource:
    def __init__(
        self,
        opened: Sequence[tuple[AnyCorpus, Source]],
        vocabs: Vocabs,
        transforms: tuple[Transform, ...],
        settings: Settings,
    ) -> None:
        self.settings, self._vocabs = settings, vocabs
        self._sources = [source for _, source in opened]
        self._weights = [corpus.weight for corpus, _ in opened]
        self._transforms = [corpus.transforms + transforms for corpus, _ in opened]
        self.names = [source.name for source in self._sources]
        columns = self._sources[0].columns
        self._fields = plan_fields(columns, vocabs, settings)
        self._keep_unknown = [side for side in SIDES if settings.copy_attention and side in columns]
        for source in self._sources:
            if isinstance(source, PreparedSource):
                source.require_vocabs(vocabs)

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule(self._summaries, self._weights, self.settings)

    @cached_property
    def identity(self) -> Fingerprint:
        vocabs = [
            (name, digest_of(field.vocab), bool(field.prefix))
            for name, field in sorted(self._fields.items())
        ]
        corpora = [
            {
                "data": _digest([summary.digest, sorted(source.columns)]),
                "weight": weight,
                "transforms": _digest(list(map(fingerprint, transforms))),
            }
            for source, summary, weight, transforms in zip(
                self._sources, self._summaries, self._weights, self._transforms, strict=True
            )
        ]
        settings = dataclasses.asdict(self.settings) | {"whitespace": self._vocabs.whitespace}
        return Fingerprint(settings, _digest(vocabs), corpora)

    def window_reader(self, is_shared: bool = False) -> Callable[[int, int], Window]:
        """A function of an epoch and a window's number. Each pass needs one of its own.

        `is_shared` says that other ranks or workers collate most of each window. A prepared
        corpus's ids then stay in mapped files. A lone process copies them, to keep no pages mapped.
        """
        schedule = self.schedule
        readers = [self._row_reader(corpus, is_shared) for corpus in range(len(self._sources))]

        def read(epoch: int, number: int) -> Window:
            draws = dict(schedule.draws(epoch, number))
            parts: list[EncodedRows] = []
            for corpus, draw in draws.items():
                rng = transform_rng(self.settings.seed, epoch, number, corpus)
                parts += readers[corpus](draw.lines, rng)
            return Window(epoch, number, draws, parts, self._fields, self.settings)

        return read

    @cached_property
    def _summaries(self) -> list[CorpusSummary]:
        summaries = [source.summarize(shortest_run(self.settings)) for source in self._sources]
        for name, summary in zip(self.names, summaries, strict=True):
            if not summary.line_count and len(summaries) > 1:
                raise InputError.at(name, None, "an empty corpus cannot be mixed with others")
        return summaries

    def _row_reader(
        self, corpus: int, is_shared: bool
    ) -> Callable[[Array, Random], list[EncodedRows]]:
        source, transforms = self._sources[corpus], self._transforms[corpus]
        if isinstance(source, PreparedSource) and not transforms:
            maps: dict[str, Array] | None = {} if is_shared else None
            return lambda lines, rng: [source.read_rows(lines, self._keep_unknown, maps)]
        read, training = source.reader(), not self.settings.source_only
        return lambda lines, rng: [
            encode(
                check_and_transform(block, transforms, rng, training),
                self._vocabs,
                self._keep_unknown,
            )
            for block in read(lines)
        ]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
