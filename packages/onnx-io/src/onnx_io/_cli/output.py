"""Writing to the terminal. Results are plain text, so a name from a file is never markup."""

import contextlib
import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence

from .._errors import printable
from .._writing.staging import Progress

_MAX_COLUMN_WIDTH = 60
_MAX_VALUE_CHARACTERS = 100


def print_line(line: str = "") -> None:
    print(printable(line))


def print_text(text: str) -> None:
    """A value that may have lines and tabs of its own."""
    for line in text.removesuffix("\n").split("\n"):
        print("\t".join(map(printable, line.split("\t"))))


def print_json(value: object) -> None:
    print(json.dumps(_without_infinities(value), indent=2))


def _without_infinities(value: object) -> object:
    """JSON has no such numbers."""
    if isinstance(value, dict):
        return {key: _without_infinities(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_infinities(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def print_columns(rows: Iterable[Sequence[object]], *, right: Sequence[int] = ()) -> None:
    """Aligned columns that never wrap or cut a cell. Those in `right` are flush right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), _MAX_COLUMN_WIDTH) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell.rjust(width) if index in right else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(padded).rstrip())


def print_section(title: str, rows: list[Sequence[object]], *, right: Sequence[int] = ()) -> None:
    if rows:
        print(f"\n{title}")
        print_columns([("", *row) for row in rows], right=[index + 1 for index in right])


def abridged(text: str) -> str:
    if len(text) <= _MAX_VALUE_CHARACTERS:
        return text
    return f"{text[:_MAX_VALUE_CHARACTERS]}... ({len(text):,} characters)"


def count_text(count: int | None) -> str:
    return "?" if count is None else f"{count:,}"


def size_text(size: int | None) -> str:
    if size is None or size < 1024:
        return f"{count_text(size)} B"
    power = min((size.bit_length() - 1) // 10, 4)
    tenths = (size * 20 // 1024**power + 1) // 2  # in integers: dims can claim more than a float
    return f"{tenths // 10}.{tenths % 10} {' KMGT'[power]}iB"


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    columns = progress.BarColumn(), progress.DownloadColumn(True), progress.TimeRemainingColumn()
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda written, total: bar.update(task, completed=written, total=total)
