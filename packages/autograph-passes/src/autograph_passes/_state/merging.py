"""Line up two outcomes for the same places, down to the arrays and numbers that differ."""

import dataclasses
import enum
import reprlib
from collections import OrderedDict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from autograph_passes._state.contents import Contents, access, label_of, with_contents, write
from autograph_passes._state.snapshot import Changes, Slot, Snapshot
from autograph_passes._state.specs import Mismatch, describe
from autograph_passes.backends import UNSET, Backend

Path = tuple[Slot, str]

_VALUE_TYPES = (bool, int, float, complex, str, bytes, range, slice, frozenset)


@dataclass(eq=False)
class Kept:
    """The same value on both paths."""

    value: Any


@dataclass(eq=False)
class Leaf:
    """An array or a number that goes through the graph."""

    path: Path
    first: Any
    second: Any
    merged: Any = UNSET

    @property
    def label(self) -> str:
        return self.path[1]


@dataclass(eq=False)
class Container:
    path: Path
    # The container on each path, or UNSET.
    stands_for: tuple[Any, Any]
    # Those of the two containers that were there before. The merged one is a new object.
    replaces: list[Any]
    children: dict[Any, "Tree"] = field(default_factory=dict)
    built: Any = UNSET

    @property
    def prototype(self) -> Any:
        return next(each for each in self.stands_for if each is not UNSET)


Tree = Kept | Leaf | Container


class Merger:
    """Merges slot by slot. The objects in `snapshot` must be rolled back."""

    def __init__(
        self,
        backend: Backend,
        snapshot: Snapshot,
        first: Changes,
        second: Changes,
        carried: Collection[Path] = (),
    ) -> None:
        self.leaves: list[Leaf] = []
        self.containers: list[Container] = []
        self.trees: dict[Slot, Tree] = {}
        self._backend = backend
        self._snapshot = snapshot
        self._changes = first, second
        self._carried = carried
        self._pairs: dict[tuple[int, int], Container] = {}
        self._open: set[tuple[int, int]] = set()

    def changed_slots(self) -> list[Slot]:
        slots: dict[Slot, None] = {}
        for changes in self._changes:
            for identity, after in changes.items():
                before = self._snapshot.original(identity)
                owner, label = self._snapshot.owner(identity), self._snapshot.label(identity)
                _require_one_order(label, owner, before, after)
                for key in {**before, **after}:
                    if before.get(key, UNSET) is not after.get(key, UNSET):
                        slots[identity, key] = None
        # Outer objects first: merging one may put those inside it out of reach.
        return sorted(slots, key=lambda slot: self._snapshot.depth(slot[0]))

    def values(self, slot: Slot) -> list[Any]:
        identity, key = slot
        original = self._snapshot.original(identity)
        return [changes.get(identity, original).get(key, UNSET) for changes in self._changes]

    def add(self, slot: Slot, first: Any, second: Any, *, may_be_unset: bool) -> None:
        identity, key = slot
        owner, label = self._snapshot.owner(identity), self._snapshot.label(identity)
        if isinstance(key, int) and isinstance(owner, Sequence) and _one_unset(first, second):
            original = self._snapshot.original(identity)
            lengths = [len(changes.get(identity, original)) for changes in self._changes]
            raise _length_mismatch(label, owner, lengths)
        self.trees[slot] = self.merge((slot, label_of(label, key)), first, second, may_be_unset)

    def replaced(self, slot: Slot) -> Container | None:
        """The merged container that has taken the place of the one that `slot` is in."""
        return next(
            (each for each in self.containers if slot[0] in map(id, each.replaces)),
            None,
        )

    def is_out_of_reach(self, slot: Slot, parameters: Collection[str]) -> bool:
        container, owner = self.replaced(slot), self._snapshot.owner(slot[0])
        return bool(
            container and not self._snapshot.is_shared(owner, container.path[0], parameters)
        )

    def forget(self, slot: Slot) -> None:
        """Leave out a slot, whole or half merged."""
        self.trees.pop(slot, None)
        self.leaves = [leaf for leaf in self.leaves if leaf.path[0] != slot]
        self.containers = [each for each in self.containers if each.path[0] != slot]
        self._pairs = {pair: each for pair, each in self._pairs.items() if each.path[0] != slot}
        self._open.clear()

    def merge(self, path: Path, first: Any, second: Any, may_be_unset: bool) -> Tree:
        one_unset = _one_unset(first, second)
        if one_unset and not may_be_unset:
            raise self._mismatch(path, first, second, "Give it a value beforehand.")
        present = [value for value in (first, second) if value is not UNSET]
        if not present:
            return Kept(UNSET)
        if path not in self._carried and self._needs_no_graph(present):
            return Kept(present[0])
        if all(self._backend.describe(value) for value in present):
            self.leaves.append(leaf := Leaf(path, first, second))
            return leaf
        if self._are_alike(present):
            return self._merge_contents(path, first, second, one_unset)
        if one_unset or first is second:
            return Kept(present[0])
        advice = "Only arrays and numbers, and containers of them, can depend on a traced value."
        raise self._mismatch(path, first, second, advice)

    def _needs_no_graph(self, present: list[Any]) -> bool:
        first, last = present[0], present[-1]
        if len(present) == 1:
            return first in self._snapshot or self._is_constant(first)
        if first is last:
            return True
        if type(first) is not type(last):
            return False
        if self._is_constant(first):
            return repr(first) == repr(last)
        # A device, say, of which each lookup makes a new object.
        is_opaque = not (access(first) or isinstance(first, tuple) or self._backend.describe(first))
        return is_opaque and (first == last) is True

    def _is_constant(self, value: Any) -> bool:
        if isinstance(value, slice):
            return all(map(self._is_constant, (value.start, value.stop, value.step)))
        return value is None or isinstance(value, _VALUE_TYPES)

    def _are_alike(self, present: list[Any]) -> bool:
        """Whether these are containers that one new container can stand for."""
        value = present[0]
        if type(value) is not type(present[-1]) or callable(value) or isinstance(value, enum.Enum):
            return False
        if isinstance(value, (tuple, list, dict)) or dataclasses.is_dataclass(value):
            return True
        found = access(value)
        # Two objects that were both there before may be told apart by identity alone.
        is_new = any(each not in self._snapshot for each in present)
        return found is not None and (found.registered or is_new or present[0] is present[-1])

    def _merge_contents(self, path: Path, first: Any, second: Any, one_unset: bool) -> Tree:
        pair = id(first), id(second)
        if pair in self._open:
            raise self._mismatch(path, first, second, "It contains itself: break the cycle.")
        if pair in self._pairs:
            return self._pairs[pair]
        one, other = map(self._contents, (first, second), self._changes)
        if not one_unset and isinstance(first, Sequence) and len(one) != len(other):
            raise _length_mismatch(path[1], first, [len(one), len(other)])
        _require_one_order(path[1], first, one, other)
        existing = [each for each in (first, second) if each in self._snapshot and access(each)]
        container = self._pairs[pair] = Container(path, (first, second), existing)
        self.containers.append(container)
        self._open.add(pair)
        for key in {**one, **other}:
            inner = path[0], label_of(path[1], key)
            values = one.get(key, UNSET), other.get(key, UNSET)
            container.children[key] = self.merge(inner, *values, one_unset)
        self._open.discard(pair)
        return container

    def _contents(self, value: Any, changes: Changes) -> Contents:
        if isinstance(value, tuple):
            return dict(enumerate(value))
        if id(value) in changes:
            return changes[id(value)]
        found = access(value)
        return found.read(value) if found else {}

    def _mismatch(self, path: Path, first: Any, second: Any, advice: str) -> Mismatch:
        return Mismatch(path[1], self._show(first), self._show(second), advice)

    def _show(self, value: Any) -> str:
        if value is UNSET:
            return "not set"
        if self._is_constant(value) or isinstance(value, enum.Enum):
            return reprlib.repr(value)
        spec = self._backend.describe(value)
        return describe(spec) if spec else f"a {type(value).__name__}"

    def install(self, values: Sequence[Any]) -> None:
        """Fill the slots, given a value for each leaf."""
        for leaf, value in zip(self.leaves, values, strict=True):
            leaf.merged = value
        for container in self.containers:
            container.built = UNSET
        updated: Changes = {}
        for (identity, key), tree in self.trees.items():
            contents = updated.setdefault(identity, dict(self._snapshot.original(identity)))
            contents[key] = build(tree)
        for identity, contents in updated.items():
            present = {key: value for key, value in contents.items() if value is not UNSET}
            write(self._snapshot.owner(identity), present)


def build(tree: Tree) -> Any:
    if isinstance(tree, Kept):
        return tree.value
    if isinstance(tree, Leaf):
        return tree.merged
    if tree.built is UNSET:
        contents = {key: build(child) for key, child in tree.children.items()}
        tree.built = with_contents(tree.prototype, contents)
    return tree.built


def _one_unset(first: Any, second: Any) -> bool:
    return (first is UNSET) != (second is UNSET)


def _require_one_order(label: str, container: Any, first: Contents, second: Contents) -> None:
    if type(container) is OrderedDict:
        one, other = [key for key in first if key in second], [k for k in second if k in first]
        if one != other:
            advice = "The order of its keys cannot depend on a traced value."
            raise Mismatch(label, "in one order", "in another", advice)


def _length_mismatch(label: str, sequence: Any, lengths: list[int]) -> Mismatch:
    first, second = (f"a {type(sequence).__name__} of length {length}" for length in lengths)
    advice = "Write into an array made beforehand instead, or under torch grow one with `cat`."
    return Mismatch(label, first, second, advice)
