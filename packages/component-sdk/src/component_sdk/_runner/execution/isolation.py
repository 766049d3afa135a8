"""Keeps what one task does to its process from reaching the next task there."""

import contextlib
import io
import os
import shutil
import struct
import subprocess
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from component_sdk._runner.model.jobs import Job

_PUMP_DRAIN_SECONDS = 5


@contextlib.contextmanager
def surroundings(job: Job, variables: dict[str, str]) -> Iterator[None]:
    """Set the task's environment, working folder and import path; put the old ones back after."""
    environment, folder, search_path, arguments = raw_variables(), os.getcwd(), sys.path, sys.argv
    try:
        os.environ.update(variables)
        with contextlib.suppress(OSError):
            os.chdir(job.working_folder)
        sys.path = list(dict.fromkeys([*job.search_path, *search_path]))
        sys.argv = arguments[:1]
        with warnings.catch_warnings():
            yield
    finally:
        sys.path, sys.argv = search_path, arguments
        with contextlib.suppress(OSError):
            os.chdir(folder)
        now = raw_variables()
        for name in now.keys() - environment.keys():
            del os.environ[os.fsdecode(name)]
        for name, value in environment.items() - now.items():
            os.environ[os.fsdecode(name)] = os.fsdecode(value)


@contextlib.contextmanager
def output_to(log: int, terminal_width: int | None) -> Iterator[None]:
    """Send all that the process and its children print to the log."""
    # Streams that last, because a library's logging handler may keep hold of them.
    sys.stdout, sys.stderr = (_stream(descriptor) for descriptor in (1, 2))
    with contextlib.ExitStack() as stack:
        if terminal_width is not None and sys.platform != "win32":
            log = stack.enter_context(_terminal(log, terminal_width))
        stack.callback(point_at_nothing, 1, 2)
        for descriptor in (1, 2):
            os.dup2(log, descriptor)
        try:
            yield
        finally:
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(Exception):
                    stream.flush()
            if logging := sys.modules.get("logging"):
                logging.root.handlers.clear()
                logging.root.setLevel(logging.WARNING)


def reseed() -> None:
    """As in a new process, a seed that the last task set does not hold for the next."""
    for name in ("random", "numpy.random"):
        if name in sys.modules:
            sys.modules[name].seed()


def point_at_nothing(*descriptors: int) -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in descriptors:
        os.dup2(nothing, descriptor)
    if nothing not in descriptors:
        os.close(nothing)


def raw_variables() -> dict[Any, Any]:
    """The environment undecoded where Python has it so: decoding costs more than a small task."""
    return dict(getattr(os.environ, "_data", os.environ))


def _stream(descriptor: int) -> io.TextIOWrapper:
    """Unbuffered, so that a killed task's log ends with its last words."""
    raw = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)


@contextlib.contextmanager
def _terminal(log: int, width: int) -> Iterator[int]:
    """A terminal that copies to the log, for progress bars that draw only on one."""
    import fcntl
    import termios
    import tty

    reader, writer = os.openpty()
    tty.setraw(writer)
    fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("HHHH", 24, width, 0, 0))
    # A process, since a thread would stall whenever the task holds the GIL.
    cat = shutil.which("cat", path=os.defpath) or "cat"
    pump = subprocess.Popen([cat], stdin=reader, stdout=log, stderr=subprocess.DEVNULL)
    os.close(reader)
    try:
        yield writer
    finally:
        os.close(writer)
        with contextlib.suppress(subprocess.TimeoutExpired):
            pump.wait(_PUMP_DRAIN_SECONDS)
