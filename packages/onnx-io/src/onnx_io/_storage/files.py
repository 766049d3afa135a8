"""A file as a source of bytes that notices when another program changes it."""

import contextlib
import mmap
import os
import stat
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from .._errors import OnnxIOError, UnreadableFileError
from .._wire.sources import CHUNK_BYTES, Buffer, Source

_KERNEL_COPY_BYTES = 1 << 26
_BUFFERED_COPY_BYTES = 1 << 18  # stays in the processor's cache
_MIN_MAPPED_BYTES = 1 << 14
_MAX_READ_BYTES = 2**31 - 4096  # what one system call takes
# O_NONBLOCK, or opening a named pipe would wait for a writer.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)

_open_files: "weakref.WeakSet[FileSource]" = weakref.WeakSet()


def too_many_open_files() -> bool:
    """Whether all models together hold their share of the process's descriptors, a quarter."""
    if sys.platform == "win32":
        return len(_open_files) > 128
    import resource

    soft_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return len(_open_files) > (1024 if soft_limit == resource.RLIM_INFINITY else soft_limit // 4)


class FileVersion(NamedTuple):
    """Changes when a file is written to or replaced. It is the same on each host of a share."""

    inode: int
    size: int
    modified_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "FileVersion":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


class FileSource(Source):
    """A regular file, held open so that it stays readable when its name is reused or removed.

    `path` is absolute, and `name` is what messages call the file.
    """

    _descriptor: int | None = None
    _mapping: mmap.mmap | None = None
    _close: Callable[[], object] | None = None

    def __init__(self, path: str, name: str) -> None:
        self.path, self.name = path, name
        self._lock = threading.Lock()
        status = os.fstat(self._hold(self._open()))
        self.version, self.size = FileVersion.of(status), status.st_size
        if not stat.S_ISREG(status.st_mode):
            self.release()
            kind = "a folder, not a" if os.path.isdir(path) else "a pipe or a device, not a regular"
            raise OnnxIOError(f"{name}: is {kind} file")

    def is_at(self, path: str) -> bool:
        """Whether the path leads to this very file, unchanged."""
        try:
            return FileVersion.of(os.stat(path)) == self.version
        except OSError:
            return False

    def release(self) -> None:
        """Close the descriptor: from now on each read opens the path anew. Views stay valid."""
        self._descriptor, self._mapping = None, None
        _open_files.discard(self)
        if self._close:
            self._close()

    def duplicate(self) -> "FileSource":
        """The same file with a descriptor of its own."""
        other = object.__new__(FileSource)
        vars(other).update(vars(self))
        with self._unchanged() as descriptor:
            other._hold(os.dup(descriptor))
        return other

    def read(self, offset: int, length: int) -> bytes:
        with self._unchanged() as descriptor:
            return self._read(descriptor, offset, length)

    def peek(self, offset: int, length: int) -> bytes:
        if self._descriptor is None:
            return self.read(offset, length)
        return self._read(self._descriptor, offset, length)

    def view(self, offset: int, length: int) -> Buffer:
        with self._unchanged() as descriptor:
            # A mapping holds a descriptor, so there is one for the whole file.
            if length >= _MIN_MAPPED_BYTES and self._descriptor is not None:
                with contextlib.suppress(OSError, OverflowError, ValueError):
                    if self._mapping is None:
                        self._mapping = mmap.mmap(descriptor, self.size, access=mmap.ACCESS_READ)
                    return memoryview(self._mapping)[offset : offset + length]
            return self._read(descriptor, offset, length)

    def chunks(self, offset: int, length: int, chunk_bytes: int = CHUNK_BYTES) -> Iterator[Buffer]:
        # Read, not mapped: touching a mapping of a file that was cut short ends the process.
        end = offset + length
        with self._unchanged() as descriptor:
            for start in range(offset, end, chunk_bytes):
                yield self._read(descriptor, start, min(chunk_bytes, end - start))

    def copy_to(self, file: BinaryIO, offset: int, length: int) -> Iterator[int]:
        # The kernel's copy is the faster one only when whole pages land on whole pages.
        if (
            length >= _MIN_MAPPED_BYTES
            and hasattr(os, "copy_file_range")
            and (file.tell() - offset) % mmap.PAGESIZE == 0
        ):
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
            yield from map(file.write, self.chunks(offset, length, _BUFFERED_COPY_BYTES))

    def __getstate__(self) -> dict[str, Any]:
        """The path and the version; also the content, if no path leads to the file any more."""
        content = None if self.is_at(self.path) else self.read(0, self.size)
        return {"path": self.path, "name": self.name, "version": self.version, "content": content}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.path, self.name, self.version = state["path"], state["name"], state["version"]
        self.size, self._lock = self.version.size, threading.Lock()
        if state["content"] is not None:
            import tempfile  # slow to import

            with tempfile.TemporaryFile() as file:
                file.write(state["content"])
                file.flush()
                self.version = FileVersion.of(os.fstat(self._hold(os.dup(file.fileno()))))
        elif not too_many_open_files():
            # An error waits for a read: a worker pool hangs on one that comes from unpickling.
            with contextlib.suppress(OnnxIOError):
                self._hold(self._open())

    def _hold(self, descriptor: int) -> int:
        self._descriptor, self._mapping = descriptor, None
        self._close = weakref.finalize(self, os.close, descriptor)
        _open_files.add(self)
        return descriptor

    def _open(self) -> int:
        try:
            return os.open(self.path, _READ_FLAGS)
        except (FileNotFoundError, NotADirectoryError):
            raise OnnxIOError(f"{self.name}: the file is missing") from None
        except OSError as error:
            if os.path.isdir(self.path):
                raise OnnxIOError(f"{self.name}: is a folder, not a file") from None
            raise self._unreadable(error) from error

    @contextlib.contextmanager
    def _unchanged(self) -> Iterator[int]:
        """The file's descriptor, with the version checked before and after the block."""
        held = self._descriptor
        descriptor = self._open() if held is None else held
        try:
            self._check_version(descriptor)
            yield descriptor
            self._check_version(descriptor)
        finally:
            if held is None:
                os.close(descriptor)

    def _check_version(self, descriptor: int) -> None:
        if FileVersion.of(os.fstat(descriptor)) != self.version:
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
        cause = error.strerror or error
        return UnreadableFileError(f"{self.name}: the file is unreadable: {cause}")
