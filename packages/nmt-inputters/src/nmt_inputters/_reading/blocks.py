"""Reading several files side by side, a block of lines at a time."""

from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .text_file import LF, TextFile, cut_lines, line_ends

# Small enough that a block's arrays stay in the processor's cache.
BLOCK_BYTES = 1 << 18


class Block(NamedTuple):
    """The same lines of each file."""

    lines: Array  # zero-based line numbers
    texts: list[bytes]

    def cut(self, start: int, stop: int) -> "Block":
        if (start, stop) == (0, len(self.lines)):
            return self
        return Block(self.lines[start:stop], [cut_lines(text, start, stop) for text in self.texts])


def read_blocks(files: Sequence[TextFile], keep_blank_end: bool) -> Generator[Block, None, None]:
    """All lines in order, but for those at the end that are blank in every file."""
    buffers = [_Buffer(file) for file in files]
    blank: list[Block] = []
    start = 0
    while count := min(buffer.fill() for buffer in buffers):
        block = Block(np.arange(start, start + count), [buffer.take(count) for buffer in buffers])
        start += count
        blank_end = 0 if keep_blank_end else min(map(_blank_lines_at_end, block.texts))
        if blank_end < count:
            yield from blank
            blank.clear()
            yield block.cut(0, count - blank_end)
        if blank_end:
            blank.append(block.cut(count - blank_end, count))
    lengths = [start + buffer.count_rest() for buffer in buffers]
    if max(lengths) > start:
        longer, shorter = files[lengths.index(max(lengths))].name, files[lengths.index(start)].name
        cause = f"unequal lengths: {longer} has {max(lengths)} lines, and {shorter} has {start}"
        raise InputError.at([longer, shorter], start + 1, cause)


def _blank_lines_at_end(text: bytes) -> int:
    content = len(text.rstrip())
    return text.count(LF, content) - bool(content)


class _Buffer:
    def __init__(self, file: TextFile) -> None:
        self._pieces = file.pieces()
        self._text = b""
        self._ends = line_ends(b"")

    def fill(self) -> int:
        """Read about a block ahead, and give the number of lines held."""
        parts, size = [self._text], len(self._text)
        while size < BLOCK_BYTES // 2 and (piece := next(self._pieces, b"")):
            parts.append(piece)
            size += len(piece)
        if len(parts) > 1:
            self._text = b"".join(parts)
            self._ends = line_ends(self._text)
        return len(self._ends)

    def take(self, count: int) -> bytes:
        end = self._ends[count - 1]
        taken, self._text = self._text[:end], self._text[end:]
        self._ends = self._ends[count:] - end
        return taken

    def count_rest(self) -> int:
        """The number of lines left, up to the last that is not blank."""
        seen = total = 0
        while count := self.fill():
            seen += count
            if (blank_end := _blank_lines_at_end(self.take(count))) < count:
                total = seen - blank_end
        return total
