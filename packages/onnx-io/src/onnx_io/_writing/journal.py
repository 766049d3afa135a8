"""The hidden file that a save keeps while it runs, so that a later one can clean up after a kill.

The journal is `.NAME.ID.tmp`, and the save's temporary files are `.NAME.ID.1.tmp` and so on. It
lists the data files that the save creates, reuses or supersedes. The save holds a lock on it, which
the system drops when the process ends: so an unlocked journal is that of a killed save.
"""

import contextlib
import itertools
import os
import re
import time
import zlib
from collections.abc import Iterable
from typing import BinaryIO

from .locks import lock

# Without locks, only its age tells that a save is no longer running.
_ABANDONED_AFTER_SECONDS = 24 * 3600
_SUFFIX = ".tmp"


def remove_quietly(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


class Journal:
    """The journal of one save to `path`."""

    def __init__(self, path: str) -> None:
        self._folder, name = os.path.split(path)
        # A long name is shortened, and the hash keeps it apart from others.
        self._prefix = f".{name[:50]}.{zlib.crc32(os.fsencode(name)):08x}"
        self._numbers = itertools.count(1)
        self.temporary_files: list[str] = []
        while True:
            self._stem = os.path.join(self._folder, self._prefix + os.urandom(4).hex())
            self._file = open(self._stem + _SUFFIX, "xb", buffering=0)  # noqa: SIM115
            lock(self._file.fileno())
            # Until it was locked, another save could take it for abandoned and remove it.
            if os.path.lexists(self._stem + _SUFFIX):
                break
            self._file.close()

    def close(self) -> None:
        """Remove the temporary files, and then the journal."""
        for path in self.temporary_files:
            remove_quietly(path)
        self._file.close()
        remove_quietly(self._stem + _SUFFIX)

    def temporary_name(self) -> str:
        self.temporary_files.append(f"{self._stem}.{next(self._numbers)}{_SUFFIX}")
        return self.temporary_files[-1]

    def record(self, data_files: Iterable[str]) -> None:
        self._file.write(b"".join(os.fsencode(name) + b"\0" for name in data_files))

    def clear_abandoned(self) -> set[str]:
        """Remove the temporary files of killed saves to the path, and give their data files."""
        names = self._siblings()
        inherited: set[str] = set()
        for journal in self._other_journals(names):
            with contextlib.suppress(OSError):
                with open(journal, "rb") as file:
                    if not _is_abandoned(file):
                        continue
                    inherited |= (recorded := _recorded(file))
                    self.record(recorded)  # in case this save is killed too
                    stem = journal.removesuffix(_SUFFIX)
                    for path in sorted(names, key=len, reverse=True):
                        if path.startswith(stem):
                            remove_quietly(path)
                remove_quietly(journal)  # Windows removes no open file
        return inherited

    def used_by_running_saves(self) -> set[str]:
        """The data files that other saves to the path are about to use."""
        used: set[str] = set()
        for journal in self._other_journals(self._siblings()):
            with contextlib.suppress(OSError), open(journal, "rb") as file:
                if not _is_abandoned(file):
                    used |= _recorded(file)
        return used

    def _siblings(self) -> list[str]:
        """The hidden files of all saves to the path."""
        with contextlib.suppress(OSError):
            names = os.listdir(self._folder or os.curdir)
            return [os.path.join(self._folder, n) for n in names if n.startswith(self._prefix)]
        return []

    def _other_journals(self, paths: list[str]) -> list[str]:
        pattern = rf"{re.escape(self._prefix)}[0-9a-f]{{8}}{re.escape(_SUFFIX)}"
        return [
            path
            for path in paths
            if re.fullmatch(pattern, os.path.basename(path))
            and path != self._stem + _SUFFIX
            and os.path.isfile(path)
        ]


def _is_abandoned(journal: BinaryIO) -> bool:
    unlocked = lock(journal.fileno(), probe=True)
    if unlocked is None:
        return time.time() - os.fstat(journal.fileno()).st_mtime > _ABANDONED_AFTER_SECONDS
    return unlocked


def _recorded(journal: BinaryIO) -> set[str]:
    return set(map(os.fsdecode, journal.read().split(b"\0")[:-1]))
