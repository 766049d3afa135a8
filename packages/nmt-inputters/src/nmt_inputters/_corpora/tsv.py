"""Tab-separated parallel files."""

import re

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import log, option
from .._reading.text_file import line_ends

_QUOTED = re.compile(rb'"((?:[^"]|"")*+)"')
_MIN_LINES_TO_JUDGE = 4
_COLUMN_NAME = re.compile(rb'"?(src|source|tgt|trg|target|en|english)([ _-]\w+)?"?', re.IGNORECASE)
_MAX_COLUMN_NAME_WORDS = 2


def warn_of_header(text: bytes, name: str) -> None:
    """Only a warning, since the first line could be a real pair."""
    cells = [cell.strip() for cell in text.partition(b"\n")[0].split(b"\t")]
    is_short = all(len(cell.split()) <= _MAX_COLUMN_NAME_WORDS for cell in cells)
    if is_short and any(map(_COLUMN_NAME.fullmatch, cells)):
        log.warning(
            "%s, line 1: this looks like a header row, and is read as a pair; for a file with a "
            "header, use %s",
            name,
            option("Corpus.from_file"),
        )


def split_cells(
    text: bytes, width: int, quoted: bool | None, name: str, lines: Array
) -> list[bytes]:
    """The text of each of the `width` columns."""
    tabs = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\t"))
    tabs_per_line = np.diff(np.searchsorted(tabs, line_ends(text)), prepend=0)
    if len(irregular := np.flatnonzero(tabs_per_line != width - 1)):
        rows = text.split(b"\n")
        for row in irregular:
            rows[row] = _with_width(rows[row], width, name, int(lines[row]) + 1)
        text = b"\n".join(rows)
    cells = text.replace(b"\t", b"\n").split(b"\n")[:-1]
    # One pair may be dialogue. A file that begins with several quoted lines was saved that way.
    opening = cells[: _MIN_LINES_TO_JUDGE * width] if lines[0] == 0 else []
    if quoted is None and sum(map(_is_quoted, opening)) == _MIN_LINES_TO_JUDGE * width:
        raise _ambiguous_quotes(name, 1)
    if quoted is not False and (b'"' if quoted else b'""') in text:
        for place, cell in enumerate(cells):
            if cell.startswith(b'"'):
                cells[place] = _unquoted(cell, quoted, name, int(lines[place // width]) + 1)
    return [b"\n".join(cells[column::width]) + b"\n" for column in range(width)]


def _with_width(row: bytes, width: int, name: str, line: int) -> bytes:
    """Blank lines and empty cells at the end of a line are harmless."""
    if not row.strip():
        return b"\t" * (width - 1)
    cells = row.split(b"\t")
    if len(cells) < width or b"".join(cells[width:]).strip():
        cause = f"expected {width} tab-separated columns, found {len(cells)}"
        if len(cells) > width:
            ignoring_rest = option("columns", ["src", "tgt", None])
            cause += f"; name each, as in {ignoring_rest}, which ignores the third"
        raise InputError.at(name, line, cause)
    return b"\t".join(cells[:width])


def _ambiguous_quotes(name: str, line: int) -> InputError:
    cause = (
        f"a cell is quoted as spreadsheets do it; give {option('quoted', True)} to undo that, or "
        f"{option('quoted', False)} to keep the quotes as text"
    )
    return InputError.at(name, line, cause)


def _is_quoted(cell: bytes) -> bool:
    return bool(_QUOTED.fullmatch(cell.rstrip()))


def _unquoted(cell: bytes, quoted: bool | None, name: str, line: int) -> bytes:
    match = _QUOTED.fullmatch(cell.rstrip())
    if quoted and not match:
        raise InputError.at(name, line, "a quoted cell does not end where its column does")
    if quoted and match:
        return match[1].replace(b'""', b'"')
    if match and b'""' in match[1]:
        raise _ambiguous_quotes(name, line)
    return cell
