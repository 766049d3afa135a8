"""Writing under a temporary name, so that a failure leaves what was there before."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ._errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a name to write a file or folder at, and move that to `path` at the end."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    if is_special or os.path.ismount(target) or target == Path.cwd():
        cause = (
            "cannot be written: a device, a mount point or the current folder cannot be replaced"
        )
        raise InputError.at(os.fspath(path), None, cause)
    workshop = target.parent / f".{target.name}.{secrets.token_hex(4)}.tmp"
    new, old = workshop / "new", workshop / "old"
    try:
        workshop.mkdir(parents=True)
        yield new
        try:
            # No system renames a folder over one that holds files.
            if new.is_dir() and target.is_dir():
                target.rename(old)
            new.replace(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
    except OSError as error:
        cause = f"cannot be written: {error.strerror or error}"
        raise InputError.at(os.fspath(path), None, cause) from error
    finally:
        shutil.rmtree(workshop, ignore_errors=True)
