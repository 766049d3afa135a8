"""A task's checkpoint folder, which outlives retries and kills until the task succeeds.

The folder is named by the task's cache key. The modules and files that the task uses are known
only as it runs. It appends them to a list beside the folder, and a folder that was made from
other code or data is emptied.
"""

import contextlib
import itertools
import json
import os
from collections.abc import Iterator
from io import FileIO

from component_sdk._runner.disk import conditions, locks, usage
from component_sdk._runner.disk.contents import ABSENT, remove_tree

FOLDER = "checkpoints"
LIST_SUFFIX = ".modules"
# Entries of the list that are not conditions themselves.
WRITTEN, TEMPORARY, READ_IN_CALL = "written:", "temporary:", "read-in-call:"
# The processes of a killed attempt hold its lock until they are gone.
_DYING_SECONDS = 3


class Checkpoint:
    def __init__(self, path: str, listing: FileIO) -> None:
        self.path = path
        self._listing = listing

    def notes(self) -> dict[str, str]:
        """What this attempt noted, and those that it goes on from; the first fingerprint counts."""
        self._listing.seek(0)
        noted: dict[str, str] = {}
        for line in self._listing.readall().decode().splitlines():
            with contextlib.suppress(ValueError):  # a line that a kill cut short
                noted.setdefault(*json.loads(line))
        return noted

    def result_conditions(self) -> dict[str, str]:
        noted, found = self.notes(), {}
        for subject, fingerprint in noted.items():
            kind, _, path = subject.partition(":")
            if kind == "data" and fingerprint == ABSENT and WRITTEN + path in noted:
                # The task made the file because it was missing, as a download does.
                fingerprint = usage.FileFingerprints().take(path) or ABSENT
            elif kind == "path" and fingerprint == ABSENT and WRITTEN + path in noted:
                fingerprint = usage.existence_fingerprint(path)
            if not subject.startswith((WRITTEN, TEMPORARY)):
                found[subject.removeprefix(READ_IN_CALL)] = fingerprint
        return found

    def is_current(self, search_path: list[str], root: str) -> bool:
        """Its own files, marker files and the variables that a call read cost no progress."""
        noted = self.notes()
        written = [
            subject.removeprefix(WRITTEN) for subject in noted if subject.startswith(WRITTEN)
        ]
        touched = {f"data:{path}" for path in written}
        touched.update(f"folder:{os.path.dirname(path)}" for path in written)
        return all(
            conditions.holds(subject, fingerprint, search_path, root)
            for subject, fingerprint in noted.items()
            if not subject.startswith((WRITTEN, TEMPORARY, READ_IN_CALL, "project:", "path:"))
            and subject not in touched
        )

    def remove_temporary_files(self) -> None:
        """Those that a killed task had no time to remove."""
        for subject in self.notes():
            if subject.startswith(TEMPORARY):
                remove_tree(subject.removeprefix(TEMPORARY))

    def discard(self) -> None:
        remove_tree(self.path)
        if os.fstat(self._listing.fileno()).st_size:
            self._listing.truncate(0)


@contextlib.contextmanager
def claim(root: str, key: str, search_path: list[str]) -> Iterator[Checkpoint]:
    """Take the first folder for `key` that no equal task is using right now."""
    for number in itertools.count():
        path = os.path.join(root, FOLDER, f"{key}-{number}")
        with open(path + LIST_SUFFIX, "a+b", buffering=0) as listing:
            exists = os.path.exists(path)
            if (
                not locks.lock_within(listing.fileno(), _DYING_SECONDS if exists else 0)
                or not os.fstat(listing.fileno()).st_nlink
            ):
                continue
            checkpoint = Checkpoint(path, listing)
            if not exists or not checkpoint.is_current(search_path, root):
                checkpoint.discard()
            try:
                yield checkpoint
            finally:
                if not os.path.exists(path):
                    with contextlib.suppress(OSError):
                        os.unlink(path + LIST_SUFFIX)
            return
