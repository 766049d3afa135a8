"""Writing files under temporary names, and renaming them only when all are whole."""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO, TypeAlias

from .._errors import OnnxIOError
from .._wire.sources import Span, total_length

Progress: TypeAlias = Callable[[int, int], object]

_CREATE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


def require_writable(path: str) -> None:
    folder = os.path.dirname(path) or os.curdir
    if not path:
        raise OnnxIOError("the path to write is missing: it is an empty string")
    if os.path.isdir(path) or not os.path.basename(path):
        raise OnnxIOError(f"{path}: is a folder, not a file")
    if not os.path.isdir(folder):
        cause = "is not a folder" if os.path.exists(folder) else "is missing"
        raise OnnxIOError(f"{path}: is unwritable: its folder {folder} {cause}")
    # A link is replaced, so what it points to does not matter.
    if os.path.exists(path) and not os.path.islink(path):
        if not os.path.isfile(path):
            raise OnnxIOError(f"{path}: is unwritable: it is a pipe or a device")
        if not os.access(path, os.W_OK):
            raise OnnxIOError(f"{path}: is unwritable: the file is read-only")


def _create(path: str, like: Iterable[str]) -> BinaryIO:
    """A new file with the mode and the owner of the first of `like` that exists."""
    example = next(map(os.stat, filter(os.path.isfile, like)), None)
    descriptor = os.open(path, _CREATE_FLAGS, 0o600 if example else 0o666)
    if example:
        # Not every user can give a file away, and some file systems have no modes.
        if hasattr(os, "fchown"):
            with contextlib.suppress(OSError):
                os.fchown(descriptor, example.st_uid, example.st_gid)
        with contextlib.suppress(OSError):
            os.chmod(path, stat.S_IMODE(example.st_mode))
    return open(descriptor, "wb")


def write_files(
    files: Mapping[str, Sequence[Span]],
    *,
    new_files_like: Sequence[str] = (),
    durable: bool = False,
    progress: Progress | None = None,
) -> None:
    """Write all the files or none. The last appears last, in one atomic step.

    A file takes the mode of the one that it replaces, or else of the first of `new_files_like`
    that exists. With `durable`, each is on the disk before any is renamed.
    """
    if not files:
        return
    for path in files:
        require_writable(path)
    total, written = sum(map(total_length, files.values())), 0
    staged = {path: _temporary_name(path) for path in files}
    try:
        for path, spans in files.items():
            with _create(staged[path], like=(path, *new_files_like)) as file:
                for source, offset, length in spans:
                    for count in source.copy_to(file, offset, length):
                        written += count
                        if progress:
                            progress(written, total)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
        _publish(staged)
    except OSError as error:
        cause = error.strerror or str(error)
        if os.name == "nt" and error.errno == errno.EACCES:
            cause += " (Windows cannot replace an open model: close it, or save to another name)"
        raise OnnxIOError(f"{path}: is unwritable: {cause}") from error
    finally:
        for temporary in staged.values():
            remove_quietly(temporary)


def _publish(staged: Mapping[str, str]) -> None:
    """Rename each into place. If the last does not get there, put back what the others replaced."""
    *others, last = staged
    set_aside = {path: _temporary_name(path) for path in others if os.path.lexists(path)}
    try:
        for path in others:
            if path in set_aside:
                os.replace(path, set_aside[path])
            os.replace(staged[path], path)
        os.replace(staged[last], last)
    finally:
        # The folder is asked, since an interrupt can come between a rename and any note of it.
        if os.path.lexists(staged[last]):
            for path in others:
                if path in set_aside and os.path.lexists(set_aside[path]):
                    os.replace(set_aside[path], path)
                elif not os.path.lexists(staged[path]):
                    remove_quietly(path)
        for old in set_aside.values():
            remove_quietly(old)


@contextlib.contextmanager
def folder_lock(folder: str) -> Iterator[None]:
    """Wait for the others that hold the folder, where the system can lock one."""
    with contextlib.ExitStack() as held:
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                held.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                # Closing is not enough if the process has forked meanwhile.
                held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield


def _temporary_name(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:50]}.{os.urandom(6).hex()}.tmp")


def remove_quietly(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
