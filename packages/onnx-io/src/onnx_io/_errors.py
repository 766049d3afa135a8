"""The package's exceptions, and the escaping that makes text from a file safe to print."""

import importlib
import re
from types import ModuleType

# Control codes, line separators, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape the characters that a terminal would obey instead of showing."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


class OnnxIOError(Exception):
    """A file or a value was refused. The message is one line, with the file and the cause."""

    def __str__(self) -> str:
        return printable(" ".join(map(str, self.args)))


class UnknownNameError(OnnxIOError, KeyError):
    """A KeyError too, as the Mapping protocol requires."""


class ReadOnlyError(OnnxIOError, AttributeError, TypeError):
    """An edit that a save would not write. Also what Python raises for read-only objects."""


class UnreadableFileError(OnnxIOError):
    """The file exists, but the system would not let it be read."""


def import_extra(name: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        install = f'pip install "./packages/onnx-io[{name}]"'
        raise OnnxIOError(f"{purpose} needs {name} ({error}). Install it: {install}") from error
