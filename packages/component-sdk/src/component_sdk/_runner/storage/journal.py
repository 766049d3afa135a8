"""Writes a run and its tasks to the store as they happen."""

import contextlib
import dataclasses
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from component_sdk._runner.disk import locks
from component_sdk._runner.flow.graph import Node
from component_sdk._runner.model.jobs import log_of
from component_sdk._runner.model.records import Run, TaskRecord
from component_sdk._runner.model.settings import Settings
from component_sdk._runner.model.values import Values
from component_sdk._runner.storage.store import RUNS, Store, as_column

RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")
LIVE_LOCK = "running.lock"


def mark_interrupted(record: TaskRecord) -> bool:
    """Whether the task was still to end."""
    unfinished = record.state in ("waiting", "running")
    if unfinished:
        record.state, record.reason = "cancelled", "the run was interrupted"
    return unfinished


@dataclass(eq=False)
class Entry:
    """A task's record, with what only the store and the report need."""

    number: int
    node: Node
    record: TaskRecord
    key: str | None = None
    folder: str | None = None
    """Where its log and outputs are: for a cached task, in the run that made them."""
    inputs: Values = field(default_factory=Values)
    outputs: Values = field(default_factory=Values)


class Journal:
    """A dry run is kept in memory alone."""

    def __init__(self, store: Store, graph: Node, settings: Settings) -> None:
        identifier = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
        self.run = Run(identifier, graph.name, "running", time.time())
        self.folder = store.root / RUNS / identifier
        self.workspace = settings.workspace or self.folder / "workspace"
        self.outputs = Values()
        self._store, self._graph, self._dry = store, graph, settings.dry_run
        self._entries: list[Entry] = []
        self._changed: dict[Entry, None] = {}

    @contextlib.contextmanager
    def recording(self, arguments: Values) -> Iterator[None]:
        """The run's lock is held throughout; a `running` run without it was killed."""
        with contextlib.ExitStack() as stack:
            if not self._dry:
                with self._store.exclusive():
                    self.folder.mkdir()
                    self.workspace.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(locks.locked(self.folder / LIVE_LOCK))
                    self._insert_run(arguments)
            try:
                yield
            finally:
                self._close()

    def add(self, node: Node, record: TaskRecord) -> Entry:
        entry = Entry(len(self._entries), node, record)
        self._entries.append(entry)
        self.run.tasks.append(record)
        self.note(entry)
        return entry

    def new_folder(self, entry: Entry) -> str:
        name = re.sub(r"[^\w.-]+", "-", entry.record.name, flags=re.ASCII)[-80:].strip("-")
        folder = os.path.join(self.folder, f"{entry.number}-{name}")
        os.mkdir(folder)
        open(log_of(folder), "w").close()
        return folder

    def note(self, entry: Entry) -> None:
        """Call after each change to the entry."""
        if entry.folder and entry.record.log is None:
            entry.record.log = Path(log_of(entry.folder))
        self._changed[entry] = None

    def flush(self) -> None:
        if not self._dry:
            for entry in self._changed:
                self._write_task(entry)
            self._store.flush()
        self._changed.clear()

    def _insert_run(self, arguments: Values) -> None:
        run, store = self.run, self._store
        store.write(
            "INSERT INTO runs VALUES (?, ?, ?, ?, NULL, ?, ?, ?)",
            *(run.id, run.name, run.state, run.started, as_column(store.encode(arguments))),
            *(as_column(store.encode(self.outputs)), as_column(self._graph.outline())),
        )
        store.flush()

    def _write_task(self, entry: Entry) -> None:
        record, store = entry.record, self._store
        details = {
            "reason": record.reason,
            "error": record.error and dataclasses.asdict(record.error),
            "parameters": entry.inputs.parameters,
            "outputs": store.encode(entry.outputs),
        }
        store.write(
            "INSERT OR REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(self.run.id, entry.number, record.name, entry.node.path, record.state),
            *(record.started, record.finished, record.attempts, entry.key),
            *(entry.folder and store.relative(entry.folder), as_column(details)),
        )

    def _close(self) -> None:
        run = self.run
        run.finished = time.time()
        if run.state == "running":
            run.state = "interrupted"
            for entry in self._entries:
                if mark_interrupted(entry.record):
                    self.note(entry)
        self._store.write(
            "UPDATE runs SET state = ?, finished = ?, outputs = ? WHERE id = ?",
            *(run.state, run.finished, as_column(self._store.encode(self.outputs)), run.id),
        )
        self.flush()
