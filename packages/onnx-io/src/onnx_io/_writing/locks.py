"""Advisory file locks. Where the system has none, these do nothing."""

import contextlib
import os
import sys
from collections.abc import Iterator


def lock(descriptor: int, *, probe: bool = False) -> bool | None:
    """Wait for an exclusive lock, or with `probe` try for a shared one.

    Gives whether it was taken, and None if the file cannot be locked at all.
    """
    if sys.platform == "win32":
        return None
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB if probe else fcntl.LOCK_EX)
    except BlockingIOError:
        return False
    except OSError:
        return None
    return True


@contextlib.contextmanager
def folder_lock(folder: str) -> Iterator[None]:
    """Keep other saves from publishing or removing files in the folder."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            descriptor = os.open(folder or os.curdir, os.O_RDONLY)
            held.callback(os.close, descriptor)
            if lock(descriptor) and sys.platform != "win32":
                import fcntl

                # Closing is not enough if the process has forked meanwhile.
                held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield
