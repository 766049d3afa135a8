"""Writing under a temporary name, so that a failure leaves what was there before."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
    staging = target.parent / f".{target.name}.{secrets.token_hex(4)}.tmp"
    new, old = staging / "new", staging / "old"
    held = ExitStack()
    try:
        _remove_abandoned(target)
        staging.mkdir(parents=True)
        held.enter_context(_locked(staging))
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
        shutil.rmtree(staging, ignore_errors=True)
        held.close()


def _remove_abandoned(target: Path) -> None:
    """Clean up after killed writers. A live one holds the lock on its folder."""
    for folder in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.tmp"):
        with _locked(folder) as is_ours:
            if is_ours:
                if (folder / "old").exists() and not target.exists():
                    (folder / "old").rename(target)
                shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Try to lock a folder until the block or the process ends. Windows has no such locks."""
    with ExitStack() as stack:
        try:
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (ImportError, OSError):
            is_locked = False
        else:
            is_locked = True
        yield is_locked
