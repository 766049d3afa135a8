"""The operating system's part in running a task's process. Only Linux offers all of it."""

import contextlib
import os
import signal
import sys
import time

KILL = getattr(signal, "SIGKILL", signal.SIGTERM)
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36

if sys.platform == "linux":
    import ctypes

    _LIBC = ctypes.CDLL(None)
    _prctl, _fflush = _LIBC.prctl, _LIBC.fflush


def die_with_parent() -> None:
    if sys.platform == "linux":
        _prctl(_PR_SET_PDEATHSIG, int(KILL), 0, 0, 0)


def adopt_orphans(adopt: bool) -> None:
    """Become the parent of whatever a task leaves running, even in a session of its own."""
    if sys.platform == "linux":
        _prctl(_PR_SET_CHILD_SUBREAPER, int(adopt), 0, 0, 0)


def flush_c_streams() -> None:
    if sys.platform == "linux":
        _fflush(None)


def end_children(grace_seconds: float) -> None:
    """End every child and adopted process: with SIGTERM at first, if they are given time."""
    if sys.platform != "linux":
        return
    deadline, asked = time.monotonic() + grace_seconds, set[int]()
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            late = time.monotonic() >= deadline
            for child in _children() - (set() if late else asked):
                asked.add(child)
                os.kill(child, KILL if late else signal.SIGTERM)
            time.sleep(0.005)


def is_fork_safe() -> bool:
    """Whether this process has no other thread, apart from pools that stop for a fork."""
    if sys.platform != "linux":
        return False
    if _thread_count() > 1:
        if "threading" in sys.modules and sys.modules["threading"].active_count() > 1:
            return False
        import warnings

        # OpenBLAS, for one, ends its threads before a fork and starts them again on need.
        with warnings.catch_warnings(action="ignore"):
            child = os.fork()
        if not child:
            os._exit(0)
        os.waitpid(child, 0)
    return _thread_count() == 1


def open_terminal(width: int) -> tuple[int, int]:
    """The reading and the writing end of a terminal, for progress bars that draw only on one."""
    import termios
    import tty

    reader, writer = os.openpty()
    tty.setraw(writer)
    termios.tcsetwinsize(writer, (24, width))
    os.set_blocking(reader, False)
    return reader, writer


def _thread_count() -> int:
    return len(os.listdir("/proc/self/task"))


def _children() -> set[int]:
    found = set()
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.add(int(name))
    return found
