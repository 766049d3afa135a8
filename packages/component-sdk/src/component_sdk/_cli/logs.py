"""`component-sdk logs`."""

from typing import Annotated

import typer

from component_sdk._cli.common import RUN_HELP, AsJson, Root, open_store, print_json
from component_sdk._errors import ArgumentError
from component_sdk._runner.model.records import TaskRecord
from component_sdk._runner.storage.history import LATEST, read_log, read_run


def logs_command(
    run: Annotated[str, typer.Argument(help=RUN_HELP)] = LATEST,
    task: Annotated[
        str | None,
        typer.Argument(help="A task's name; without its index, every iteration.  [default: all]"),
    ] = None,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Print what a run's tasks printed. A cached task shows the log of the run that made it.

    Example: component-sdk logs latest train
    """
    with open_store(root) as store:
        found = read_run(store, run).run
    records = [record for record in found.tasks if task is None or _is_named(record, task)]
    if task is not None and not records:
        names = ", ".join(dict.fromkeys(record.name.partition("[")[0] for record in found.tasks))
        raise ArgumentError(f"run {found.id} has no task '{task}'; it has {names}")
    logs = [(record, read_log(record) or _without_log(record)) for record in records]
    if as_json:
        print_json([{"name": r.name, "state": r.state, "log": text} for r, text in logs])
        return
    for record, text in logs:
        if text:
            if task != record.name:
                print(f"==> {record.name} ({record.state}) <==")
            print(text.removesuffix("\n"))


def _is_named(record: TaskRecord, name: str) -> bool:
    return record.name == name or record.name.startswith((f"{name}[", f"{name}/"))


def _without_log(record: TaskRecord) -> str:
    """A task may fail before it starts."""
    return record.error.in_full if record.error else ""
