"""The run store: one SQLite database, and a folder of files for each task that ran."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from component_sdk._errors import Error
from component_sdk._runner.disk import locks
from component_sdk._runner.disk.contents import DATABASE_NAME
from component_sdk._runner.execution import checkpoints
from component_sdk._runner.model.values import Artifact, Json, Values

FORMAT_VERSION = 1
RUNS = "runs"
_BUSY_SECONDS = 60
# Columns that hold users' text hold JSON, which carries any string.
_SCHEMA = f"""
BEGIN;
CREATE TABLE runs (
    id TEXT PRIMARY KEY, name TEXT, state TEXT, started REAL, finished REAL,
    arguments TEXT, outputs TEXT, outline TEXT
);
CREATE TABLE tasks (
    run TEXT, number INTEGER, name TEXT, node TEXT, state TEXT, started REAL, finished REAL,
    attempts INTEGER, key TEXT, folder TEXT, details TEXT, PRIMARY KEY (run, number)
) WITHOUT ROWID;
CREATE TABLE results (
    folder TEXT PRIMARY KEY, key TEXT, task TEXT, ingredients TEXT, conditions TEXT, outputs TEXT
);
CREATE INDEX results_by_key ON results (key);
CREATE INDEX results_by_task ON results (task);
CREATE TABLE digests (path TEXT PRIMARY KEY, stamp TEXT, digest TEXT);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class StoreError(Error):
    """The run store cannot be opened or written."""


class Store:
    """Writes are held back until `flush`, so the database is locked only for moments.

    Without `create`, a missing store reads as an empty one and nothing is made on disk.
    """

    def __init__(self, root: Path, *, create: bool) -> None:
        self.root = root
        self._prefix = os.path.join(root, "")
        self._pending: list[tuple[str, tuple[Any, ...]]] = []
        with self._reporting():
            if create:
                self._make_folders()
            if create or (root / DATABASE_NAME).exists():
                with self.exclusive():
                    self._database = self._connect(str(root / DATABASE_NAME))
            else:
                self._database = self._connect(":memory:")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._database.close()

    def exclusive(self) -> contextlib.AbstractContextManager[None]:
        """Held while the store is opened, a run is registered, or files are collected."""
        return locks.locked(self.root / f"{DATABASE_NAME}.lock")

    def read(self, query: str, *values: Any) -> list[sqlite3.Row]:
        with self._reporting():
            return self._database.execute(query, values).fetchall()

    def write(self, statement: str, *values: Any) -> None:
        self._pending.append((statement, values))

    def flush(self) -> None:
        if self._pending:
            with self._reporting(), self._database:
                self._database.execute("BEGIN IMMEDIATE")
                for statement, values in self._pending:
                    self._database.execute(statement, values)
            self._pending.clear()

    def relative(self, path: str) -> str:
        """Paths inside the store are kept relative to it, so that it can be moved."""
        return path.removeprefix(self._prefix)

    def absolute(self, path: str) -> str:
        return path if "://" in path else os.path.join(self.root, path)

    def encode(self, values: Values) -> Json:
        artifacts = {
            name: [vars(a) | {"uri": self.relative(a.uri)} for a in group]
            for name, group in values.artifacts.items()
        }
        return {"parameters": values.parameters, "artifacts": artifacts}

    def decode(self, stored: Json) -> Values:
        artifacts = {
            name: [Artifact(**a | {"uri": self.absolute(a["uri"])}) for a in group]
            for name, group in stored["artifacts"].items()
        }
        return Values(stored["parameters"], artifacts)

    def _make_folders(self) -> None:
        with contextlib.suppress(FileExistsError):
            self.root.mkdir(parents=True)
            (self.root / ".gitignore").write_text("*\n")
        for name in (RUNS, checkpoints.FOLDER):
            (self.root / name).mkdir(exist_ok=True)

    def _connect(self, location: str) -> sqlite3.Connection:
        database = sqlite3.connect(location, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            database.row_factory = sqlite3.Row
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise StoreError(
                    f"{location} is in store format {version}, and this release reads "
                    f"formats up to {FORMAT_VERSION}; upgrade component-sdk"
                )
            if version == 0:
                # An empty database has nothing to lose to a power cut.
                database.execute("PRAGMA synchronous = OFF")
                database.execute("PRAGMA journal_mode = WAL")
                database.executescript(_SCHEMA)
            database.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            database.close()
            raise
        return database

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"cannot use {self.root} as a run store: {error.strerror}") from None
        except sqlite3.Error as error:
            raise StoreError(f"cannot use {self.root / DATABASE_NAME}: {error}") from None


def as_column(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
