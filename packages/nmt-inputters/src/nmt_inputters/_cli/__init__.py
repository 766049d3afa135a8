"""The command `nmt-inputters`."""

import sys

from .._errors import InputtersError, OptionError
from .commands import app


def main() -> None:
    try:
        app(prog_name="nmt-inputters")
    except InputtersError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, OptionError) else 1)
