"""Lists that parse as a text vocabulary, and would give other tokens or ids than were meant."""

import re
from collections.abc import Mapping

from .._errors import InputError
from .._reading.text_file import CR_ENDINGS

_COMMA_SEPARATED = re.compile(r".+[,;|]-?[0-9]+([.,][0-9]+)?(e-?[0-9]+)?")
_QUOTED = re.compile(r'"(?:[^"]|"")++"')
_SPECIAL = re.compile(r"(<\S+>|\[\S+\]):?")
# Fewer lines than this can have any form by chance.
_MIN_LINES_TO_JUDGE = 3


def check_plain_tokens(lines: Mapping[int, str], name: str) -> None:
    if len(lines) == 1 and "\r" in "".join(lines.values()):
        raise InputError.at(name, 1, CR_ENDINGS)
    separated = [number for number, line in lines.items() if _COMMA_SEPARATED.fullmatch(line)]
    if len(separated) >= _MIN_LINES_TO_JUDGE and 2 * len(separated) > len(lines):
        cause = "the numbers follow a comma or semicolon, or a bar; separate them with a tab"
        raise InputError.at(name, separated[0], cause)
    for number, line in lines.items():
        if " " in line or "\t" in line:
            cause = f"{line[:60]!r} is neither one token nor a token and its count"
            raise InputError.at(name, number, cause)


def refuse_quoted(tokens: Mapping[int, str], name: str) -> None:
    """A spreadsheet saves the token `"` as four quotes, and leaves no quote unpaired."""
    quoted = {number: token for number, token in tokens.items() if '"' in token}
    if not all(map(_QUOTED.fullmatch, quoted.values())):
        return
    doubled = [number for number, token in quoted.items() if '"' in token[1:-1]]
    if doubled or len(quoted) == len(tokens) >= _MIN_LINES_TO_JUDGE:
        cause = "the tokens are quoted as spreadsheets do it; save the file without quoting"
        raise InputError.at(name, min(doubled or quoted), cause)


def refuse_ids(tokens: list[str], numbers: list[int], name: str) -> None:
    """As in the vocabularies of Marian, Kaldi and Lua OpenNMT, which begin with a special."""
    first = numbers[0]
    rising = first <= 1 and numbers == list(range(first, first + len(numbers)))
    if rising and len(numbers) >= _MIN_LINES_TO_JUDGE and _SPECIAL.fullmatch(tokens[0]):
        cause = "the numbers are ids and not counts; to keep them, list the tokens alone"
        raise InputError.at(name, None, cause)
