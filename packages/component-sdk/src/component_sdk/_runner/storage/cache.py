"""Finds a task's earlier result, and checks that it still holds.

A key covers what is known before the task runs. What is known only afterwards, such as the
modules and files that it used, is stored with the result as conditions to check at each look-up.
"""

import dataclasses
import json
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from component_sdk._runner.disk import conditions
from component_sdk._runner.disk.contents import combine, content_digest, digest_of, is_remote, stamp
from component_sdk._runner.model.jobs import Outcome
from component_sdk._runner.model.values import Artifact, Values
from component_sdk._runner.storage.store import Store, as_column

# A file's times may be this coarse, so a stamp says nothing of a file changed more recently.
_CLOCK_GRAIN_NS = 2_000_000_000
_MOST_CANDIDATES = 100
_REASONS = {
    "root": "the store moved",
    "project": "it uses files of its own, and the project or the working folder is another",
    "place": "the input '{name}' moved",
    "data": "the file '{name}' changed",
}


class Recipe(NamedTuple):
    """What a task's result is a function of. Each ingredient is named as a reason will name it."""

    task: str
    ingredients: dict[str, str]
    inputs: Values
    search_path: list[str]
    project: str = ""

    @property
    def key(self) -> str:
        return self.key_without(())

    def key_without(self, inputs: Sequence[str]) -> str:
        ignored = {f"the input '{name}'" for name in inputs}
        return digest_of(
            sorted(item for item in self.ingredients.items() if item[0] not in ignored)
        )


class Hit(NamedTuple):
    folder: str
    outputs: Values


def input_ingredients(inputs: Values) -> dict[str, str]:
    def identity(artifact: Artifact) -> list[object]:
        # A reader may go by the name of the user's file, as in `.gz`.
        name = os.path.basename(artifact.uri) if artifact.imported else ""
        return [artifact.digest, artifact.schema, artifact.metadata, name, artifact.beside]

    values = inputs.parameters | {
        name: [identity(artifact) for artifact in group] for name, group in inputs.artifacts.items()
    }
    return {f"the input '{name}'": digest_of(value) for name, value in values.items()}


class Cache:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._fingerprints: dict[tuple[str, ...], str] = {}
        # Results made during the run are not served in it, so what runs never depends on timing.
        self._last_result = store.read("SELECT coalesce(max(rowid), 0) FROM results")[0][0]

    def find(self, recipe: Recipe) -> Hit | str:
        """A result that holds, or the reason why there is none."""
        reasons = []
        for folder, noted, stored in self._candidates(recipe):
            reason = self._broken_condition(json.loads(noted), recipe)
            found = reason or self._intact(self._store.decode(json.loads(stored)))
            if isinstance(found, Values):
                return Hit(self._store.absolute(folder), found)
            reasons.append(found)
        return reasons[0] if reasons else self._difference(recipe)

    def save(self, recipe: Recipe, folder: str, outcome: Outcome) -> None:
        outputs = as_column(self._store.encode(outcome.outputs))
        subjects = [f"library:{name}" for name in outcome.libraries]
        # As this process has them, since it is the one that will look; a Dask worker's may differ.
        subjects += [subject for subject in outcome.conditions if subject.startswith("variable:")]
        subjects += self._places_named(outputs, recipe.inputs)
        noted = outcome.conditions | {s: self._present(s, recipe) for s in subjects}
        self._store.write(
            "INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?)",
            *(self._store.relative(folder), recipe.key, recipe.task),
            *(as_column(recipe.ingredients), as_column(noted), outputs),
        )

    def measure(self, uri: str) -> tuple[str, str]:
        """The digest and stamp of a file or folder, which is read only if its stamp is new."""
        mark, last_change = stamp(uri)
        settled = time.time_ns() - last_change > _CLOCK_GRAIN_NS
        path = as_column(self._store.relative(uri))
        known = self._store.read(
            "SELECT digest FROM digests WHERE path = ? AND stamp = ?", path, mark
        )
        if known:
            return known[0]["digest"], mark
        digest = content_digest(uri)
        if settled:
            self._store.write("INSERT OR REPLACE INTO digests VALUES (?, ?, ?)", path, mark, digest)
        return digest, mark

    def made_here(self, uri: str) -> Artifact | None:
        """An earlier task's output that is handed in again, as it and its neighbours now are."""
        folder = self._store.relative(os.path.dirname(os.path.dirname(uri)))
        if os.path.isabs(folder):
            return None
        for (stored,) in self._store.read("SELECT outputs FROM results WHERE folder = ?", folder):
            for group in self._store.decode(json.loads(stored)).artifacts.values():
                for artifact in group:
                    if artifact.uri == uri:
                        return self._measured(artifact)
        return None

    def _measured(self, artifact: Artifact) -> Artifact:
        if is_remote(artifact.uri):
            return artifact
        digests, marks = zip(*map(self.measure, artifact.paths), strict=True)
        return dataclasses.replace(artifact, digest=combine(digests), stamp=combine(marks))

    def _candidates(self, recipe: Recipe) -> Iterator[sqlite3.Row]:
        """Newest first, and the task's own before those of equal tasks, which may be random."""
        for whose in ("task = ?", "task != ?"):
            yield from self._store.read(
                "SELECT folder, conditions, outputs FROM results "
                f"WHERE key = ? AND {whose} AND rowid <= ? ORDER BY rowid DESC LIMIT ?",
                *(recipe.key, recipe.task, self._last_result, _MOST_CANDIDATES),
            )

    def _places_named(self, outputs: str, inputs: Values) -> list[str]:
        """A result that spells out a path holds only while that path is the right one."""

        def is_named(path: str) -> bool:
            return json.dumps(path)[1:-1] in outputs

        places = ["root:"] if is_named(str(self._store.root)) else []
        for name, group in inputs.artifacts.items():
            if any(is_named(self._store.relative(artifact.uri)) for artifact in group):
                places.append(f"place:{name}")
        return places

    def _present(self, subject: str, recipe: Recipe) -> str:
        kind, _, name = subject.partition(":")
        if kind == "root":
            return str(self._store.root)
        if kind == "project":
            return recipe.project
        if kind == "place":
            return digest_of([self._store.relative(a.uri) for a in recipe.inputs.artifacts[name]])
        memo = (subject, *recipe.search_path)
        if memo not in self._fingerprints:
            self._fingerprints[memo] = conditions.present(subject, recipe.search_path)
        return self._fingerprints[memo]

    def _broken_condition(self, noted: dict[str, str], recipe: Recipe) -> str:
        root = str(self._store.root)
        for subject, then in noted.items():
            kind, _, name = subject.partition(":")
            # Never remembered: an earlier task of this run may have written the file.
            if kind in ("data", "folder", "path"):
                holds = conditions.holds(subject, then, recipe.search_path, root)
            else:
                holds = self._present(subject, recipe) == then
            if not holds:
                return _REASONS.get(kind, "the {kind} '{name}' changed").format(
                    kind=kind, name=name
                )
        return ""

    def _intact(self, outputs: Values) -> Values | str:
        for name, group in outputs.artifacts.items():
            try:
                present = [self._measured(artifact) for artifact in group]
            except OSError:
                present = []
            if [a.digest for a in present] != [a.digest for a in group]:
                return f"its stored output '{name}' was changed or removed"
            group[:] = present
        return outputs

    def _difference(self, recipe: Recipe) -> str:
        query = "SELECT ingredients FROM results WHERE task = ? ORDER BY rowid DESC LIMIT 1"
        for (stored,) in self._store.read(query, recipe.task):
            then, now = json.loads(stored), recipe.ingredients
            changed = [name for name in now | then if then.get(name) != now.get(name)]
            if changed:
                return f"{' and '.join(changed)} changed"
        return "it has no earlier result"
