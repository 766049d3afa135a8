"""The command `onnx-io`. Importing the package does not import this."""

import io
import signal
import sys

from .._errors import OnnxIOError, printable
from .commands import app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # An exception, so that a save removes its temporary files.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app(prog_name="onnx-io")
    except (OnnxIOError, OSError) as error:  # the latter from a full stdout, say
        sys.exit(f"error: {printable(str(error))}")
