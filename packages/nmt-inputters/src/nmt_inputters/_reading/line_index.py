"""One pass over a corpus's files, after which any of their lines can be read again."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from .._arrays import Array, runs_of
from .._errors import InputError
from .decoding import Encoding, compression_of, encoding_of
from .lockstep import BLOCK_BYTES, Block, read_blocks
from .text_file import TextFile, cut_lines, line_ends

# Runs grow longer in a corpus that would have more, which bounds the index and the shuffle.
MAX_RUNS = 1 << 20


class Survey(NamedTuple):
    """What the order of a corpus's lines depends on."""

    line_count: int
    text_bytes: int
    digest: str
    run: int | None  # lines that are shuffled as one; None if they can only be read in order

    @property
    def block_lines(self) -> int:
        return max(1, 2 * BLOCK_BYTES * self.line_count // max(1, self.text_bytes))

    def in_blocks(self, lines: Array) -> Iterator[Array]:
        step = self.block_lines
        return (lines[start : start + step] for start in range(0, len(lines), step))


def run_length(shortest: int, line_count: int) -> int:
    while line_count > shortest * MAX_RUNS:
        shortest *= 2
    return shortest


class LineIndex:
    def __init__(self, files: Sequence[TextFile], keep_blank_end: bool, shortest_run: int) -> None:
        self._files, self._keep_blank_end = files, keep_blank_end
        encodings = [_seekable_encoding(file) for file in files]
        seekable = None not in encodings
        self._offsets = [_Offsets(each, shortest_run) for each in encodings if each and seekable]
        self._stamps = [file.stamp() for file in files]
        line_count, text_bytes, digest = self._scan(self._offsets)
        run = run_length(shortest_run, line_count) if seekable else None
        self.survey = Survey(line_count, text_bytes, digest, run)

    def reader(self) -> Callable[[Array], Iterator[Block]]:
        """A function that reads the given lines. It may keep a place, so a pass needs its own."""
        read_runs = self._seek if self._offsets else _Cursor(self._blocks).read

        def read(lines: Array) -> Iterator[Block]:
            self._confirm_unchanged()
            return (Block(part, read_runs(*runs_of(part))) for part in self.survey.in_blocks(lines))

        return read

    def _blocks(self) -> Iterator[Block]:
        return read_blocks(self._files, self._keep_blank_end)

    def _scan(self, offsets: Sequence["_Offsets"]) -> tuple[int, int, str]:
        hashes = [hashlib.sha256() for _ in self._files]
        line_count = text_bytes = 0
        for block in self._blocks():
            line_count += len(block.lines)
            text_bytes += sum(map(len, block.texts))
            for number, text in enumerate(block.texts):
                hashes[number].update(text)
                if offsets:
                    offsets[number].add(text)
        for each in offsets:
            each.finish()
        digest = hashlib.sha256(b"".join(each.digest() for each in hashes)).hexdigest()
        return line_count, text_bytes, digest

    def _confirm_unchanged(self) -> None:
        stamps = [file.stamp() for file in self._files]
        changed = [
            (file.name, old and new and old[0] == new[0])
            for file, old, new in zip(self._files, self._stamps, stamps, strict=True)
            if old != new
        ]
        if not changed:
            return
        # A new time alone may be a backup's or a copy's doing.
        names, same_sizes = zip(*changed, strict=True)
        if not all(same_sizes) or self._scan([])[2] != self.survey.digest:
            raise InputError.at(names, None, "changed after the loader began to read it")
        self._stamps = stamps

    def _seek(self, starts: Array, stops: Array) -> list[bytes]:
        texts = []
        for file, offsets in zip(self._files, self._offsets, strict=True):
            with file.open() as stream:
                texts.append(offsets.read(stream, starts, stops))
        return texts


def _seekable_encoding(file: TextFile) -> Encoding | None:
    if (
        file.path
        and os.path.exists(file.path)
        and not os.path.isdir(file.path)
        and not file.stamp()
    ):
        cause = "a loader reads its files more than once, and this is a pipe; prepare() takes one"
        raise InputError.at(file.name, None, cause)
    with file.open() as stream:
        head = stream.read(16)
    return None if compression_of(head) else encoding_of(head)


class _Offsets:
    """Where each run of lines begins in one uncompressed file."""

    def __init__(self, encoding: Encoding, shortest_run: int) -> None:
        self._encoding, self._run = encoding, shortest_run
        self._line_count, self._end = 0, len(encoding.bom)
        self._parts = [np.array([self._end])]

    def add(self, text: bytes) -> None:
        if self._encoding.codec != "utf-8":
            text = text.decode().encode(self._encoding.codec)
        ends = line_ends(text, self._encoding.unit)
        self._parts.append(ends[(-self._line_count - 1) % self._run :: self._run] + self._end)
        self._line_count += len(ends)
        self._end += len(text)
        if (run := run_length(self._run, self._line_count)) > self._run:
            self._parts = [np.concatenate(self._parts)[:: run // self._run].copy()]
            self._run = run

    def finish(self) -> None:
        self._parts = [np.concatenate([*self._parts, [self._end]])]

    def read(self, stream: IO[bytes], starts: Array, stops: Array) -> bytes:
        [offsets] = self._parts
        begins, ends = offsets[starts // self._run], offsets[-(-stops // self._run)]
        texts = []
        for begin, size in zip(begins.tolist(), (ends - begins).tolist(), strict=True):
            stream.seek(begin)
            texts.append(stream.read(size))
        if self._encoding.codec != "utf-8":
            texts = [text.decode(self._encoding.codec).encode() for text in texts]
        for number in np.flatnonzero(starts % self._run | stops % self._run | (ends == self._end)):
            skipped = starts[number] % self._run
            count = stops[number] - starts[number]
            # The file's last line may lack its LF.
            texts[number] = cut_lines(texts[number] + b"\n", skipped, skipped + count)
        return b"".join(texts)


class _Cursor:
    """Reads forward through compressed files, and starts again to go back."""

    def __init__(self, open_blocks: Callable[[], Iterator[Block]]) -> None:
        self._open_blocks = open_blocks
        self._blocks = open_blocks()
        self._block = Block(np.array([-1]), [])

    def read(self, starts: Array, stops: Array) -> list[bytes]:
        parts = []
        for start, stop in zip(starts, stops, strict=True):
            if start < self._block.lines[0]:
                self._blocks = self._open_blocks()
                self._block = next(self._blocks)
            while start < stop:
                while start > self._block.lines[-1]:
                    self._block = next(self._blocks)
                first = self._block.lines[0]
                end = min(stop, self._block.lines[-1] + 1)
                parts.append(self._block.cut(start - first, end - first).texts)
                start = end
        return [b"".join(texts) for texts in zip(*parts, strict=True)]
