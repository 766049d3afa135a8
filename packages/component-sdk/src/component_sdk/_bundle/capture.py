"""What must be noted about a function at the moment that it is decorated."""

import contextlib
import inspect
import sys
import time
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from component_sdk._bundle.source import snapshot

# About when the script began; a module's file that changed later may differ from the module.
IMPORTED_AT = time.time()


@dataclass(frozen=True)
class Capture:
    function: types.FunctionType  # without its wrappers
    wrapped: bool
    text: str  # of its file
    caller_lines: list[int]  # where the function's own file was executing
    enclosing: dict[str, Any]  # the variables of the functions around it

    @property
    def path(self) -> str:
        return self.function.__code__.co_filename

    @property
    def place(self) -> str:
        return f"{self.path}:{self.function.__code__.co_firstlineno}"

    def variables(self) -> dict[str, Any]:
        """The enclosing variables, with the present values of those that the body uses."""
        return {**self.enclosing, **closure(self.function)}


def closure(function: types.FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return values


def capture(decorated: Callable[..., Any]) -> Capture:
    function = inspect.unwrap(decorated)
    code = function.__code__
    caller_lines: list[int] = []
    enclosing: dict[str, Any] = {}
    frame: types.FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_code.co_filename == code.co_filename:
            caller_lines.append(frame.f_lineno)
            if code.co_qualname.startswith(f"{frame.f_code.co_qualname}.<locals>."):
                enclosing = {**frame.f_locals, **enclosing}
        frame = frame.f_back
    text = snapshot(code.co_filename, function.__globals__)
    return Capture(function, function is not decorated, text, caller_lines, enclosing)
