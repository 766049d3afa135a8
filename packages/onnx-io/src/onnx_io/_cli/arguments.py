"""The arguments and options that several subcommands share."""

import fnmatch
import re
from decimal import Decimal
from typing import Annotated

import typer


def _tolerance(value: float) -> float:
    if not value >= 0:  # NaN too, under which nothing would differ
        raise typer.BadParameter("a tolerance is a number, 0 or more")
    return value


ModelPath = Annotated[str, typer.Argument(metavar="MODEL", help="An ONNX file.")]
Glob = Annotated[str, typer.Argument(metavar="GLOB", help="Only the names that match this glob.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Atol = Annotated[float, typer.Option(callback=_tolerance, help="The absolute difference allowed.")]
Rtol = Annotated[float, typer.Option(callback=_tolerance, help="The relative difference allowed.")]


def matches(name: str, glob: str) -> bool:
    """A name with brackets in it matches itself too."""
    return name == glob or fnmatch.fnmatchcase(name, glob)


def parse_size(text: str | None, option: str, *, least: int) -> int | None:
    if text is None:
        return None
    if match := re.fullmatch(r"\s*([0-9]+(?:\.[0-9]+)?)\s*(?:([kmgt])(i)?)?b?\s*", text.lower()):
        number, prefix, binary = match.groups(" ")
        size = int(Decimal(number) * (1024 if binary == "i" else 1000) ** " kmgt".index(prefix))
        if size >= least:
            return size
    raise typer.BadParameter(f"{option} takes a size such as 500MB or 2GiB, not {text!r}")
