"""Errors that point at the user's own line."""

import os
import sys
import warnings
from types import FrameType

from component_sdk._errors import DefinitionError

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def caller() -> str:
    """`file:line` of the nearest frame outside this package."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def mistake(message: str, place: str | None = None) -> DefinitionError:
    """The error for something wrong at `place`, by default the line that is executing."""
    return DefinitionError(f"{place or caller()}: {message}")


def warn(message: str) -> None:
    """Warn at the nearest frame outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
