"""Fingerprints of the data files that a task opens and the folders that it lists."""

import hashlib
import os
import stat
import time

from component_sdk._runner.disk.contents import ABSENT, DATABASE_NAME, digest_of

_NO_STAMP = "-"
# A file changed within one tick of the file system's clock may change again under the same stamp.
_FINE_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000
_MAX_FILES_HASHED, _MAX_BYTES_HASHED = 1000, 64 * 2**20


class FileFingerprints:
    """Gives `STAMP DIGEST` for a task's first files, and the stamp alone for the rest.

    The stamp (size, times and inode) costs one `stat` to take and to check. The digest lets a
    result outlast a `touch` or a checkout that writes the same bytes.
    """

    def __init__(self) -> None:
        self._files_left, self._bytes_left = _MAX_FILES_HASHED, _MAX_BYTES_HASHED

    def take(self, path: str) -> str | None:
        """None for a folder, a pipe or a device."""
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                return None
            tick = _FINE_TICK_NS if status.st_ctime_ns % 10**9 else _COARSE_TICK_NS
            if abs(time.time_ns() - status.st_ctime_ns) < tick:
                return f"{_NO_STAMP} {_digest(path)}"
            if not self._files_left or status.st_size > self._bytes_left:
                return _stamp(status)
            self._files_left -= 1
            self._bytes_left -= status.st_size
            return f"{_stamp(status)} {_digest(path)}"
        except (OSError, ValueError):
            return ABSENT


def file_matches(path: str, fingerprint: str) -> bool:
    stamp, _, digest = fingerprint.partition(" ")
    try:
        return _stamp(os.stat(path)) == stamp or (bool(digest) and _digest(path) == digest)
    except (OSError, ValueError):
        return fingerprint == ABSENT


def existence_fingerprint(path: str) -> str:
    try:
        return "folder" if stat.S_ISDIR(os.stat(path).st_mode) else "file"
    except (OSError, ValueError):
        return ABSENT


def listing_fingerprint(folder: str, root: str) -> str:
    """Of the names in a folder, without those that running a pipeline adds."""
    try:
        names = set(os.listdir(folder)) - {"__pycache__"}
    except (OSError, ValueError):
        return ABSENT
    parent, store = os.path.split(root)
    if folder == parent:
        names.discard(store)
    return digest_of(sorted(name for name in names if not name.startswith(DATABASE_NAME)))


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size:x}.{status.st_mtime_ns:x}.{status.st_ctime_ns:x}.{status.st_ino:x}"


def _digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
