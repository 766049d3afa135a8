"""Paths: checking a caller's, and spelling each one way so that they can be compared."""

import os
import re
from typing import TypeAlias

from .._errors import OnnxIOError

StrPath: TypeAlias = str | os.PathLike[str]


def path_text(path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise OnnxIOError(f"expected a path (str or Path), not {type(path).__name__}")
    name = os.fsdecode(path)
    if "\0" in name:
        raise OnnxIOError(f"{name[:100]}: a path cannot hold a NUL character")
    return name


def directory_entry(path: str) -> str:
    """The absolute path with its folder's links resolved. A link at its end is not followed."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def link_chain(entry: str) -> set[str]:
    """A directory entry and all that its links lead through. Removing any of them breaks it."""
    chain: set[str] = set()
    while entry not in chain:
        chain.add(entry)
        try:
            entry = directory_entry(os.path.join(os.path.dirname(entry), os.readlink(entry)))
        except (OSError, ValueError):
            break
    return chain


def location_entry(real_folder: str, location: str) -> str:
    """The directory entry that an external-data location names."""
    parts = location_parts(location)
    path = os.path.join(real_folder, *parts)
    return directory_entry(path) if len(parts) > 1 else path


def location_parts(location: str) -> list[str]:
    """Windows' separator counts on every system, so that all read a location alike."""
    return [part for part in re.split(r"[/\\]", location) if part not in ("", ".")]


def is_inside(path: str, folder: str) -> bool:
    """Both must be resolved already."""
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def list_folder(folder: str) -> list[os.DirEntry[str]]:
    """A folder that cannot be listed counts as empty."""
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
