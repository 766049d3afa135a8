"""The command `nmt-inputters`."""

import io
import logging
import sys

from .._errors import InputtersError, OptionError
from .._messages import log, option_style
from .commands import app
from .output import as_flag


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a path that it cannot spell
    style = option_style.set(as_flag)
    warnings = logging.StreamHandler()
    warnings.setFormatter(logging.Formatter("warning: %(message)s"))
    log.addHandler(warnings)
    try:
        app(prog_name="nmt-inputters")
    except InputtersError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, OptionError) else 1)
    finally:
        log.removeHandler(warnings)
        option_style.reset(style)
