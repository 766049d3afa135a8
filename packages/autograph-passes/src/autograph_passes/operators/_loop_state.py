"""What a loop carries from one iteration to the next, and the lists that it appends to."""

from collections.abc import Sequence
from typing import Any

from autograph_passes._state.merging import (
    Container,
    Kept,
    Merger,
    Outcome,
    Path,
    Placeholder,
    Tree,
    build,
)
from autograph_passes._state.snapshot import Changes
from autograph_passes._state.specs import Mismatch
from autograph_passes._state.traced_items import TracedItems, capacity_of, take_apart
from autograph_passes.backends import UNSET, Backend
from autograph_passes.operators._aliases import require_sole_owner


class LoopState(Merger):
    """Merges the values before a loop with those after one run of its body."""

    _trips: Any = None
    # Whether the loop makes exactly `_trips` iterations.
    _is_fixed = False
    _allows_none = False
    # What the run that is being merged had in the place of each list's traced items.
    _stand_ins: dict[Path, TracedItems]

    def after(
        self, iteration: Outcome, trips: Any, *, is_fixed: bool, allows_none: bool
    ) -> "LoopState":
        """The state, still empty, for an iteration that began with this one installed."""
        state = LoopState(self.backend, self._snapshot, Outcome(), iteration, self.paths())
        state._trips, state._is_fixed, state._allows_none = trips, is_fixed, allows_none
        state._stand_ins = {each.path: each.built for each in self.placeholders if each.packing}
        return state

    def form(self) -> set[object]:
        """Equal for two states that carry the same containers and placeholders."""
        packed = {(each.path, each.packing and each.packing.form) for each in self.placeholders}
        return {*(container.path for container in self.containers), *packed}

    def require_placeholders_of(self, earlier: "LoopState") -> None:
        """A list that grew in one run and not in the next would never settle."""
        paths = {each.path for each in self.placeholders}
        for each in earlier.placeholders:
            if each.path not in paths and each.path.slot in self.trees:
                raise Mismatch(each.path.label, "of one form", "of another", _FINAL_FORM)

    def is_optional(self, path: Path, present: list[Any]) -> bool:
        """A None from before the loop is carried only if peeling has not got rid of it."""
        if present[0] is None and not self._allows_none:
            return False
        return super().is_optional(path, present)

    def merge_items(self, path: Path, first: Sequence[Any], second: Sequence[Any]) -> Tree:
        """Refuse what unrolling, or staging the first iteration by itself, does better."""
        stand_in = self._stand_ins.get(path)
        traced = [item for item in second if type(item) is TracedItems]
        if stand_in is not None and not traced:
            raise Mismatch(path.label, "of one length", "of another", _FINAL_FORM)
        is_steady = all(item is stand_in for item in traced) and not _has_traced(first)
        if self._is_fixed and (self.backend.resizes or not is_steady) and not _has_traced(first):
            raise Mismatch(
                path.label, "of one length", "of another", "Unrolled, it has a plain one."
            )
        return super().merge_items(path, first, second)

    def capacity(self, path: Path, first: Sequence[Any], second: Sequence[Any]) -> int:
        """Room for the items of all the iterations."""
        stand_in = self._stand_ins.get(path)
        step = capacity_of(second) - capacity_of(first if stand_in is None else [stand_in])
        if step > 0 and type(self._trips) is not int:
            advice = (
                f"Under {self.backend.name} a list can grow only in a loop with a plain bound, "
                "such as `for _ in range(100)` with a `break`."
            )
            raise Mismatch(path.label, "a list of one length", "a longer one", advice)
        return capacity_of(first) + (step * self._trips if step > 0 else 0)

    def finish(self, values: Sequence[Any]) -> None:
        """Install the loop's results. A list that grew in every iteration is a plain one again."""
        for leaf, value in zip(self.leaves, values, strict=True):
            leaf.merged = value
        for container in self.containers:
            last = container.children.get(len(container.children) - 1)
            if isinstance(last, Placeholder) and (count := self._final_count(last)) is not None:
                _spell_out(container, last, count)
        self.install(values)

    def _final_count(self, placeholder: Placeholder) -> int | None:
        first, second = placeholder.items
        if not (self._is_fixed and placeholder.packing) or _has_traced(first):
            return None
        return len(first) + (len(second) - 1) * int(self._trips)


_FINAL_FORM = "Give it its lasting form before the loop."


def _has_traced(items: Sequence[Any]) -> bool:
    return TracedItems in map(type, items)


def _spell_out(container: Container, placeholder: Placeholder, count: int) -> None:
    placeholder.built = UNSET
    items, start = build(placeholder), len(container.children) - 1
    del container.children[start]
    container.children |= {start + index: Kept(items.item(index)) for index in range(count)}


class Collected:
    """The items that an iteration has appended to `lists`, taken out of its `changes`."""

    def __init__(self, backend: Backend, lists: Sequence[list[Any]], changes: Changes) -> None:
        self.leaves: list[Any] = []
        self._records: list[Any] = []
        appended = [
            (each, [*changes.pop(id(each)).values()][len(each) :])
            for each in lists
            if id(each) in changes
        ]
        self._structures = [
            (each, [take_apart(backend, item, self.leaves, self._records) for item in items])
            for each, items in appended
        ]

    def require_own_items(self, state: Merger) -> None:
        """Raise if an item is an object that was there before, or that the loop carries on."""
        require_sole_owner(self._records, state)
        if any(map(state.existed, self._records)):
            raise Mismatch("", "one object", "an item of a list too", "Append a copy instead.")

    def extend_lists(self, columns: Sequence[Sequence[Any]], trips: Any) -> None:
        """Append the items of all the iterations."""
        for index in range(trips if self._structures else 0):
            leaves = (column[index] for column in columns)
            for each, structures in self._structures:
                each.extend(structure.filled(leaves, []) for structure in structures)
