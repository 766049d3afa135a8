"""`component-sdk gc`."""

from typing import Annotated

import typer

from component_sdk._cli.common import AsJson, Root, open_store, print_json
from component_sdk._runner.storage.cleanup import collect

_DAY_SECONDS = 24 * 3600


def gc_command(
    root: Root = None,
    keep: Annotated[
        int, typer.Option(min=0, help="How many of each pipeline's newest runs stay.")
    ] = 10,
    older_than: Annotated[
        float, typer.Option(min=0, metavar="DAYS", help="Remove only runs older than this.")
    ] = 0,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go; remove nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Remove old runs, and the results and checkpoints that no remaining run uses.

    Example: component-sdk gc --keep 3
    """
    from rich.filesize import decimal

    with open_store(root) as store:
        gone = collect(store, keep=keep, older_than=older_than * _DAY_SECONDS, dry_run=dry_run)
    if as_json:
        print_json({"runs": gone.runs, "bytes": gone.size})
    else:
        runs = f"{len(gone.runs)} run{'' if len(gone.runs) == 1 else 's'}"
        print(f"{'would remove' if dry_run else 'removed'} {runs} and {decimal(gone.size)}")
