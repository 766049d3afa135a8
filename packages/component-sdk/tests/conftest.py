"""What keeps the whole suite quick."""

import os
import sys

import pytest


def pytest_configure():
    """The tests start many interpreters, and users' ones have .pyc files."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Dask comes last: once its threads run here, local workers can no longer be forked."""

    def needs_dask(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return "dask_client" in item.fixturenames or parameters.get("dask") == "dask"

    items.sort(key=needs_dask)
