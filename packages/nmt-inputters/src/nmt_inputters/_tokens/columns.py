"""Columns: the parts of an example, each with one line of text for each line of the corpus.

They are named "src", "tgt", "align", and "src.NAME" or "tgt.NAME" for a feature.
"""

from collections.abc import Iterable

SIDES = ("src", "tgt")
ALIGN = "align"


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
