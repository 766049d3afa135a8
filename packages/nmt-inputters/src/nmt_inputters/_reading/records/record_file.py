"""Choosing a file's reader by its suffix, and turning its records into blocks of lines."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias, get_args

import numpy as np

from ..._errors import InputError, OptionError
from ..._messages import option
from ..._options import one_of
from ..blocks import BLOCK_BYTES, Block
from ..text_file import LINE_TOO_LONG, MAX_LINE_BYTES, PathLike, TextFile, line_ends, real_suffix
from .delimited import read_delimited
from .json_lines import read_json_lines
from .parquet import read_parquet
from .tmx import read_tmx

RecordFormat: TypeAlias = Literal["csv", "tsv", "jsonl", "parquet", "tmx"]
FORMATS = get_args(RecordFormat)
FORMAT_BY_SUFFIX = {f".{name}": name for name in FORMATS} | {".json": "jsonl", ".ndjson": "jsonl"}

_LINE_BREAK = re.compile("\r\n|[\r\n]")


class RecordFile:
    """A file of records, each of which gives one line of every side."""

    def __init__(
        self, path: PathLike, format: RecordFormat | None, encoding: str | None, quoted: bool | None
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise OptionError(f"Corpus.from_file takes the path of one file, not {path!r:.60}")
        self._file = TextFile(path, encoding=_checked_encoding(encoding or "utf-8"))
        self._encoding, self._quoted = encoding, quoted
        self.name = self._file.name
        self._format = format or FORMAT_BY_SUFFIX.get(real_suffix(self.name))
        if self._format is None:
            raise OptionError(
                f"{self.name}: the suffix is none of .{', .'.join(FORMATS)}; name the format, as "
                f"in {option('format', 'tsv')}. Save a workbook as CSV, and unpack an archive"
            )
        one_of("format", self._format, FORMATS)

    def blocks(self, names: Sequence[str]) -> Iterator[Block]:
        """The text of each named column, key or language, with a line for each record."""
        records: list[Sequence[str]] = []
        start = size = 0
        for record in self._records(names):
            records.append(record)
            size += len(record[0]) + len(record[-1]) + 2
            if size >= 2 * BLOCK_BYTES:
                yield self._as_block(records, start)
                records, start, size = [], start + len(records), 0
        if records:
            yield self._as_block(records, start)

    def _records(self, names: Sequence[str]) -> Iterator[Sequence[str]]:
        if self._format in ("csv", "tsv"):
            delimiter = "," if self._format == "csv" else "\t"
            return read_delimited(self._file, names, delimiter, self._quoted)
        if self._format == "tmx":
            return read_tmx(self._file, names, self._encoding)
        return (read_json_lines if self._format == "jsonl" else read_parquet)(self._file, names)

    def _as_block(self, records: list[Sequence[str]], start: int) -> Block:
        texts = [self._as_lines(cells, start) for cells in zip(*records, strict=True)]
        return Block(np.arange(start, start + len(records)), texts)

    def _as_lines(self, cells: Sequence[str], start: int) -> bytes:
        text = "\n".join(cells) + "\n"
        if "\r" in text or text.count("\n") != len(cells):
            text = "".join(_LINE_BREAK.sub(" ", cell) + "\n" for cell in cells)
        try:
            encoded = text.encode()
        except UnicodeEncodeError as error:
            number = start + text.count("\n", 0, error.start) + 1
            cause = f"{text[error.start]!a} is half of a surrogate pair, not a character"
            raise InputError.at(self.name, number, cause, "record") from error
        if len(encoded) > MAX_LINE_BYTES:
            sizes = np.diff(line_ends(encoded), prepend=0) - 1
            for row in np.flatnonzero(sizes > MAX_LINE_BYTES)[:1]:
                raise InputError.at(self.name, start + int(row) + 1, LINE_TOO_LONG, "record")
        return encoded


def _checked_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, TypeError):
        raise OptionError(
            f"{option('encoding')} must name a text encoding, such as 'cp1252', not {encoding!r}"
        ) from None
    return codecs.lookup(encoding).name
