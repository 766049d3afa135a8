"""File locks, which the system frees when their holder dies."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator

if sys.platform == "win32":
    import msvcrt

    def try_lock(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except OSError:
            return False
        return True

else:
    import fcntl

    def try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError:
            # Some cluster file systems have no locks; one run at a time still works there.
            pass
        return True


def lock_within(descriptor: int, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not try_lock(descriptor):
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.02)
    return True


@contextlib.contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Wait for the lock on `path`, and hold it."""
    with open(path, "ab") as file:
        lock_within(file.fileno(), float("inf"))
        yield


def is_locked(path: str | os.PathLike[str]) -> bool:
    try:
        with open(path, "rb") as file:
            return not try_lock(file.fileno())
    except FileNotFoundError:
        return False
