"""The package's exception, and the escaping that makes its messages safe to print."""

import importlib
from types import ModuleType


def printable(text: str) -> str:
    """Escape what a terminal would obey or hide."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


class OnnxIOError(Exception):
    """A file or a value was refused. The message is one line, with the file and the cause."""

    def __str__(self) -> str:
        return printable(" ".join(map(str, self.args)))


class UnknownNameError(OnnxIOError, KeyError):
    """A KeyError too, as the Mapping protocol requires."""


def import_extra(name: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        install = f'pip install "./packages/onnx-io[{name}]"'
        raise OnnxIOError(f"{purpose} needs {name} ({error}). Install it: {install}") from error
