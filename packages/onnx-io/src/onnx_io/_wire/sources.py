"""Where bytes lie: in memory or in a file, which is read only when they are asked for."""

import contextlib
import mmap
import os
import stat
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, NamedTuple, TypeAlias

from .._errors import OnnxIOError

StrPath: TypeAlias = str | os.PathLike[str]
Buffer: TypeAlias = bytes | memoryview

_CHUNK_BYTES = 1 << 20
_KERNEL_COPY_BYTES = 1 << 26
_MIN_MAPPED_BYTES = 1 << 14
_MAX_READ_BYTES = 2**31 - 4096  # what one system call takes
# O_NONBLOCK, or opening a named pipe would wait for a writer.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


class Source(ABC):
    size: int

    @abstractmethod
    def read(self, offset: int, length: int) -> bytes:
        """A copy of a range that lies inside the source."""

    def peek(self, offset: int, length: int) -> bytes:
        """Like `read`, for the many small reads straight after opening."""
        return self.read(offset, length)

    @abstractmethod
    def view(self, offset: int, length: int) -> Buffer:
        """A range, read-only and if possible not copied. It outlives the source."""

    def chunks(self, offset: int, length: int) -> Iterator[Buffer]:
        yield self.view(offset, length)

    def copy_to(self, file: BinaryIO, offset: int, length: int) -> Iterator[int]:
        """Write a range to a file, and yield the size of each step."""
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

    def chunks(self) -> Iterator[Buffer]:
        return self.source.chunks(self.offset, self.length)


class MemorySource(Source):
    """Bytes that a function gives, so that they need not all exist at once."""

    def __init__(self, size: int, produce: Callable[[], Buffer]) -> None:
        self.size = size
        self._produce = produce

    def read(self, offset: int, length: int) -> bytes:
        data = self._produce()
        return bytes(data if length == self.size else data[offset : offset + length])

    def view(self, offset: int, length: int) -> Buffer:
        return memoryview(self._produce())[offset : offset + length].toreadonly()


def whole(source: Source) -> Span:
    return Span(source, 0, source.size)


def in_memory(data: Buffer) -> Span:
    return whole(MemorySource(len(data), lambda: data))


def total_length(spans: Iterable[Span]) -> int:
    return sum(span.length for span in spans)


def path_text(path: StrPath) -> str:
    if not isinstance(path, str | os.PathLike):
        raise OnnxIOError(f"expected a path (str or Path), not {type(path).__name__}")
    name = os.fsdecode(path)
    if "\0" in name:
        raise OnnxIOError(f"{name[:100]}: a path cannot hold a NUL character")
    return name


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class FileSource(Source):
    """A regular file, held open so that it stays readable when its name is reused or removed."""

    def __init__(self, path: str, name: str) -> None:
        self.name = name
        self.path = os.path.realpath(path)
        self._lock = threading.Lock()
        self._mapping: mmap.mmap | None = None
        self._descriptor = self._open(path)
        self._close = weakref.finalize(self, os.close, self._descriptor)
        self._held = True
        self.status = os.fstat(self._descriptor)
        self.size = self.status.st_size
        if not stat.S_ISREG(self.status.st_mode):
            self.release()
            raise OnnxIOError(f"{name}: is a pipe or a device, not a regular file")

    def is_at(self, path: str) -> bool:
        """Whether the path names this very file, and not through a link at its end."""
        try:
            return os.path.samestat(os.lstat(path), self.status)
        except OSError:
            return False

    def release(self) -> None:
        """Stop holding the file: from now on each read opens it anew. Views stay valid."""
        self._held, self._mapping = False, None
        self._close()

    def read(self, offset: int, length: int) -> bytes:
        with self._unchanged() as descriptor:
            return self._read(descriptor, offset, length)

    def peek(self, offset: int, length: int) -> bytes:
        if self._held:
            return self._read(self._descriptor, offset, length)
        return self.read(offset, length)

    def view(self, offset: int, length: int) -> Buffer:
        with self._unchanged() as descriptor:
            # A mapping holds a descriptor, so there is one for the whole file.
            if length >= _MIN_MAPPED_BYTES and self._held:
                with contextlib.suppress(OSError, OverflowError):
                    if self._mapping is None:
                        self._mapping = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
                    return memoryview(self._mapping)[offset : offset + length]
            return self._read(descriptor, offset, length)

    def chunks(self, offset: int, length: int) -> Iterator[Buffer]:
        end = offset + length
        with self._unchanged() as descriptor:
            for start in range(offset, end, _CHUNK_BYTES):
                yield self._read(descriptor, start, min(_CHUNK_BYTES, end - start))

    def copy_to(self, file: BinaryIO, offset: int, length: int) -> Iterator[int]:
        if length >= _MIN_MAPPED_BYTES and hasattr(os, "copy_file_range"):
            file.flush()
            # Many file systems refuse the call. A real fault comes back in the plain copy below.
            with self._unchanged() as descriptor, contextlib.suppress(OSError):
                while length and (
                    count := os.copy_file_range(
                        descriptor, file.fileno(), min(length, _KERNEL_COPY_BYTES), offset
                    )
                ):
                    offset, length = offset + count, length - count
                    yield count
        if length:
            yield from super().copy_to(file, offset, length)

    def _open(self, path: str) -> int:
        if os.path.isdir(path):
            raise OnnxIOError(f"{self.name}: is a folder, not a file")
        try:
            return os.open(path, _READ_FLAGS)
        except (FileNotFoundError, NotADirectoryError):
            raise OnnxIOError(f"{self.name}: the file is missing") from None
        except OSError as error:
            raise self._unreadable(error) from error

    @contextlib.contextmanager
    def _unchanged(self) -> Iterator[int]:
        """The file's descriptor, checked before and after the work that uses it."""
        held = self._held
        descriptor = self._descriptor if held else self._open(self.path)
        try:
            self._check_stamp(descriptor)
            yield descriptor
            self._check_stamp(descriptor)
        finally:
            if not held:
                os.close(descriptor)

    def _check_stamp(self, descriptor: int) -> None:
        if _stamp(os.fstat(descriptor)) != _stamp(self.status):
            raise self._changed()

    def _read(self, descriptor: int, offset: int, length: int) -> bytes:
        data = b""
        while length:
            try:
                if hasattr(os, "pread"):
                    part = os.pread(descriptor, min(length, _MAX_READ_BYTES), offset)
                else:
                    with self._lock:
                        os.lseek(descriptor, offset, os.SEEK_SET)
                        part = os.read(descriptor, min(length, _MAX_READ_BYTES))
            except OSError as error:
                raise self._unreadable(error) from error
            if not part:
                raise self._changed()
            data += part
            offset, length = offset + len(part), length - len(part)
        return data

    def _changed(self) -> OnnxIOError:
        return OnnxIOError(f"{self.name}: the file has changed since it was loaded; load it again")

    def _unreadable(self, error: OSError) -> OnnxIOError:
        return OnnxIOError(f"{self.name}: the file is unreadable: {error.strerror or error}")
