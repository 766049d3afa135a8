"""A task's checkpoint folder, which outlives retries and kills until the task succeeds.

The folder is named by the task's cache key. The rest of what keys the cache entry, the modules
that the task imports, is known only as it runs; it is appended to a list beside the folder, and
a folder left by other code is emptied.
"""

import contextlib
import itertools
import json
import os
import shutil
from collections.abc import Iterator
from io import FileIO

from component_sdk._runner.disk import locks, modules

FOLDER = "checkpoints"
LIST_SUFFIX = ".modules"
# The processes of a killed attempt hold its lock until they are gone.
_DYING_SECONDS = 3


class Checkpoint:
    def __init__(self, path: str, listing: FileIO) -> None:
        self.path = path
        self._fingerprints: dict[str, str] = {}
        """Of the modules reached by this attempt, and by those that it goes on from."""
        self._listing = listing

    def note(self, subject: str, fingerprint: str) -> None:
        if subject not in self._fingerprints:
            self._listing.write(json.dumps([subject, fingerprint]).encode() + b"\n")
            self._fingerprints[subject] = fingerprint

    def read_notes(self) -> dict[str, str]:
        """Processes that the task forked write to the list too."""
        self._listing.seek(0)
        for line in self._listing.readall().splitlines():
            with contextlib.suppress(ValueError):
                self._fingerprints.setdefault(*json.loads(line))
        return self._fingerprints

    def discard(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self._listing.truncate(0)
        self._fingerprints = {}


@contextlib.contextmanager
def claim(root: str, key: str, search_path: list[str]) -> Iterator[Checkpoint]:
    """Take the first folder for `key` that no equal task is using right now."""
    for number in itertools.count():
        path = os.path.join(root, FOLDER, f"{key}-{number}")
        with open(path + LIST_SUFFIX, "a+b", buffering=0) as listing:
            patience = _DYING_SECONDS if os.path.exists(path) else 0
            if (
                not locks.lock_within(listing.fileno(), patience)
                or not os.fstat(listing.fileno()).st_nlink
            ):
                continue
            checkpoint = Checkpoint(path, listing)
            noted = checkpoint.read_notes().items()
            if any(modules.fingerprint(subject, search_path) != old for subject, old in noted):
                checkpoint.discard()
            try:
                yield checkpoint
            finally:
                if not os.path.exists(path):
                    with contextlib.suppress(OSError):
                        os.unlink(path + LIST_SUFFIX)
            return
