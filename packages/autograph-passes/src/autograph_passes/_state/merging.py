"""Line up two outcomes for the same places, down to the arrays and numbers that differ."""

import dataclasses
import enum
import reprlib
from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from autograph_passes._state.contents import VALUE, Contents, access, label_of, with_contents, write
from autograph_passes._state.optional import MaybeNone, narrowed
from autograph_passes._state.provenance import spec_of
from autograph_passes._state.snapshot import Changes, Slot, Snapshot
from autograph_passes._state.specs import RETURN_VALUE, Mismatch, describe
from autograph_passes._state.trace import THREAD, Facts
from autograph_passes._state.traced_items import Packing, TracedItems, capacity_of
from autograph_passes.backends import UNSET, Backend, Recording


class Path(NamedTuple):
    """A place inside the value of a slot."""

    slot: Slot
    label: str
    # Tells apart the arrays that hold the items of one list.
    part: object = None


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
        return self.path.label


@dataclass(eq=False)
class Container:
    """A tuple, a list, a dict or another object, whose contents differ."""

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


@dataclass(eq=False)
class Placeholder:
    """A `MaybeNone` or a `TracedItems`, which `make` puts together from its merged parts."""

    path: Path
    parts: list["Tree"]
    make: Callable[[list[Any]], Any]
    # For a `TracedItems`: the items that it stands for on each path, and their packing.
    items: tuple[Sequence[Any], Sequence[Any]] = (), ()
    packing: Packing | None = None
    built: Any = UNSET


Tree = Kept | Leaf | Container | Placeholder


@dataclass(frozen=True)
class Outcome:
    """What one path did."""

    changes: Changes = field(default_factory=dict)
    # Where further operations of the path go. None for the enclosing graph.
    recording: Recording | None = None
    facts: Facts = field(default_factory=dict)


class Merger:
    """Merges slot by slot. The objects in `snapshot` must be rolled back.

    The paths in `carried` go through the graph even where they do not differ.
    """

    def __init__(
        self,
        backend: Backend,
        snapshot: Snapshot,
        first: Outcome,
        second: Outcome,
        carried: Collection[Path] = (),
    ) -> None:
        self.leaves: list[Leaf] = []
        self.containers: list[Container] = []
        self.placeholders: list[Placeholder] = []
        self.trees: dict[Slot, Tree] = {}
        self.backend = backend
        self._snapshot = snapshot
        self._outcomes = first, second
        self._changes = first.changes, second.changes
        self._carried = carried
        self._pairs: dict[tuple[int, int], Container] = {}
        self._open: set[tuple[int, int]] = set()

    def changed_slots(self, earlier: Collection[Slot] = ()) -> list[Slot]:
        """The `earlier` slots and those that a path has changed. A resized list is one slot."""
        slots: dict[Slot, None] = {}
        for changes in self._changes:
            for identity, after in changes.items():
                before = self._snapshot.original(identity)
                owner, label = self._snapshot.owner(identity), self._snapshot.label(identity)
                _require_one_order(label, owner, before, after)
                if type(owner) is list and _is_resized([*before.values()], [*after.values()]):
                    slots[identity, VALUE] = None
                for key in {**before, **after}:
                    if before.get(key, UNSET) is not after.get(key, UNSET):
                        slots[identity, key] = None
        # Outer objects first: merging one may put those inside it out of reach.
        ordered = sorted(slots, key=lambda slot: self._snapshot.depth(slot[0]))
        slots = dict.fromkeys([*earlier, *ordered])
        return [slot for slot in slots if slot[1] is VALUE or (slot[0], VALUE) not in slots]

    def _is_whole_list(self, slot: Slot) -> bool:
        return slot[1] is VALUE and type(self._snapshot.owner(slot[0])) is list

    def values(self, slot: Slot) -> list[Any]:
        """What each path has left in `slot`."""
        identity, key = slot
        original = self._snapshot.original(identity)
        contents = [changes.get(identity, original) for changes in self._changes]
        if self._is_whole_list(slot):
            return [list(each.values()) for each in contents]
        return [each.get(key, UNSET) for each in contents]

    def add(self, slot: Slot, first: Any, second: Any, *, may_be_unset: bool) -> None:
        """Merge the two values for `slot`."""
        identity, key = slot
        owner, label = self._snapshot.owner(identity), self._snapshot.label(identity)
        if isinstance(key, int) and isinstance(owner, Sequence) and _one_unset(first, second):
            original = self._snapshot.original(identity)
            lengths = [len(changes.get(identity, original)) for changes in self._changes]
            raise length_mismatch(label, owner, lengths)
        self.trees[slot] = self.merge(Path(slot, label_of(label, key)), first, second, may_be_unset)

    def existed(self, value: object) -> bool:
        """Whether this object was there before the paths."""
        return value in self._snapshot

    def _composites(self) -> list[Container | Placeholder]:
        return [*self.containers, *self.placeholders]

    def paths(self) -> set[Path]:
        """The paths of all that has been merged."""
        return {leaf.path for leaf in self.leaves} | {each.path for each in self._composites()}

    def is_changed(self, value: object) -> bool:
        """Whether a path has written to this object."""
        return any(id(value) in changes for changes in self._changes)

    def replaced(self, slot: Slot) -> Container | None:
        """The merged container that has taken the place of the one that `slot` is in."""
        return next(
            (each for each in self.containers if slot[0] in map(id, each.replaces)),
            None,
        )

    def is_out_of_reach(self, slot: Slot, parameters: Collection[str]) -> bool:
        """Whether `slot` is in a container that has been replaced and has no other name."""
        if slot[0] in THREAD.shared:
            return False
        container, owner = self.replaced(slot), self._snapshot.owner(slot[0])
        return bool(
            container and not self._snapshot.is_shared(owner, container.path.slot, parameters)
        )

    def forget(self, slot: Slot) -> None:
        """Leave out a slot, whole or half merged."""
        self.trees.pop(slot, None)
        self.leaves = [leaf for leaf in self.leaves if leaf.path.slot != slot]
        self.containers = [each for each in self.containers if each.path.slot != slot]
        self.placeholders = [each for each in self.placeholders if each.path.slot != slot]
        self._pairs = {pair: each for pair, each in self._pairs.items() if each.path.slot != slot}
        self._open.clear()

    def merge(self, path: Path, first: Any, second: Any, may_be_unset: bool) -> Tree:
        """The tree that stands for two values."""
        if first is not second:
            first, second = map(narrowed, (first, second), (each.facts for each in self._outcomes))
        one_unset = _one_unset(first, second)
        if one_unset and not may_be_unset:
            raise self._mismatch(path, first, second, "Give it a value beforehand.")
        present = [value for value in (first, second) if value is not UNSET]
        if not present:
            return Kept(UNSET)
        if path not in self._carried and self._needs_no_graph(present):
            return Kept(present[0])
        if self.is_optional(path, present):
            return self._merge_optional(path, first, second)
        if all(self.backend.describe(value) for value in present):
            self.leaves.append(leaf := Leaf(path, first, second))
            return leaf
        if self._are_alike(present):
            return self._merge_contents(path, first, second, one_unset)
        if one_unset or first is second:
            return Kept(present[0])
        advice = "Only arrays and numbers, and containers of them, can depend on a traced value."
        raise self._mismatch(path, first, second, advice)

    def is_optional(self, path: Path, present: list[Any]) -> bool:
        """Whether a `MaybeNone` is to stand for these."""
        if any(type(value) is MaybeNone for value in present):
            return True
        others = [value for value in present if value is not None]
        if len(others) != 1 or len(present) != 2 or path.label == RETURN_VALUE:
            return False
        return bool(self.backend.describe(others[0])) or self._are_alike(others)

    def _merge_optional(self, path: Path, first: Any, second: Any) -> Tree:
        def split(value: Any) -> tuple[Any, Any]:
            if type(value) is MaybeNone:
                return value._is_none, value._value
            if value is UNSET:
                return UNSET, UNSET
            return (True, UNSET) if value is None else (False, value)

        def make(parts: list[Any]) -> Any:
            is_none, value = parts
            if type(is_none) is not bool:
                return MaybeNone(is_none, value)
            return None if is_none else value

        flags, values = zip(split(first), split(second), strict=True)
        parts = [
            self.merge(Path(path.slot, f"{path.label} is None"), flags[0], flags[1], True),
            self.merge(path, values[0], values[1], True),
        ]
        self.placeholders.append(placeholder := Placeholder(path, parts, make))
        return placeholder

    def capacity(self, path: Path, first: Sequence[Any], second: Sequence[Any]) -> int:
        """How many items to make room for, under a back end with fixed shapes."""
        return max(capacity_of(first), capacity_of(second))

    def merge_items(self, path: Path, first: Sequence[Any], second: Sequence[Any]) -> Tree:
        """The `TracedItems` that stands for the ends of two sequences."""
        packing = Packing(self.backend, path.label, first, second)
        capacity = None if self.backend.resizes else self.capacity(path, first, second)
        arrays = []
        for items, outcome in zip((first, second), self._outcomes, strict=True):
            with outcome.recording.resumed() if outcome.recording else nullcontext():
                arrays.append(packing.arrays(items, capacity))
        # The path tells a loop's later runs whether they still carry the same arrays.
        parts = [
            self.merge(
                Path(path.slot, path.label, (index, capacity, packing.form)), one, other, False
            )
            for index, (one, other) in enumerate(zip(*arrays, strict=True))
        ]
        placeholder = Placeholder(
            path, parts, lambda merged: packing.build(merged, capacity), (first, second), packing
        )
        self.placeholders.append(placeholder)
        return placeholder

    def _needs_no_graph(self, present: list[Any]) -> bool:
        first, last = present[0], present[-1]
        if len(present) == 1:
            return first in self._snapshot or self._is_constant(first)
        if first is last:
            return True
        if type(first) is not type(last) or type(first) is MaybeNone:
            return False
        if self._is_constant(first):
            return repr(first) == repr(last)
        # A device, say, of which each lookup makes a new object.
        is_opaque = not (access(first) or isinstance(first, tuple) or self.backend.describe(first))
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
        ends = self._cut_resized_ends(path, first, second, one, other)
        _require_one_order(path.label, first, one, other)
        existing = [each for each in (first, second) if each in self._snapshot and access(each)]
        container = self._pairs[pair] = Container(path, (first, second), existing)
        self.containers.append(container)
        self._open.add(pair)
        for key in {**one, **other}:
            inner = Path(path.slot, label_of(path.label, key))
            values = one.get(key, UNSET), other.get(key, UNSET)
            container.children[key] = self.merge(inner, *values, one_unset)
        if ends:
            container.children[len(container.children)] = self.merge_items(path, *ends)
        self._open.discard(pair)
        return container

    def _cut_resized_ends(
        self, path: Path, first: Any, second: Any, one: Contents, other: Contents
    ) -> tuple[list[Any], list[Any]] | None:
        """Of two sequences of different or traced lengths, take out all that cannot be paired."""
        sequence = second if first is UNSET else first
        items = [list(each.values()) for each in (one, other)]
        present = [
            each for each, value in zip(items, (first, second), strict=True) if value is not UNSET
        ]
        if not isinstance(sequence, Sequence) or not _is_resized(present[0], present[-1]):
            return None
        paired = min(_plain_start(each) for each in present)
        # Two tuples of fixed lengths are records, unless one plainly extends the other.
        is_list = type(sequence) is list or any(_plain_start(each) < len(each) for each in present)
        extends = all(a is b for a, b in zip(*items, strict=False)) and path.label != RETURN_VALUE
        if not (self.backend.packs and type(sequence) in (list, tuple) and (is_list or extends)):
            raise length_mismatch(path.label, sequence, [len(one), len(other)])
        for contents in (one, other):
            for key in range(paired, len(contents)):
                del contents[key]
        return items[0][paired:], items[1][paired:]

    def _contents(self, value: Any, changes: Changes) -> Contents:
        if isinstance(value, tuple):
            return dict(enumerate(value))
        if id(value) in changes:
            return dict(changes[id(value)])
        found = access(value)
        return found.read(value) if found else {}

    def _mismatch(self, path: Path, first: Any, second: Any, advice: str) -> Mismatch:
        return Mismatch(path.label, self._show(first), self._show(second), advice)

    def _show(self, value: Any) -> str:
        if value is UNSET:
            return "not set"
        if self._is_constant(value) or isinstance(value, enum.Enum):
            return reprlib.repr(value)
        spec = spec_of(self.backend, value)
        return describe(spec) if spec else f"a {type(value).__name__}"

    def install(self, values: Sequence[Any]) -> None:
        """Fill the slots, given a value for each leaf."""
        for leaf, value in zip(self.leaves, values, strict=True):
            leaf.merged = value
        for composite in self._composites():
            composite.built = UNSET
        updated: Changes = {}
        for (identity, key), tree in self.trees.items():
            contents = updated.setdefault(identity, dict(self._snapshot.original(identity)))
            if self._is_whole_list((identity, key)):
                updated[identity] = dict(enumerate(build(tree)))
            else:
                contents[key] = build(tree)
        for identity, contents in updated.items():
            present = {key: value for key, value in contents.items() if value is not UNSET}
            write(self._snapshot.owner(identity), present)


def build(tree: Tree) -> Any:
    """The merged value, once the leaves have theirs."""
    if isinstance(tree, Kept):
        return tree.value
    if isinstance(tree, Leaf):
        return tree.merged
    if tree.built is UNSET and isinstance(tree, Placeholder):
        tree.built = tree.make([build(part) for part in tree.parts])
    elif tree.built is UNSET and isinstance(tree, Container):
        contents = {key: build(child) for key, child in tree.children.items()}
        tree.built = with_contents(tree.prototype, contents)
    return tree.built


def _plain_start(items: Sequence[Any]) -> int:
    """How many items come before the first `TracedItems`."""
    return next((at for at, item in enumerate(items) if type(item) is TracedItems), len(items))


def _is_resized(first: Sequence[Any], second: Sequence[Any]) -> bool:
    return not len(first) == len(second) == _plain_start(first) == _plain_start(second)


def _one_unset(first: Any, second: Any) -> bool:
    return (first is UNSET) != (second is UNSET)


def _require_one_order(label: str, container: Any, first: Contents, second: Contents) -> None:
    if type(container) is OrderedDict:
        one, other = [key for key in first if key in second], [k for k in second if k in first]
        if one != other:
            advice = "The order of its keys cannot depend on a traced value."
            raise Mismatch(label, "in one order", "in another", advice)


def length_mismatch(label: str, sequence: Any, lengths: list[int]) -> Mismatch:
    """The mismatch of two sequences that cannot become one of traced length."""
    first, second = (f"a {type(sequence).__name__} of length {length}" for length in lengths)
    advice = "Give it one length on every path, or make it a list that is appended to."
    return Mismatch(label, first, second, advice)
