"""`component-sdk runs`."""

from typing import Annotated

import typer

from component_sdk._cli.common import AsJson, Root, open_store, print_columns, print_json
from component_sdk._runner.model.formatting import duration, moment, tally
from component_sdk._runner.storage.history import count_states, list_runs


def runs_command(
    root: Root = None,
    limit: Annotated[int, typer.Option(min=0, help="The most runs to list; 0 for all.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the runs in the store, newest first.

    Example: component-sdk runs --limit 5
    """
    with open_store(root) as store:
        runs = [(run, count_states(store, run)) for run in list_runs(store)[: limit or None]]
    if as_json:
        fields = ("id", "name", "state", "started", "finished")
        print_json([{f: getattr(run, f) for f in fields} | {"tasks": n} for run, n in runs])
    elif runs:
        rows = [
            (run.id, run.name, run.state, moment(run.started), duration(run.seconds), tally(counts))
            for run, counts in runs
        ]
        print_columns([("RUN", "PIPELINE", "STATE", "STARTED", "TIME", "TASKS"), *rows])
    else:
        print(f"no runs in {store.root}")
