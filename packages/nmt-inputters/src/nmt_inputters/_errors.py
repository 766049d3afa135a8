"""The package's exceptions."""

import importlib
from collections.abc import Iterable, Mapping
from typing import Any, Self


class InputtersError(Exception):
    """The base of every error that this package raises on purpose."""


class InputError(InputtersError, ValueError):
    """A file cannot be read or written.

    Attributes:
        files: The names of the files at fault.
        line: The one-based number of the line or record, or None.
    """

    files: tuple[str, ...] = ()
    line: int | None = None

    @classmethod
    def at(
        cls, files: str | Iterable[str], line: int | None, cause: str, unit: str = "line"
    ) -> Self:
        """Make an error whose message names the place.

        Args:
            files: The name of the file at fault, or of several.
            line: The one-based place in them, or None.
            cause: What is wrong.
            unit: What `line` counts.

        Returns:
            The error, with `files` and `line` set.
        """
        names = (files,) if isinstance(files, str) else tuple(dict.fromkeys(files))
        place = " and ".join(names) + ("" if line is None else f", {unit} {line}")
        error = cls(f"{place}: {cause}")
        error.files, error.line = names, line
        return error


class StateError(InputError):
    """A loader's state is damaged, or belongs to other data or settings."""


class OptionError(InputtersError, ValueError):
    """An argument has a value that cannot work."""


class MissingExtraError(InputtersError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{purpose} needs {error.name}: pip install "./packages/nmt-inputters[{extra}]"'
        ) from error


def format_problem(stored: object, name: str, version: int) -> str | None:
    """Why a JSON value is not of the named format in a version that this release reads."""
    if not isinstance(stored, Mapping) or stored.get("format") != name:
        return f"it is not in the format {name!r}"
    if stored.get("version") not in range(1, version + 1):
        return (
            f"it has format version {stored.get('version')!r}, and this release reads up to "
            f"version {version}; upgrade nmt-inputters"
        )
    return None
