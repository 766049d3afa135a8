import importlib.util
import itertools
import textwrap

import pytest
from toy_backend import TOY

_numbers = itertools.count()


@pytest.fixture
def load(tmp_path):
    """Import source text as a module, from a file so that its functions have a source."""

    def load_module(source):
        path = tmp_path / f"program_{next(_numbers)}.py"
        path.write_text(textwrap.dedent(source), encoding="utf-8")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return load_module


@pytest.fixture
def in_trace():
    """Make converted functions run their converted code, with no framework installed."""
    with TOY.tracing():
        yield
