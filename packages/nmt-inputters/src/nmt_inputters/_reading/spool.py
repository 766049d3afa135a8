"""Random access to text that can only be read in order, through a copy in temporary files."""

import mmap
import tempfile
import weakref
from collections.abc import Callable, Iterator
from typing import IO, Any

from .._arrays import Array, runs_of
from .._errors import InputError
from .blocks import Block
from .decoding import encoding_of
from .line_index import CorpusSummary, RunOffsets, run_length, scan_blocks


class Spool:
    """Has the summary and the lines that a `LineIndex` of the same text in plain files has.

    The files have no names, so even a killed process leaves nothing behind. A forked worker
    shares them, and one that gets this object by pickle makes a copy of its own.
    """

    def __init__(
        self, read_all: Callable[[], Iterator[Block]], name: str, width: int, shortest_run: int
    ) -> None:
        self._read_all, self._name = read_all, name
        self._width, self._shortest_run = width, shortest_run
        self._files: list[IO[bytes]] = []
        self.summary = self._fill()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_files": []}

    def reader(self) -> Callable[[Array], Iterator[Block]]:
        """A function that reads the given lines."""
        if not self._files and self._fill() != self.summary:
            self._files = []
            raise InputError.at(self._name, None, "changed after the loader began to read it")
        return lambda lines: map(self._read, self.summary.in_blocks(lines))

    def _fill(self) -> CorpusSummary:
        files: list[IO[bytes]] = []
        offsets = [RunOffsets(encoding_of(b""), self._shortest_run) for _ in range(self._width)]

        def copied() -> Iterator[Block]:
            for block in self._read_all():
                for file, text in zip(files, block.texts, strict=True):
                    file.write(text)
                    file.flush()
                yield block

        try:
            for _ in range(self._width):
                files.append(tempfile.TemporaryFile())  # noqa: SIM115
                weakref.finalize(self, files[-1].close)
            line_count, text_bytes, digest = scan_blocks(copied(), self._width, offsets)
        except OSError as error:
            cause = (
                f"its text cannot be copied to a temporary file ({error.strerror or error}); set "
                "TMPDIR to a folder with room, or prepare the corpus"
            )
            raise InputError.at(self._name, None, cause) from error
        self._files, self._offsets = files, offsets
        run = run_length(self._shortest_run, line_count)
        return CorpusSummary(line_count, text_bytes, digest, run)

    def _read(self, lines: Array) -> Block:
        texts = []
        for file, offsets in zip(self._files, self._offsets, strict=True):
            # A map has a position of its own. The file's is shared with forked workers.
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                texts.append(offsets.read(mapped, *runs_of(lines)))
        return Block(lines, texts)
