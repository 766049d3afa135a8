"""The pipeline and the arguments that a command is given."""

import contextlib
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from component_sdk._targets import find_target

Target = Annotated[str, typer.Argument(help="FILE.py[:NAME], MODULE:NAME or a compiled FILE.yaml.")]
Pairs = Annotated[
    list[str] | None,
    typer.Argument(metavar="[NAME=VALUE]...", help="Arguments; lists and dicts as JSON."),
]
ArgumentsFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A JSON or YAML file of arguments.")
]


def load_target(target: str) -> Any:
    # What the user's file prints as it is imported is no part of the result.
    with contextlib.redirect_stdout(sys.stderr):
        return find_target(target)


@contextlib.contextmanager
def plain_warnings() -> Iterator[None]:
    """Show warnings as lines of text, without the package's own file and line."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(
            f"warning: {message}", file=sys.stderr
        )
        yield
