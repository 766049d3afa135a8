"""Writing files under temporary names, and renaming them only when all are whole."""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO, NamedTuple, TypeAlias

from .._errors import OnnxIOError
from .._wire.sources import Span, total_length
from .journal import Journal, remove_quietly
from .locks import folder_lock

Progress: TypeAlias = Callable[[int, int], object]

_CREATE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_MIN_RESERVED_BYTES = 1 << 24
_FALLOC_FL_KEEP_SIZE = 1


class Rename(NamedTuple):
    staged: str
    target: str


class ProgressMeter:
    def __init__(self, report: Progress | None, total: int) -> None:
        self._report, self._total, self._written = report, total, 0

    def advance(self, count: int) -> None:
        self._written += count
        if self._report:
            self._report(self._written, self._total)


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


@contextlib.contextmanager
def transaction(path: str) -> Iterator[Journal]:
    """The journal of a save to `path`. Whatever happens, no temporary file outlasts the block."""
    try:
        with contextlib.closing(Journal(path)) as journal:
            yield journal
    except OSError as error:
        cause = error.strerror or str(error)
        if os.name == "nt" and error.errno == errno.EACCES:
            cause += " (Windows cannot replace an open model: close it, or save to another name)"
        raise OnnxIOError(f"{path}: is unwritable: {cause}") from error


def write_files(
    files: Mapping[str, Sequence[Span]],
    *,
    progress: Progress | None = None,
    clear_abandoned: bool = True,
) -> None:
    """Write all the files, which share a folder, or none. The last appears last."""
    if not files:
        return
    for path in files:
        require_writable(path)
    meter = ProgressMeter(progress, sum(map(total_length, files.values())))
    with transaction(last := list(files)[-1]) as journal:
        if clear_abandoned:
            journal.clear_abandoned()
        renames = [stage(journal, path, spans, meter) for path, spans in files.items()]
        with folder_lock(os.path.dirname(last)):
            publish(journal, renames)


def stage(
    journal: Journal,
    path: str,
    spans: Sequence[Span],
    meter: ProgressMeter,
    *,
    like: Iterable[str] = (),
    durable: bool = False,
) -> Rename:
    """Write a file under a temporary name. With `durable`, wait until it is on the disk.

    It takes the mode of the file that it will replace, or else of the first of `like` that exists.
    """
    staged = journal.temporary_name()
    with _create(staged, like=(path, *like)) as file:
        # ext4 flushes a file that replaces another, but not if its blocks were reserved.
        if durable or not os.path.lexists(path):
            _reserve_blocks(file, total_length(spans))
        for source, offset, length in spans:
            for count in source.copy_to(file, offset, length):
                meter.advance(count)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    return Rename(staged, path)


def _create(path: str, like: Iterable[str]) -> BinaryIO:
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


def _reserve_blocks(file: BinaryIO, size: int) -> None:
    """Writing to reserved blocks is faster. Where the file system refuses, nothing is lost.

    `os.posix_fallocate` would set the size too, and would write zeros where it is refused.
    """
    if sys.platform == "linux" and size >= _MIN_RESERVED_BYTES:
        import ctypes

        if fallocate := getattr(ctypes.CDLL(None), "fallocate64", None):
            fallocate(file.fileno(), _FALLOC_FL_KEEP_SIZE, ctypes.c_int64(0), ctypes.c_int64(size))


def _link_or_copy(path: str, new_path: str) -> None:
    try:
        os.link(path, new_path, follow_symlinks=False)
    except (OSError, NotImplementedError):
        import shutil  # slow to import

        shutil.copy2(path, new_path, follow_symlinks=False)


def publish(journal: Journal, renames: Sequence[Rename]) -> None:
    """Do the renames in order. If the last does not happen, undo the others in reverse order."""
    *others, last = renames
    backups = {rename: journal.temporary_name() for rename in others}
    try:
        for rename, backup in backups.items():
            if os.path.lexists(rename.target):
                # The last target is the model, which must not be absent even for a moment.
                set_aside = _link_or_copy if rename.target == last.target else os.replace
                set_aside(rename.target, backup)
            os.replace(*rename)
        os.replace(*last)
    finally:
        # The folder is asked, since an interrupt can come between a rename and any note of it.
        if os.path.lexists(last.staged):
            _undo(journal, backups)


def _undo(journal: Journal, backups: Mapping[Rename, str]) -> None:
    # Should this fail too, the backups are all that is left of the old files.
    disposable, journal.temporary_files = journal.temporary_files, [r.staged for r in backups]
    for (staged, target), backup in reversed(list(backups.items())):
        published = not os.path.lexists(staged)
        if os.path.lexists(backup) and (published or not os.path.lexists(target)):
            os.replace(backup, target)
        elif published:
            remove_quietly(target)
    journal.temporary_files = disposable
