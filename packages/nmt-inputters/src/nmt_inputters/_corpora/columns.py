"""Columns: the parts of an example, each with one line of text for each line of the corpus.

They are named "src", "tgt", "align", and "src.NAME" or "tgt.NAME" for a feature.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .._arrays import Array
from .._errors import InputError

SIDES = ("src", "tgt")
ALIGN = "align"


class TextBlock(NamedTuple):
    lines: Array  # zero-based line numbers
    columns: dict[str, bytes]
    origins: Mapping[str, str]  # the file that each column came from
    filtered: Array  # whether a transform dropped each line
    unit: str = "line"  # what `lines` counts, for messages

    def error(self, columns: Iterable[str], row: int, cause: str) -> InputError:
        files = [self.origins[column] for column in columns]
        return InputError.at(files, int(self.lines[row]) + 1, cause, self.unit)


def feature_column(side: str, name: str) -> str:
    return f"{side}.{name}"


def side_of(column: str) -> str:
    return column.partition(".")[0]


def vocab_name(column: str) -> str:
    return column.partition(".")[2] or column


def features_of(side: str, columns: Iterable[str]) -> dict[str, str]:
    """Each feature's name and column."""
    return {vocab_name(column): column for column in columns if column.startswith(f"{side}.")}


def token_columns(columns: Iterable[str]) -> list[str]:
    return [column for column in columns if column != ALIGN]


def wanted_columns(columns: Iterable[str], source_only: bool) -> tuple[str, ...]:
    return tuple(column for column in columns if not source_only or side_of(column) == "src")
