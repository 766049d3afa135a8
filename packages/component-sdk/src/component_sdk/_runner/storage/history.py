"""Reads past runs back from the store."""

import json
import re
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from component_sdk._runner.disk import locks
from component_sdk._runner.model.jobs import log_of
from component_sdk._runner.model.records import Failure, Run, TaskRecord, TaskState
from component_sdk._runner.model.values import Json, Values
from component_sdk._runner.storage.journal import LIVE_LOCK, mark_interrupted
from component_sdk._runner.storage.store import RUNS, Store, StoreError

LATEST = "latest"
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")


@dataclass
class StoredTask:
    record: TaskRecord
    node: str
    parameters: Json
    outputs: Values


@dataclass
class StoredRun:
    run: Run
    arguments: Values
    outputs: Values
    outline: Json
    tasks: list[StoredTask]


def list_runs(store: Store) -> list[Run]:
    """Newest first, without their tasks and outputs."""
    query = "SELECT id, name, state, started, finished FROM runs ORDER BY rowid DESC"
    runs = [Run(*row) for row in store.read(query)]
    for run in runs:
        if run.state == "running" and not locks.is_locked(store.root / RUNS / run.id / LIVE_LOCK):
            # Read again: it may have ended in good order since the first look.
            ((state, run.finished),) = store.read(
                "SELECT state, finished FROM runs WHERE id = ?", run.id
            )
            run.state = "interrupted" if state == "running" else state
    return runs


def count_states(store: Store, run: Run) -> dict[TaskState, int]:
    counts: dict[TaskState, int] = {}
    for state, count in store.read(
        "SELECT state, count(*) FROM tasks WHERE run = ? GROUP BY 1", run.id
    ):
        record = TaskRecord("", state)
        if run.state == "interrupted":
            mark_interrupted(record)
        counts[record.state] = counts.get(record.state, 0) + count
    return counts


def read_run(store: Store, wanted: str) -> StoredRun:
    """`wanted` is `latest`, or a run's id or either end of it."""
    runs = list_runs(store)
    if not runs:
        raise StoreError(f"there are no runs in {store.root}")
    matches = [run for run in runs if run.id.startswith(wanted) or run.id.endswith(wanted)]
    matches = runs[:1] if wanted == LATEST else matches
    if len(matches) != 1:
        found = f"{len(matches)} runs match" if matches else "no run matches"
        raise StoreError(f"{found} '{wanted}' in {store.root}; `component-sdk runs` lists them")
    return read_details(store, matches[0])


def read_details(store: Store, run: Run) -> StoredRun:
    """Fill in the tasks and outputs of a run from `list_runs`."""
    (row,) = store.read("SELECT arguments, outputs, outline FROM runs WHERE id = ?", run.id)
    arguments, outputs, outline = map(json.loads, row)
    rows = store.read("SELECT * FROM tasks WHERE run = ? ORDER BY number", run.id)
    tasks = [_read_task(store, row) for row in rows]
    run.tasks = [task.record for task in tasks]
    if run.state == "interrupted":
        for record in run.tasks:
            mark_interrupted(record)
    stored = StoredRun(run, store.decode(arguments), store.decode(outputs), outline, tasks)
    run.outputs = stored.outputs.for_user(frozenset(outline.get("artifact_lists", ())))
    return stored


def read_log(record: TaskRecord, last_bytes: int | None = None) -> str:
    """The log as a terminal would leave it: no colour codes, and each progress bar's last state."""
    if record.log is None or not record.log.exists():
        return ""
    with record.log.open("rb") as file:
        skipped = 0 if last_bytes is None else max(0, record.log.stat().st_size - last_bytes)
        file.seek(skipped)
        text = _TERMINAL_CODE.sub("", file.read().decode("utf-8", "replace"))
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return (f"[{skipped:,} earlier bytes are in {record.log}]\n" if skipped else "") + "\n".join(
        lines
    )


def _read_task(store: Store, row: sqlite3.Row) -> StoredTask:
    details = json.loads(row["details"])
    record = TaskRecord(
        row["name"],
        row["state"],
        details["reason"],
        row["started"],
        row["finished"],
        row["attempts"],
        log=row["folder"] and Path(log_of(store.absolute(row["folder"]))),
        error=details["error"] and Failure(**details["error"]),
    )
    outputs = store.decode(details["outputs"])
    record.outputs = outputs.for_user(frozenset())
    return StoredTask(record, row["node"], details["parameters"], outputs)
