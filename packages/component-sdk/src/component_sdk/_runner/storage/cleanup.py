"""Removes old runs, and the files that no remaining run uses."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from component_sdk._runner.disk.contents import remove_tree
from component_sdk._runner.execution import checkpoints, environments
from component_sdk._runner.storage.history import list_runs
from component_sdk._runner.storage.journal import RUN_ID
from component_sdk._runner.storage.store import RUNS, Store, StoreError

# The root may be a folder that the user keeps `runs` or `checkpoints` of their own in.
_OUR_CHECKPOINT = re.compile(r"[0-9a-f]{32}-\d+(\.modules)?")
_OUR_ENVIRONMENT = re.compile(r"[0-9a-f]{32}(\.lock)?")
# In an artifact's URI, a parameter or a link's target.
_TASK_FOLDER = re.compile(rf"({RUNS})[/\\]+({RUN_ID.pattern})[/\\]+([\w.-]+)", re.ASCII)


@dataclass(frozen=True)
class Collected:
    runs: list[str]
    size: int


def collect(store: Store, *, keep: int, older_than: float = 0, dry_run: bool) -> Collected:
    """Keep the `keep` newest runs of each pipeline, and all within `older_than` seconds."""
    if not (store.root / RUNS).is_dir():
        return Collected([], 0)
    with store.exclusive():
        runs, seen = list_runs(store), Counter[str]()
        kept, removed = set(), []
        for run in runs:
            if run.state == "running":
                raise StoreError(f"run {run.id} is in progress in {store.root}; wait until it ends")
            seen[run.name] += 1
            if seen[run.name] <= keep or time.time() - run.started < older_than:
                kept.add(run.id)
            else:
                removed.append(run.id)
        folders, keys = _in_use(store, kept)
        paths = list(_unused_paths(store.root, kept, folders, keys))
        size = sum(map(_size, paths))
        if not dry_run:
            # The records go first: a kill in between leaves files for the next collection.
            _forget(store, removed, folders)
            for path in paths:
                remove_tree(str(path))
    return Collected(removed, size)


def _in_use(store: Store, kept: set[str]) -> tuple[set[Path], set[str]]:
    """Task folders, relative to the root, and cache keys."""
    folders: set[Path] = set()
    keys = set()
    for run in kept:
        texts = [row[0] for row in store.read("SELECT arguments FROM runs WHERE id = ?", run)]
        for folder, key, details in store.read(
            "SELECT folder, key, details FROM tasks WHERE run = ?", run
        ):
            keys.add(key)
            texts += [folder or "", details]
        folders.update(Path(*found) for text in texts for found in _TASK_FOLDER.findall(text))
    pending = list(folders)
    while pending:
        targets = _link_targets(store.root / pending.pop())
        linked = {Path(*found) for text in targets for found in _TASK_FOLDER.findall(text)}
        pending += linked - folders
        folders |= linked
    return folders, keys


def _link_targets(folder: Path) -> Iterator[str]:
    for top, folders, files in os.walk(folder):
        for path in filter(os.path.islink, (os.path.join(top, name) for name in folders + files)):
            yield os.path.normpath(os.path.join(top, os.readlink(path)))


def _unused_paths(root: Path, kept: set[str], folders: set[Path], keys: set[str]) -> Iterator[Path]:
    still_used = {folder.parent for folder in folders}
    for run in _named(root / RUNS, RUN_ID):
        if run.name in kept:
            continue
        if run.relative_to(root) in still_used:
            yield from (path for path in run.iterdir() if path.relative_to(root) not in folders)
        else:
            yield run
    for path in _named(root / checkpoints.FOLDER, _OUR_CHECKPOINT):
        if path.name.partition("-")[0] not in keys:
            yield path
    if not kept:
        yield from _named(root / environments.FOLDER, _OUR_ENVIRONMENT)


def _forget(store: Store, runs: list[str], folders: set[Path]) -> None:
    for run in runs:
        store.write("DELETE FROM tasks WHERE run = ?", run)
        store.write("DELETE FROM runs WHERE id = ?", run)
    for (folder,) in store.read("SELECT folder FROM results"):
        if Path(folder) not in folders:
            store.write("DELETE FROM results WHERE folder = ?", folder)
    if runs:
        store.write("DELETE FROM digests")
    store.flush()


def _named(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    return [path for path in folder.glob("*") if pattern.fullmatch(path.name)]


def _size(path: Path) -> int:
    files = [os.path.join(top, name) for top, _, names in os.walk(path) for name in names]
    return sum(os.lstat(file).st_size for file in (files if path.is_dir() else [path]))
