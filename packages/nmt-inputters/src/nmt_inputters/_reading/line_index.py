"""One pass over a corpus's files, after which any of their lines can be read again."""

import hashlib
import mmap
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from .._arrays import Array, runs_of
from .._errors import InputError
from .blocks import BLOCK_BYTES, Block
from .decoding import Encoding, compression_of, encoding_of
from .text_file import TextFile, cut_lines, line_ends

# A run is a stretch of lines that is shuffled as one. In a corpus that would have more runs than
# this, they are made longer, which bounds the memory of the index and of the shuffle.
MAX_RUNS = 1 << 20


class CorpusSummary(NamedTuple):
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


def scan_blocks(
    blocks: Iterable[Block], width: int, offsets: Sequence["RunOffsets"] = ()
) -> tuple[int, int, str]:
    """The line count, size and digest of `width` texts. It fills their `offsets` on the way."""
    hashes = [hashlib.sha256() for _ in range(width)]
    line_count = text_bytes = 0
    for block in blocks:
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


class LineIndex:
    """Random access to the lines of parallel files. `read_all` gives all of them in order."""

    def __init__(
        self, files: Sequence[TextFile], read_all: Callable[[], Iterator[Block]], shortest_run: int
    ) -> None:
        self._files, self._read_all = files, read_all
        encodings = [_seekable_encoding(file) for file in files]
        seekable = None not in encodings
        self._offsets = [RunOffsets(each, shortest_run) for each in encodings if each and seekable]
        self._stamps = [file.size_and_mtime() for file in files]
        line_count, text_bytes, digest = scan_blocks(read_all(), len(files), self._offsets)
        run = run_length(shortest_run, line_count) if seekable else None
        self.summary = CorpusSummary(line_count, text_bytes, digest, run)

    def reader(self) -> Callable[[Array], Iterator[Block]]:
        """A function that reads the given lines. It has state, so each loop needs its own."""
        read_runs = self._seek if self._offsets else _Cursor(self._read_all).read

        def read(lines: Array) -> Iterator[Block]:
            self._confirm_unchanged()
            return (
                Block(part, read_runs(*runs_of(part))) for part in self.summary.in_blocks(lines)
            )

        return read

    def _confirm_unchanged(self) -> None:
        stamps = [file.size_and_mtime() for file in self._files]
        changed = [
            (file.name, old and new and old[0] == new[0])
            for file, old, new in zip(self._files, self._stamps, stamps, strict=True)
            if old != new
        ]
        if not changed:
            return
        # A backup or a copy can change the time and leave the content as it was.
        names, same_sizes = zip(*changed, strict=True)
        if (
            not all(same_sizes)
            or scan_blocks(self._read_all(), len(stamps))[2] != self.summary.digest
        ):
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
        and not file.size_and_mtime()
    ):
        cause = "this is a pipe, and a loader reads its files more than once; prepare it first"
        raise InputError.at(file.name, None, cause)
    with file.open() as stream:
        head = stream.read(16)
    return None if compression_of(head) else encoding_of(head)


class RunOffsets:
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

    def read(self, stream: IO[bytes] | mmap.mmap, starts: Array, stops: Array) -> bytes:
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
