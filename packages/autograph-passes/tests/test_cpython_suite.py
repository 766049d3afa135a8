"""CPython's own tests pass on standard modules whose every function is converted."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest

MODULES = [
    "base64",
    "colorsys",
    pytest.param("configparser", marks=pytest.mark.slow),
    pytest.param("difflib", marks=pytest.mark.slow),
    "fnmatch",
    "fractions",
    "getopt",
    "graphlib",
    "ipaddress",
    "optparse",
    "pprint",
    "quopri",
    "shlex",
    "string",
    "textwrap",
]


def run(folder, *arguments):
    script = Path(__file__).with_name("cpython_suite.py")
    done = subprocess.run(
        [sys.executable, script, *arguments], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("module", MODULES)
def test_no_new_failure(module, tmp_path):
    if not importlib.util.find_spec("test") or not importlib.util.find_spec(f"test.test_{module}"):
        pytest.skip("this Python was installed without its test suite")
    converted = run(tmp_path, module, "converted")
    assert converted["converted"] > 0
    assert converted["ran"] > 0
    failed_before = run(tmp_path, module)["failed"] if converted["failed"] else {}
    new = {test: text for test, text in converted["failed"].items() if test not in failed_before}
    assert not new
