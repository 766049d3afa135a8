"""The back ends in use. One is loaded only once the program has imported its framework."""

import importlib
import sys

from autograph_passes.backends._protocol import Backend

PLAIN_TYPES = frozenset({bool, int, float, str, type(None), list, tuple, dict, range})
# The `staged_names` of all the back ends.
STAGED_NAMES: set[str] = set()

_not_loaded = {"torch": "_torch.backend", "jax": "_jax"}
_loaded: list[Backend] = []


def register(backend: Backend) -> None:
    """Stage control flow on the traced values of one more framework.

    Args:
        backend: An instance of a subclass of `Backend`. Registering it again does nothing.

    Raises:
        TypeError: If it is anything else.
    """
    if not isinstance(backend, Backend):
        raise TypeError(f"register() takes an instance of Backend, not {backend!r}")
    if backend not in _loaded:
        _loaded.append(backend)
        STAGED_NAMES.update(backend.staged_names)


def backends() -> list[Backend]:
    """The registered back ends, and those of the frameworks that have been imported."""
    for framework in _not_loaded:
        if sys.modules.get(framework) is not None:
            _load(framework)
            return backends()
    return _loaded


def _load(framework: str) -> None:
    global _not_loaded
    if module := _not_loaded.get(framework):
        register(importlib.import_module(f"{__package__}.{module}").BACKEND)
        # Replaced, not changed: another thread may be going through it.
        _not_loaded = {name: path for name, path in _not_loaded.items() if name != framework}


def tracing_backend() -> Backend | None:
    """The back end that this thread is tracing with, if any."""
    torch = sys.modules.get("torch")
    # torch.compile reads the original's bytecode, and falls back to Python where it has to. It
    # could not follow the loading of a back end, so this test cannot be in one.
    if torch is not None and torch.compiler.is_dynamo_compiling():
        return None
    for backend in backends() if _not_loaded else _loaded:
        if backend.is_tracing():
            return backend
    return None


def backend_of(*values: object) -> Backend | None:
    """The back end that is tracing one of `values`, or None if they are all plain."""
    for value in values:
        if type(value) not in PLAIN_TYPES:
            for backend in backends():
                if backend.is_traced(value):
                    return backend
    return None
