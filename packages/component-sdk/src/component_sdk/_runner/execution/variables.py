"""Watches which environment variables the user's code reads."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from component_sdk._runner.disk import modules

# Where `os.getenv`, `os.environ.get`, `os.path.expandvars` and `Template.substitute` are written.
_READ_FOR_THEIR_CALLER = (
    *("os", "collections", "collections.abc", "_collections_abc", "posixpath", "ntpath", "string"),
)
# These differ from one shell, session or task to the next, and are no one's settings.
_VOLATILE = ("COMPONENT_SDK_", "PYTEST_", "SSH_", "OLDPWD", "SHLVL", "TERM_SESSION", "WINDOWID")


@contextlib.contextmanager
def watching_variables(note: Callable[[str, str | None, bool], None]) -> Iterator[None]:
    """Call `note` with each name, its value at the start, and whether an import read it.

    While one of the user's modules is imported, a library's reads count too, since they end up in
    that module's constants. In a call, only the user's own reads of single names count: a copy of
    the whole environment is nearly always for a subprocess.
    """
    kind: Any = type(os.environ)
    get_item, iterate = kind.__getitem__, kind.__iter__
    at_start = dict(getattr(os.environ, "_data", {}))
    copying_at: list[object] = [None]

    def watched_iterate(environ: Any) -> Any:
        copying_at[0] = _line_of(_reader(sys._getframe(1)))
        return iterate(environ)

    def watched_get_item(environ: Any, name: Any) -> Any:
        if isinstance(name, str) and name != "_" and not name.startswith(_VOLATILE):
            reader = _reader(sys._getframe(1))
            is_own = modules.is_own(reader.f_code.co_filename)
            on_import = _is_in_own_import(reader)
            if on_import or (is_own and _line_of(reader) != copying_at[0]):
                value = at_start.get(environ.encodekey(name))
                note(name, None if value is None else os.fsdecode(value), on_import)
        return get_item(environ, name)

    kind.__getitem__, kind.__iter__ = watched_get_item, watched_iterate
    try:
        yield
    finally:
        kind.__getitem__, kind.__iter__ = get_item, iterate


def _reader(frame: FrameType) -> FrameType:
    while frame.f_back and frame.f_globals.get("__name__") in _READ_FOR_THEIR_CALLER:
        frame = frame.f_back
    return frame


def _line_of(frame: FrameType) -> tuple[str, int]:
    return frame.f_code.co_filename, frame.f_lineno


def _is_in_own_import(frame: FrameType | None) -> bool:
    """Whether the innermost module whose top level is running is the user's."""
    while frame and not frame.f_code.co_filename.startswith(modules.OUR_FOLDER):
        if frame.f_code.co_name == "<module>":
            return modules.is_own(frame.f_code.co_filename)
        frame = frame.f_back
    return False
