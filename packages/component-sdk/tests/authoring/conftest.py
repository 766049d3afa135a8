import functools

import pytest
from authoring_helpers import Backend, load


@pytest.fixture
def module(tmp_path):
    """Imports source text from a file of its own."""
    return functools.partial(load, tmp_path)


@pytest.fixture
def backend(tmp_path):
    return Backend(tmp_path / "backend")
