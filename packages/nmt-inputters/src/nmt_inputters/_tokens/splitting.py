"""Finding the tokens of many lines at once."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from .._arrays import Array, spread, starts_of

# Where a line is split: as `bytes.split()`, `str.split()` or `bytes.strip().split(b" ")`.
Whitespace: TypeAlias = Literal["ascii", "unicode", "space"]
WHITESPACE_RULES = get_args(Whitespace)

# Where str.split splits and bytes.split does not.
UNICODE_SPACES = (
    "\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009"
    "\u200a\u2028\u2029\u202f\u205f\u3000"
)
_SPACE, _LF = ord(" "), ord("\n")


class Tokens(NamedTuple):
    """The tokens of some lines, as spans of UTF-8 text. A separator follows each span."""

    text: bytes
    starts: Array
    sizes: Array
    lengths: Array  # tokens in each line
    is_verbatim: bool = False  # `text` is these very lines, not just a store of spellings
    # If they were picked from a table, such as a model's pieces: that, and their places in it.
    picked_from: "tuple[Tokens, Array] | None" = None

    def spell(self, numbers: Array) -> list[bytes]:
        spans = zip(self.starts[numbers].tolist(), self.sizes[numbers].tolist(), strict=True)
        return [self.text[start : start + size] for start, size in spans]

    def select(self, numbers: Array, lengths: Array) -> "Tokens":
        """The tokens with these numbers, in lines of these lengths."""
        starts, sizes = self.starts.take(numbers), self.sizes.take(numbers)
        return Tokens(self.text, starts, sizes, lengths, picked_from=(self, numbers))

    def take_lines(self, rows: Array) -> "Tokens":
        lengths = self.lengths[rows]
        return self.select(spread(starts_of(self.lengths)[rows], lengths), lengths)

    def without_lines(self, is_emptied: Array) -> "Tokens":
        """The same number of lines, of which the marked ones are now empty."""
        if not is_emptied.any():
            return self
        kept = np.flatnonzero(np.repeat(~is_emptied, self.lengths))
        return self.select(kept, np.where(is_emptied, 0, self.lengths))

    def as_text(self) -> bytes:
        """The lines, each ending in LF: as they were read, or else joined by single spaces."""
        if self.is_verbatim:
            return self.text
        octets = np.frombuffer(self.text, np.uint8)[spread(self.starts, self.sizes + 1)]
        ends = np.append(0, np.cumsum(self.sizes + 1))
        line_ends = ends[np.cumsum(self.lengths)]
        octets[ends[1:] - 1] = _SPACE
        octets[line_ends[self.lengths > 0] - 1] = _LF
        return np.insert(octets, line_ends[self.lengths == 0], _LF).tobytes()

    @staticmethod
    def joined(parts: Sequence["Tokens"]) -> "Tokens":
        texts, starts, sizes, lengths, *_ = zip(*parts, strict=True)
        offsets = starts_of(np.array(list(map(len, texts))))
        shifted = np.concatenate(list(map(np.add, starts, offsets)))
        return Tokens(b"".join(texts), shifted, np.concatenate(sizes), np.concatenate(lengths))


def split_tokens(text: bytes, whitespace: Whitespace = "ascii") -> Tokens:
    """Split lines that each end in LF. For "unicode", `with_ascii_spaces` must come first."""
    if whitespace == "space":
        text = b"\n".join(map(bytes.strip, text.split(b"\n")))
    octets = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(octets <= _SPACE)
    separators = octets.take(ends)
    if whitespace == "space":
        is_text = (separators != _SPACE) & (separators != _LF)
    else:
        is_text = (separators != _SPACE) & (separators - np.uint8(ord("\t")) > 4)
    if is_text.any():
        ends, separators = ends[~is_text], separators[~is_text]
    starts = np.empty_like(ends)
    starts[:1] = 0
    np.add(ends[:-1], 1, out=starts[1:])
    sizes = ends - starts
    totals = np.flatnonzero(separators == _LF) + 1
    if not sizes.all():
        is_token = sizes != 0
        if whitespace == "space":  # between two spaces lies an empty token
            is_token |= separators == _SPACE
        totals -= np.searchsorted(np.flatnonzero(~is_token), totals)
        starts, sizes = starts[is_token], sizes[is_token]
    return Tokens(text, starts, sizes, np.diff(totals, prepend=0), is_verbatim=True)


def as_tokens(words: Sequence[str]) -> Tokens:
    """The words as one line, whatever they hold."""
    encoded = [word.encode(errors="surrogatepass") for word in words]
    sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return Tokens(b" ".join([*encoded, b""]), starts_of(sizes + 1), sizes, np.array([len(words)]))


def with_ascii_spaces(text: bytes, whitespace: Whitespace) -> bytes:
    """Under the rule "unicode", turn the other kinds of whitespace into spaces."""
    if whitespace != "unicode":
        return text
    decoded = text.decode()
    for space in UNICODE_SPACES:
        decoded = decoded.replace(space, " ")
    return decoded.encode()


def split_words(line: bytes, whitespace: Whitespace = "ascii") -> list[str]:
    if whitespace == "space":
        return line.decode().split(" ") if line else []
    return b" ".join(words).decode().split(" ") if (words := line.split()) else []
