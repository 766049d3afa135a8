"""One clear error for a private name that a framework no longer has."""

import contextlib
from collections.abc import Iterator
from importlib import metadata

from autograph_passes._errors import BackendError


@contextlib.contextmanager
def private_hooks(framework: str, tested: str) -> Iterator[None]:
    """Stands around code that uses only the framework's private names, and none of the user's."""
    try:
        yield
    except (AttributeError, ImportError, TypeError) as error:
        raise BackendError(
            f"autograph-passes relies on a private part of {framework} that version "
            f"{metadata.version(framework)} lacks or has changed ({error}). Install a tested "
            f"version ({tested}), or a newer autograph-passes."
        ) from error
