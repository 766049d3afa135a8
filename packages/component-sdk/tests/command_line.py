"""The command `component-sdk` in this process, which spares a test an interpreter's start."""

import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

from component_sdk._cli import main


def invoke(words, folder, **variables):
    """Run it in `folder`, and forget the modules that it imported from there."""
    out, error, status, before = io.StringIO(), io.StringIO(), 0, set(sys.modules)
    with (
        contextlib.chdir(folder),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(error),
        mock.patch.dict(os.environ, variables),
        mock.patch.multiple(sys, argv=["component-sdk", *map(str, words)], path=list(sys.path)),
    ):
        try:
            main()
        except SystemExit as ending:
            status = ending.code
    for name in sys.modules.keys() - before:
        if Path(getattr(sys.modules[name], "__file__", None) or "").is_relative_to(folder):
            del sys.modules[name]
    return subprocess.CompletedProcess(words, status, out.getvalue(), error.getvalue())
