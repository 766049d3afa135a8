"""Notes the environment variables that the user's code reads as it is imported.

They end up in its constants, so they are part of the code. Those that a function reads when it is
called are not: many differ in every session.
"""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from component_sdk._runner.disk import modules
from component_sdk._runner.execution import isolation

# Where `os.getenv`, `os.environ.get` and `os.path.expandvars` are written.
_READ_FOR_THEIR_CALLER = ("os", "collections.abc", "_collections_abc", "posixpath", "ntpath")


@contextlib.contextmanager
def watching(note: Callable[[str, str], None]) -> Iterator[None]:
    """Each is noted with the value that it had at the start, which the next attempt will see."""
    kind: Any = type(os.environ)
    ordinary, at_start = kind.__getitem__, isolation.raw_variables()

    def read(environ: Any, name: Any) -> Any:
        if isinstance(name, str) and _is_own_import(sys._getframe(1)):
            value = at_start.get(environ.encodekey(name))
            text = None if value is None else os.fsdecode(value)
            note(f"variable:{name}", modules.variable_fingerprint(text))
        return ordinary(environ, name)

    kind.__getitem__ = read
    try:
        yield
    finally:
        kind.__getitem__ = ordinary


def _is_own_import(frame: FrameType | None) -> bool:
    """Whether the user's code asks, from the top level of a module or in what that calls."""
    while frame and frame.f_globals.get("__name__") in _READ_FOR_THEIR_CALLER:
        frame = frame.f_back
    if frame is None or not modules.is_own(frame.f_code.co_filename):
        return False
    # Below our own frames, a forked worker still has those of the user's script.
    while frame and not frame.f_code.co_filename.startswith(modules.OUR_FOLDER):
        if frame.f_code.co_name == "<module>":
            return True
        frame = frame.f_back
    return False
