"""The command `nmt-inputters`."""

import io
import sys

from .._errors import InputtersError, OptionError
from .commands import app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a path that it cannot spell
    try:
        app(prog_name="nmt-inputters")
    except InputtersError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, OptionError) else 1)
