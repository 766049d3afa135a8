"""Turns Python's audit events into the few that matter: reads, listings, writes and programs."""

import _thread
import contextlib
import functools
import os
import sys
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
# For each event, where its arguments hold a path that it changes, and the `dir_fd` of that path.
_CHANGES: dict[str, tuple[tuple[int, int | None], ...]] = {
    "os.rename": ((0, 2), (1, 3)),
    "os.remove": ((0, 1),),
    "os.rmdir": ((0, 1),),
    "os.link": ((1, 3),),
    "os.symlink": ((1, 2),),
    "os.truncate": ((0, None),),
    "shutil.rmtree": ((0, 1),),
}
_PROGRAMS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")
_OTHERS = ("open", "os.listdir", "os.scandir", "os.mkdir", "sqlite3.connect")
_TEMPORARIES = ("tempfile.mkdtemp", "tempfile.mkstemp")
_EVENTS = frozenset([*_CHANGES, *_PROGRAMS, *_OTHERS, *_TEMPORARIES])


class Observer:
    """Hears of what a task is about to do. Paths are absolute; raising stops the operation."""

    def reading(self, path: str, caller: FrameType | None) -> None:
        """A file is opened, and what it holds can be read."""

    def listing(self, path: str, caller: FrameType | None) -> None:
        """A folder's names are read."""

    def writing(self, path: str, through_links: bool) -> None:
        """A file or folder is made, changed, moved or removed; or else a link's target is."""

    def making_temporary(self, path: str) -> None:
        """`tempfile` makes a file or folder."""

    def handing_over(self, words: Sequence[str]) -> None:
        """These paths or command-line words go to code whose own operations are not seen."""


_observers: list[Observer] = []
_threads_in_hook: set[int] = set()


@contextlib.contextmanager
def observed_by(*observers: Observer) -> Iterator[None]:
    _install_hook()
    _observers[:] = observers
    try:
        yield
    finally:
        _observers.clear()


@functools.cache
def _install_hook() -> None:
    """Once, since a hook cannot be removed."""
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not _observers or _thread.get_ident() in _threads_in_hook:
        return
    _threads_in_hook.add(_thread.get_ident())
    try:
        for method, *values in _interpret(event, arguments, sys._getframe().f_back):
            for observer in _observers:
                getattr(observer, method)(*values)
    finally:
        _threads_in_hook.discard(_thread.get_ident())


def _interpret(
    event: str, arguments: tuple[Any, ...], caller: FrameType | None
) -> Iterator[tuple[Any, ...]]:
    if event in _PROGRAMS:
        parts = arguments[:3]  # the program, its words, and for Popen its folder
        flat = (w for part in parts for w in (part if isinstance(part, list | tuple) else [part]))
        yield (
            "handing_over",
            [os.fsdecode(w) for w in flat if isinstance(w, str | bytes | os.PathLike)],
        )
    elif event in _CHANGES:
        for position, folder in _CHANGES[event]:
            if path := _absolute(
                arguments[position], None if folder is None else arguments[folder]
            ):
                yield "writing", path, event == "os.truncate"
    elif event == "os.mkdir":
        if (path := _absolute(arguments[0], arguments[2])) and not os.path.lexists(path):
            yield "writing", path, False
    elif not (path := _absolute("." if arguments[0] is None else arguments[0])):
        return
    elif event == "open":
        flags = arguments[2]
        # `rmtree` opens folders by names that are relative to a descriptor, which the event omits.
        is_rmtree = caller is not None and caller.f_code.co_name.startswith("_rmtree")
        if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL) and not is_rmtree:
            yield "reading", path, caller
        if flags & _WRITE_FLAGS:
            yield "writing", path, True
    elif event == "sqlite3.connect":
        yield "reading", path, caller
        yield "handing_over", [path]
    elif event in _TEMPORARIES:
        yield "making_temporary", path
    else:
        yield "listing", path, caller


def _absolute(path: Any, folder: int | None = None) -> str:
    """Empty for a descriptor, and for a path whose folder cannot be told."""
    try:
        if folder not in (None, -1) and not os.path.isabs(path):
            path = os.path.join(os.readlink(f"/proc/self/fd/{folder}"), os.fsdecode(path))
        text = os.fsdecode(path)
        return os.path.realpath(text) if ".." in text else os.path.abspath(text)
    except (TypeError, ValueError, OSError):
        return ""


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)
