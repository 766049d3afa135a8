"""Lists and tuples whose length is traced.

Such a list stays the user's own object, so that all its names see an `append`. One element, a
`TracedItems`, stands in it for a traced number of items.
"""

import dataclasses
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from autograph_passes._state.contents import access, with_contents
from autograph_passes._state.optional import MaybeNone
from autograph_passes._state.provenance import as_python_number, note_merged, spec_of
from autograph_passes._state.snapshot import differ
from autograph_passes._state.specs import Mismatch, join_items
from autograph_passes._state.trace import THREAD, Site, refusal, threads_with_placeholders
from autograph_passes.backends import Backend, Column, Spec

TRACED_LENGTH = (
    "the length of this list depends on a traced value, and this use of it cannot be staged. "
    "These can: `append`, `+`, `len`, an index, `in`, `for`, `sum`, and under torch `stack` and "
    "`cat`."
)
_CONSTANTS = (str, bytes, type(None), range)


@dataclass(frozen=True)
class Structure:
    """An item without its arrays and numbers. Items with equal structures can share columns."""

    # None for an array or a number.
    kind: object = None
    children: tuple[tuple[object, "Structure"], ...] | None = None
    # A container to copy, or the constant itself.
    prototype: Any = field(default=None, compare=False)

    def leaf_count(self) -> int:
        """How many arrays and numbers an item has."""
        if self.children is None:
            return int(self.kind is None)
        return sum(child.leaf_count() for _, child in self.children)

    def filled(self, leaves: Iterator[Any], records: list[Any]) -> Any:
        """An item with these leaves. Its changeable containers are added to `records`."""
        if self.children is None:
            return next(leaves) if self.kind is None else self.prototype
        contents = {key: child.filled(leaves, records) for key, child in self.children}
        item = with_contents(self.prototype, contents)
        records.extend([] if isinstance(item, tuple) else [item])
        return item


def take_apart(backend: Backend, item: Any, leaves: list[Any], records: list[Any]) -> Structure:
    """The structure of `item`. Its arrays and its changeable containers go into the two lists."""
    if backend.describe(item):
        leaves.append(item)
        return Structure()
    if type(item) in _CONSTANTS:
        return Structure(repr(item), prototype=item)
    found = access(item)
    is_record = isinstance(item, list | dict) or dataclasses.is_dataclass(item)
    if isinstance(item, tuple):
        contents = dict(enumerate(item))
    elif found and (is_record or found.registered) and not any(item is r for r in records):
        contents = found.read(item)
        records.append(item)
    else:
        kinds = {TracedItems: "a list of traced length", MaybeNone: "a value that may be None"}
        kind = kinds.get(type(item), f"a {type(item).__name__}")
        advice = (
            "Its items can be arrays, numbers, and tuples, lists, dicts and dataclasses of them."
        )
        raise Mismatch("", "a list of one length", f"of another and holds {kind}", advice)
    children = [(key, take_apart(backend, each, leaves, records)) for key, each in contents.items()]
    return Structure(type(item), tuple(children), item)


class TracedItems:
    """A traced number of items of one structure, with a column for each of its leaves."""

    __slots__ = ("backend", "capacity", "columns", "count", "structure")

    def __init__(
        self,
        backend: Backend,
        structure: Structure,
        columns: Sequence[Column],
        count: Any,
        capacity: int | None,
    ) -> None:
        self.backend, self.structure, self.columns = backend, structure, columns
        # The capacity is the most that `count` can be, for a back end with fixed shapes.
        self.count, self.capacity = count, capacity
        threads_with_placeholders.add(threading.get_ident())

    def item(self, index: Any) -> Any:
        """The item at an index from 0, plain or traced."""
        leaves = [self.backend.column_item(column, index) for column in self.columns]
        for leaf, column in zip(leaves, self.columns, strict=True):
            if column.spec.scalar:
                as_python_number(leaf)
            else:
                note_merged(leaf, None)
        records: list[Any] = []
        item = self.structure.filled(iter(leaves), records)
        refuse_later_writes(records)
        return item

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else refusal(TRACED_LENGTH)

    def _refuse(self, *_: Any) -> NoReturn:
        raise refusal(TRACED_LENGTH)

    __bool__ = __eq__ = __ne__ = __lt__ = __gt__ = __hash__ = __iter__ = __getitem__ = _refuse
    __index__ = __float__ = __len__ = __str__ = __format__ = _refuse


def has_traced_length(value: object) -> bool:
    """Whether `value` is a list or a tuple with a `TracedItems` in it."""
    if not threads_with_placeholders or (type(value) is not list and type(value) is not tuple):
        return False
    return TracedItems in map(type, value)


def holds_traced_length(*values: object) -> bool:
    """Whether one of them has a traced length, or a container at any depth in them has."""
    pending: list[Any] = [values]
    seen: set[int] = set()
    while pending and threads_with_placeholders:
        if has_traced_length(container := pending.pop()):
            return True
        for item in container.values() if isinstance(container, dict) else container:
            if issubclass(type(item), list | tuple | dict) and id(item) not in seen:
                seen.add(id(item))
                pending.append(item)
    return False


def length_of(items: Sequence[Any]) -> Any:
    """`len(items)`, traced if it has to be."""
    counts = [item.count for item in items if type(item) is TracedItems]
    plain = len(items) - len(counts)
    return sum(counts[1:] + [plain] * bool(plain), counts[0]) if counts else plain


def capacity_of(items: Sequence[Any]) -> int:
    """The most that `len(items)` can be, for a back end with fixed shapes."""
    return sum((item.capacity or 0) if type(item) is TracedItems else 1 for item in items)


class Packing:
    """The structure and the column types that hold the items of one sequence, or of several."""

    def __init__(self, backend: Backend, label: str, *sequences: Sequence[Any]) -> None:
        self._backend = backend
        # The changeable containers among the items, which the columns only hold copies of.
        self.records: list[Any] = []
        self._leaves: dict[int, Sequence[Any]] = {}
        structures = []
        for item in {id(item): item for items in sequences for item in items}.values():
            leaves: list[Any] = []
            try:
                is_many = type(item) is TracedItems
                structures.append(
                    item.structure if is_many else take_apart(backend, item, leaves, self.records)
                )
            except Mismatch as mismatch:
                mismatch.label = label
                raise
            self._leaves[id(item)] = item.columns if is_many else leaves
        self.structure: Structure = structures[0]
        if any(structure != self.structure for structure in structures):
            advice = "They may differ only in their arrays and numbers."
            raise Mismatch(label, "a list of one length", "of another, with unlike items", advice)
        self.specs = [
            join_items(backend, label, [self._spec(part) for part in column])
            for column in zip(*self._leaves.values(), strict=True)
        ]
        self.form = tuple(
            (str(spec.dtype), spec.scalar, *(size is None for size in spec.shape))
            for spec in self.specs
        )
        # A back end with symbolic sizes reads the count off a column.
        self.carries_count = not (backend.resizes and self.specs)

    def _spec(self, part: Any) -> Spec:
        spec = part.spec if type(part) is Column else spec_of(self._backend, part)
        assert spec is not None
        return spec

    def arrays(self, items: Sequence[Any], capacity: int | None) -> list[Any]:
        """The arrays of all the columns for these items, and then the count if it is carried."""
        arrays: list[Any] = []
        self._widths = []
        for index, spec in enumerate(self.specs):
            parts = [self._leaves[id(item)][index] for item in items]
            arrays += (own := self._backend.pack(parts, spec, capacity))
            self._widths.append(len(own))
        return [*arrays, length_of(items)] if self.carries_count else arrays

    def build(self, arrays: Sequence[Any], capacity: int | None) -> TracedItems:
        """The items that such arrays hold."""
        count = arrays[-1] if self.carries_count else arrays[-1].shape[0]
        rest = iter(arrays)
        columns = [
            Column(spec, [next(rest) for _ in range(width)], count)
            for spec, width in zip(self.specs, self._widths, strict=True)
        ]
        return TracedItems(self._backend, self.structure, columns, count, capacity)


def packed(backend: Backend, items: Sequence[Any]) -> TracedItems:
    """All the items of a sequence that is not empty, as one `TracedItems`."""
    if len(items) == 1 and type(items[0]) is TracedItems:
        return items[0]
    try:
        packing = Packing(backend, "", items)
    except Mismatch as mismatch:
        cause = "a traced value chooses among the items of this list, which differ too much."
        raise refusal(f"{cause} {mismatch.advice}") from None
    refuse_later_writes(packing.records)
    capacity = None if backend.resizes else capacity_of(items)
    return packing.build(packing.arrays(items, capacity), capacity)


def packed_whole(items: Sequence[Any]) -> TracedItems:
    """`packed`, for a sequence of traced length."""
    return packed(next(item.backend for item in items if type(item) is TracedItems), items)


def refuse_later_writes(records: Sequence[Any], site: Site | None = None) -> None:
    """In eager mode, a write to one of these would also show in a list of traced length."""
    watched = [
        (record, found, found.read(record)) for record in records if (found := access(record))
    ]
    if not watched:
        return
    place = site or Site.of_caller().in_user_code

    def check() -> None:
        if any(differ(before, found.read(record)) for record, found, before in watched):
            raise place.refusal(
                "an item of this list is changed in place later, but a traced value decides which "
                "items the list has, or which is taken. Finish each item before it is appended."
            )

    THREAD.final_checks.append(check)
