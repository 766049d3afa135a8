"""A corpus in one file of records, opened for one job."""

import re
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from .._arrays import Array
from .._messages import log, option
from .._reading.blocks import Block
from .._reading.line_index import CorpusSummary
from .._reading.records.record_file import RecordFile
from .._reading.spool import Spool
from .._reading.text_file import real_suffix
from .._tokens.columns import wanted_columns
from .._tokens.splitting import Whitespace, with_ascii_spaces
from .text_block import TextBlock

_RECORDS_START = re.compile(rb'\s*(<\?xml\b|<!DOCTYPE tmx|<tmx\b|\{\s*"[^"\n]*"\s*:.*\}\s*\n)')
_RECORDS_SUFFIXES = (".tmx", ".jsonl", ".ndjson", ".csv")


class RecordSource:
    """Streams the file for a single pass. A loader, which shuffles, reads a temporary copy."""

    def __init__(
        self, file: RecordFile, names: Mapping[str, str], whitespace: Whitespace, source_only: bool
    ) -> None:
        self.name, self.columns = file.name, wanted_columns(names, source_only)
        self._file, self._whitespace = file, whitespace
        self._names = [names[column] for column in self.columns]

    def blocks(self) -> Iterator[TextBlock]:
        return map(self._split, self._read_all())

    def summarize(self, shortest_run: int) -> CorpusSummary:
        self._spool = Spool(self._read_all, self.name, len(self.columns), shortest_run)
        return self._spool.summary

    def reader(self) -> Callable[[Array], Iterator[TextBlock]]:
        read = self._spool.reader()
        return lambda lines: map(self._split, read(lines))

    def _read_all(self) -> Iterator[Block]:
        return self._file.blocks(self._names)

    def _split(self, block: Block) -> TextBlock:
        texts = (with_ascii_spaces(text, self._whitespace) for text in block.texts)
        columns = dict(zip(self.columns, texts, strict=True))
        origins = dict.fromkeys(columns, self.name)
        filtered = np.zeros(len(block.lines), bool)
        return TextBlock(block.lines, columns, origins, filtered, self._whitespace, "record")


def warn_of_records(text: bytes, name: str) -> None:
    """Warn if a file that is read as plain text begins, or is named, like a file of records."""
    if _RECORDS_START.match(text) or real_suffix(name) in _RECORDS_SUFFIXES:
        log.warning(
            "%s: this looks like TMX, JSON Lines or CSV, and its markup is read as words; "
            "open it with %s",
            name,
            option("Corpus.from_file"),
        )
