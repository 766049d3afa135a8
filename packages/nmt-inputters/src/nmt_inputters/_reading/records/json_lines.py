"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..._errors import InputError
from ..text_file import TextFile, lines_of
from .names import NameFinder

# A number keeps its spelling. NaN is how pandas writes a missing value.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda constant: None, strict=False
)


def read_json_lines(file: TextFile, names: Sequence[str]) -> Iterator[list[str]]:
    """The named values of each object. One that is null or absent is empty."""
    finder = NameFinder(file.name, names, "key")
    for number, line in enumerate(lines_of(file.pieces(allow_cr_endings=True)), 1):
        if not (line := line.lstrip("\ufeff").strip()):
            continue
        record = _flattened(_parse_object(line, file.name, number))
        values = [*record.values(), None]  # the last is for the position -1
        cells: list[Any] = [values[place] for place in finder.find(tuple(record), number)]
        for place, cell in enumerate(cells):
            if cell is None:
                cells[place] = ""
            elif type(cell) is not str:
                cause = f"the value of {names[place]!r} is not text: {json.dumps(cell):.60}"
                raise InputError.at(file.name, number, cause)
        yield cells
    finder.require_all()


def _parse_object(line: str, name: str, number: int) -> dict[str, Any]:
    try:
        record = _DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        problem = getattr(error, "msg", error)
    else:
        if isinstance(record, dict):
            return record
        problem = f"it is {line:.30}"
    cause = f"the line is not a whole JSON object ({problem}); JSON Lines has one on each line"
    raise InputError.at(name, number, cause)


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    """`{"translation": {"en": ...}}` becomes `{"translation.en": ...}`."""
    flat = {}
    for key, value in record.items():
        if type(value) is dict:
            for inner, text in value.items():
                flat[f"{key}.{inner}"] = text
        else:
            flat[key] = value
    return flat
