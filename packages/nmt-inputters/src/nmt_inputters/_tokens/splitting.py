"""Finding the tokens of many lines at once."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from .._arrays import Array, starts_of

Whitespace: TypeAlias = Literal["ascii", "unicode"]
WHITESPACE_RULES = ("ascii", "unicode")

# Where str.split splits and bytes.split does not.
UNICODE_SPACES = (
    "\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009"
    "\u200a\u2028\u2029\u202f\u205f\u3000"
)
_SPACE, _LF = ord(" "), ord("\n")


class Tokens(NamedTuple):
    """Tokens as spans of UTF-8 text."""

    text: bytes
    starts: Array
    sizes: Array
    lengths: Array  # tokens in each line

    def spell(self, numbers: Array) -> list[bytes]:
        spans = zip(self.starts[numbers].tolist(), self.sizes[numbers].tolist(), strict=True)
        return [self.text[start : start + size] for start, size in spans]


def split_tokens(text: bytes) -> Tokens:
    """Split lines that each end in LF at ASCII whitespace."""
    octets = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(octets <= _SPACE)
    separators = octets.take(ends)
    is_control = (separators != _SPACE) & (separators - np.uint8(ord("\t")) > 4)
    if is_control.any():
        ends, separators = ends[~is_control], separators[~is_control]
    starts = np.empty_like(ends)
    starts[:1] = 0
    np.add(ends[:-1], 1, out=starts[1:])
    sizes = ends - starts
    totals = np.flatnonzero(separators == _LF) + 1
    if not sizes.all():
        is_token = sizes != 0
        totals -= np.searchsorted(np.flatnonzero(~is_token), totals)
        starts, sizes = starts[is_token], sizes[is_token]
    return Tokens(text, starts, sizes, np.diff(totals, prepend=0))


def as_tokens(words: Sequence[str]) -> Tokens:
    """The words as one line, whatever they hold."""
    encoded = [word.encode(errors="surrogatepass") for word in words]
    sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return Tokens(b"".join(encoded), starts_of(sizes), sizes, np.array([len(words)]))


def with_ascii_spaces(text: bytes, whitespace: Whitespace) -> bytes:
    """Rewrite the text so that splitting at ASCII whitespace follows the given rule."""
    if whitespace == "ascii":
        return text
    decoded = text.decode()
    for space in UNICODE_SPACES:
        decoded = decoded.replace(space, " ")
    return decoded.encode()


def split_words(line: bytes) -> list[str]:
    return b" ".join(words).decode().split(" ") if (words := line.split()) else []
