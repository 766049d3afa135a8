"""Some thousands of a corpus's lines, as text."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .._arrays import Array
from .._errors import InputError
from .._tokens.splitting import Whitespace


class TextBlock(NamedTuple):
    lines: Array  # zero-based line numbers
    columns: dict[str, bytes]
    origins: Mapping[str, str]  # the file that each column came from
    filtered: Array  # whether a transform dropped each line
    whitespace: Whitespace
    unit: str = "line"  # what `lines` counts, for messages

    def error(self, columns: Iterable[str], row: int, cause: str) -> InputError:
        files = [self.origins[column] for column in columns]
        return InputError.at(files, int(self.lines[row]) + 1, cause, self.unit)
