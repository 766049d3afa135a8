"""Options and output that several commands share."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from component_sdk._runner.model.settings import DEFAULT_ROOT, ROOT_VARIABLE, resolve_root
from component_sdk._runner.storage.store import Store

Root = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER", help=f"The run store.  [default: ${ROOT_VARIABLE} or {DEFAULT_ROOT}]"
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
RUN_HELP = "A run's id, either end of it, or 'latest'."


def open_store(root: Path | None) -> Store:
    return Store(resolve_root(root), create=False)


def print_json(value: Any) -> None:
    """NaN and the infinities, which JSON lacks, become strings, as in protobuf's JSON."""
    print(json.dumps(json.loads(json.dumps(value, default=_plain), parse_constant=str), indent=2))


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _plain(value: Any) -> Any:
    """Paths and artifacts."""
    if isinstance(value, Path):
        return str(value)
    return {"uri": value.uri, "type": value.schema_title, "metadata": value.metadata}
