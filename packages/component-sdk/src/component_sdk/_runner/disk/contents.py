"""Digests of files and folders."""

import contextlib
import hashlib
import json
import os
import re
import stat
from collections.abc import Iterable, Iterator
from typing import Any

DATABASE_NAME = "component-sdk.sqlite"
ABSENT = "absent"


def digest_of(value: Any) -> str:
    """Of bytes, or of plain data; 1, 1.0 and True differ, and so do two orders of a dict."""
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return hashlib.sha256(data).hexdigest()[:32]


def combine(marks: Iterable[str]) -> str:
    """One digest or stamp for several paths; that of a lone path is its own."""
    first, *others = marks
    return digest_of([first, others]) if others else first


def is_remote(uri: str) -> bool:
    return "://" in uri


def content_digest(uri: str, ignore: re.Pattern[str] | None = None) -> str:
    """Of the bytes and, in a folder, the names. A remote artifact is known by its address."""
    if is_remote(uri):
        return digest_of(uri)
    parts = []
    for name, status in _walk(uri, "", ignore, ()):
        if stat.S_ISREG(status.st_mode):
            with open(uri + name, "rb") as file:
                parts.append((name, hashlib.file_digest(file, "sha256").hexdigest()))
        else:
            parts.append((name, str(stat.S_IFMT(status.st_mode))))
    return digest_of(parts) if parts else ABSENT


def stamp(uri: str) -> tuple[str, int]:
    """A cheap mark that changes with the contents, and the time of the last change in ns."""
    marks = [
        (name, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        for name, status in ([] if is_remote(uri) else _walk(uri, "", None, ()))
    ]
    return digest_of(marks), max((max(mark[2:4]) for mark in marks), default=0)


def _walk(
    top: str, name: str, ignore: re.Pattern[str] | None, ancestors: tuple[tuple[int, int], ...]
) -> Iterator[tuple[str, os.stat_result]]:
    """Follows links, as the task that reads the folder will, and leaves out any run store."""
    try:
        status = os.stat(top + name)
    except (FileNotFoundError, NotADirectoryError):
        return
    identity = (status.st_dev, status.st_ino)
    if identity in ancestors:
        return
    entries = sorted(os.listdir(top + name)) if stat.S_ISDIR(status.st_mode) else []
    if name and DATABASE_NAME in entries:
        return
    yield name, status
    for entry in entries:
        if not (ignore and ignore.fullmatch(f"{name}/{entry}")):
            yield from _walk(top, f"{name}/{entry}", ignore, (*ancestors, identity))


def remove_tree(path: str) -> None:
    """Remove a file or folder, if it is there."""
    if os.path.isdir(path) and not os.path.islink(path):
        import shutil  # slow to import, and most tasks leave nothing to remove

        shutil.rmtree(path, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):
            os.unlink(path)
