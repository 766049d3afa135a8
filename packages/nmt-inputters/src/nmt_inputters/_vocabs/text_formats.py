"""Vocabularies as text: one token a line, with a count, a score or neither."""

import itertools
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from .._errors import InputError
from .text_checks import check_plain_tokens, refuse_ids, refuse_quoted

_NUMBERED = re.compile(
    r"(?P<token>[^\t]*?)(?<! )(?P<gap>[ \t]++)"
    r"(?P<number>-?[0-9]{1,18}(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)"
    r"(?: #fairseq:overwrite)?"
)


class _Entry(NamedTuple):
    token: str
    number: str
    has_tab: bool


class TokenList(NamedTuple):
    tokens: list[str]
    counts: list[int] | None
    format: Literal["opennmt", "fairseq", "sentencepiece"]  # whose layout the lines have

    def as_counts(self, min_count: int) -> dict[str, int]:
        """Without counts of its own, falling ones that all pass `min_count`, as OpenNMT-py's."""
        counts = self.counts or range(len(self.tokens) + min_count, min_count, -1)
        return dict(zip(self.tokens, counts, strict=True))


def read_token_list(text: Iterable[str], name: str, is_format_known: bool = False) -> TokenList:
    # Only space and tab separate: a token may hold a no-break space or a CR.
    stripped = (line.rstrip(" \t\r") for line in text)
    lines = {number: line for number, line in enumerate(stripped, 1) if line}
    if not lines:
        raise InputError.at(name, None, "the vocabulary file is empty")
    entries = {number: entry for number, line in lines.items() if (entry := _parse_entry(line))}
    if not entries:
        lines = {number: line.lstrip(" \t") for number, line in lines.items()}
        check_plain_tokens(lines, name)
        refuse_quoted(lines, name)
        return TokenList(list(lines.values()), None, "opennmt")
    if number := min(lines.keys() - entries.keys(), default=None):
        cause = f"{lines[number][:60]!r} is not a token and a number, as other lines are"
        raise InputError.at(name, number, cause)
    refuse_quoted({number: entry.token for number, entry in entries.items()}, name)
    listed = [entry for entry in entries.values() if entry.token]
    if not listed:
        raise InputError.at(name, min(lines), "the lines have numbers and no tokens")
    has_tab = any(entry.has_tab for entry in listed)
    if has_tab and all(float(entry.number) <= 0 for entry in listed):
        return TokenList(_pieces(entries, name), None, "sentencepiece")  # the numbers are scores
    # fairseq never looks at the counts, and people fill them with a BPE model's negative ranks.
    sign = "" if has_tab else "-"
    for number, entry in entries.items():
        if not entry.number.removeprefix(sign).isdigit():
            raise InputError.at(name, number, "a count must be a whole number of at least 0")
    tokens, counts = [entry.token for entry in listed], [int(entry.number) for entry in listed]
    if not is_format_known:
        refuse_ids(tokens, counts, name)
    if min(counts) < 0:
        return TokenList(tokens, None, "fairseq")
    return TokenList(tokens, counts, "opennmt" if has_tab else "fairseq")


def _parse_entry(line: str) -> _Entry | None:
    match = _NUMBERED.fullmatch(line)
    if not match or not (match["token"] or match["gap"].endswith("\t")):
        return None
    # A SentencePiece model can have a piece that is only whitespace, and it takes an id.
    token = match["token"].lstrip(" ") or match["gap"][:-1]
    return _Entry(token, match["number"], "\t" in match["gap"])


def _pieces(entries: dict[int, _Entry], name: str) -> list[str]:
    """A piece of line breaks is written as it is: blank lines, then a score alone."""
    pieces = []
    for previous, number in itertools.pairwise([0, *entries]):
        pieces.append(entries[number].token or "\n" * (number - previous - 1))
        if not pieces[-1]:
            raise InputError.at(name, number, "a score has no piece")
    return pieces
