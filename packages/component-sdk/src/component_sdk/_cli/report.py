"""`component-sdk report`."""

from pathlib import Path
from typing import Annotated

import typer

from component_sdk._cli.common import RUN_HELP, Root, open_store
from component_sdk._files.writing import write_whole
from component_sdk._report import render
from component_sdk._runner.storage.history import LATEST, read_run


def report_command(
    run: Annotated[str, typer.Argument(help=RUN_HELP)] = LATEST,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="[default: report-RUN.html]"),
    ] = None,
    root: Root = None,
) -> None:
    """Write a run's graph, timings, metrics and logs as one HTML page that needs no network.

    Example: component-sdk report latest -o report.html
    """
    with open_store(root) as store:
        stored = read_run(store, run)
    output = output or Path(f"report-{stored.run.id}.html")
    write_whole(output, render(stored))
    print(output)
