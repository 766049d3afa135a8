"""CSV and TSV files with a header row."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..._errors import InputError
from ..._messages import option
from ..text_file import TextFile, lines_of
from .names import NameFinder, match_columns

_DELIMITERS = ",;\t|"
_MAX_HEADER_LINES = 100
_QUOTING_SAMPLE_LINES = 10_000
_TSV_CELL = re.compile(r'"((?:[^"]|"")*+)"(?=[\t\n])|([^\t\n]+)')


class _Header(NamedTuple):
    cells: list[str]
    delimiter: str
    line: int  # one-based: the line on which it ends


def read_delimited(
    file: TextFile, names: Sequence[str], delimiter: str, quoted: bool | None
) -> Iterator[list[str]]:
    """The named cells of each row. `delimiter` is the one that the suffix suggests."""
    pieces = file.pieces(allow_cr_endings=True)
    lines: Iterator[str] = (
        line.rstrip("\r").replace("\r", " ") + "\n" for line in lines_of(pieces)
    )
    head = list(itertools.islice(lines, _MAX_HEADER_LINES))
    header = _find_header(head, names, delimiter)
    finder = NameFinder(file.name, names, "column")
    places = finder.find(tuple(header.cells), header.line)
    is_tsv = header.delimiter == "\t"
    finder.require_all(f". For a file with no header row, use {option('tsv')}" if is_tsv else "")
    if quoted is None and (not is_tsv or head[header.line - 1].startswith('"')):
        quoted = True

    width = len(header.cells)
    lines = itertools.chain(head[header.line :], lines)
    for line, cells in _rows(lines, header, quoted, file.name):
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                cause = (
                    f"the row has {len(cells)} cells and the header has {width}; a cell that "
                    f"holds {header.delimiter!r} needs quotes around it"
                )
                raise InputError.at(file.name, line, cause)
            cells += [""] * (width - len(cells))
        # Files that were joined with `cat` repeat their header.
        is_header = width > 1 and cells[1:] == header.cells[1:]
        if "".join(cells).strip() and not (
            is_header and cells[0].lstrip("\ufeff") == header.cells[0]
        ):
            yield [cells[place] for place in places]


def _find_header(head: list[str], names: Sequence[str], usual_delimiter: str) -> _Header:
    """The first row with the most of the names in it, under whichever delimiter shows them."""
    best, best_score = _Header([], usual_delimiter, 1), (0, 0, 0, 0)
    for delimiter in dict.fromkeys(usual_delimiter + _DELIMITERS):
        reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
        filled_above = 0
        with suppress(csv.Error):
            for cells in reader:
                filled = sum(bool(cell.strip()) for cell in cells)
                found = sum(bool(match_columns(name, cells)) for name in names)
                # A title is narrower than the header. So "en,de,Hi,Hallo" under a row as wide
                # as itself is data, although it holds the names.
                if filled > filled_above or found == filled == len(names):
                    score = found, min(filled, 2), -reader.line_num, filled
                    if score > best_score:
                        best, best_score = _Header(cells, delimiter, reader.line_num), score
                if found == len(names):
                    break
                filled_above = filled
    return best


def _rows(
    lines: Iterator[str], header: _Header, quoted: bool | None, name: str
) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number and its cells."""
    start = header.line
    if quoted is None:
        # Until the first quote, both readings of a TSV file give the same cells.
        for line in lines:
            if '"' in line:
                sample = [line, *itertools.islice(lines, _QUOTING_SAMPLE_LINES)]
                quoted = _uses_quoting("".join(sample), name, start + 1)
                lines = itertools.chain(sample, lines)
                break
            start += 1
            yield start, line[:-1].split("\t")
    reader = csv.reader(
        lines,
        delimiter=header.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=header.delimiter != "\t",
        strict=True,
    )
    number = start + 1
    try:
        for cells in reader:
            yield number, cells
            number = start + reader.line_num + 1
    except csv.Error as error:
        hint = f"; if quotes are text here, give {option('quoted', False)}" if quoted else ""
        raise InputError.at(name, number, f"the row cannot be read ({error}){hint}") from error


def _uses_quoting(sample: str, name: str, line: int) -> bool:
    """Whether a TSV file quotes cells, as spreadsheets do. In published corpora quotes are text."""
    cells = _TSV_CELL.findall(sample)
    wrapped = [inner for inner, _ in cells if inner]
    bare = [text for _, text in cells if text.strip()]
    has_escapes = any('"' in cell or ("\n" in cell and "\t" not in cell) for cell in wrapped)
    if has_escapes and any(text.startswith('"') for text in bare):
        problem = "some cells from here on are quoted as spreadsheets do it, and some are not"
        raise _ambiguous_quotes(name, line, problem)
    if has_escapes:
        return True
    # A writer that quotes leaves no quote bare, and wraps all cells or only those that need it.
    wraps_needlessly = bare and not all(re.search("[,;\t\n]", cell) for cell in wrapped)
    if wraps_needlessly or any('"' in text for text in bare):
        return False
    if any("\n" in cell for cell in wrapped):
        problem = "quotes from here on enclose either one cell or a quotation over several rows"
        raise _ambiguous_quotes(name, line, problem)
    return True


def _ambiguous_quotes(name: str, line: int, problem: str) -> InputError:
    choice = f"{option('quoted', True)} or {option('quoted', False)}"
    return InputError.at(name, line, f"{problem}; give {choice}")
