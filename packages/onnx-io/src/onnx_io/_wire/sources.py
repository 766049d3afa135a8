"""Sources of bytes, and spans: ranges of a source that are read only when they are needed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple, TypeAlias

Buffer: TypeAlias = bytes | memoryview

CHUNK_BYTES = 1 << 20


class Source(ABC):
    size: int

    @abstractmethod
    def read(self, offset: int, length: int) -> bytes:
        """A copy of a range that lies inside the source."""

    def peek(self, offset: int, length: int) -> bytes:
        """Like `read`, but without checking for changes: for many small reads after opening."""
        return self.read(offset, length)

    @abstractmethod
    def view(self, offset: int, length: int) -> Buffer:
        """A range, read-only and if possible not copied. It outlives the source."""

    def chunks(self, offset: int, length: int, chunk_bytes: int = CHUNK_BYTES) -> Iterator[Buffer]:
        """A range in pieces of `chunk_bytes`. Only the last can be shorter."""
        view = self.view(offset, length)
        return (view[start : start + chunk_bytes] for start in range(0, length, chunk_bytes))

    def copy_to(self, file: BinaryIO, offset: int, length: int) -> Iterator[int]:
        """Write a range to a regular file, and yield the size of each step."""
        for chunk in self.chunks(offset, length):
            yield file.write(chunk)


class Span(NamedTuple):
    source: Source
    offset: int
    length: int

    def read(self) -> bytes:
        return self.source.read(self.offset, self.length)

    def view(self) -> Buffer:
        return self.source.view(self.offset, self.length)

    def chunks(self, chunk_bytes: int = CHUNK_BYTES) -> Iterator[Buffer]:
        return self.source.chunks(self.offset, self.length, chunk_bytes)


class MemorySource(Source):
    """Bytes that a function produces on demand, so that they need not all exist at once."""

    def __init__(self, size: int, produce: Callable[[], Buffer]) -> None:
        self.size = size
        self._produce = produce

    @classmethod
    def of(cls, data: Buffer) -> "MemorySource":
        return cls(len(data), lambda: data)

    def read(self, offset: int, length: int) -> bytes:
        data = self._produce()
        return bytes(data if length == self.size else data[offset : offset + length])

    def view(self, offset: int, length: int) -> Buffer:
        return memoryview(self._produce())[offset : offset + length].toreadonly()

    def __reduce__(self) -> tuple[Any, ...]:
        return MemorySource.of, (self.read(0, self.size),)


def whole(source: Source) -> Span:
    return Span(source, 0, source.size)


def in_memory(data: Buffer) -> Span:
    return whole(MemorySource.of(data))


def total_length(spans: Iterable[Span]) -> int:
    return sum(span.length for span in spans)
