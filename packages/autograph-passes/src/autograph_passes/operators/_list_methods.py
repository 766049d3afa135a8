"""What Python does to a list item by item, where the list has a traced length."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from autograph_passes._state.failures import require
from autograph_passes._state.trace import THREAD, refusal
from autograph_passes._state.traced_items import (
    TRACED_LENGTH,
    TracedItems,
    has_traced_length,
    packed_whole,
)
from autograph_passes.backends._registry import PLAIN_TYPES
from autograph_passes.operators import _loops_in_python as loops
from autograph_passes.operators._comprehensions import mapped
from autograph_passes.operators._sequences import Cursor, indexed, rows
from autograph_passes.operators._subscripts import fixed_length, is_plain_position, pop
from autograph_passes.operators._values import truth

Function = Callable[..., Any]


def _collecting(kind: type) -> Function:
    """`list` or `tuple`, which also takes a `range`, a `zip` and the like of traced length."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and type(args[0]) not in PLAIN_TYPES and not kwargs:
            return kind(mapped(lambda items: items, args[0]))
        return kind(*args, **kwargs)

    return call


as_list, as_tuple = _collecting(list), _collecting(tuple)


def map_(function: Function, items: Any) -> Iterator[Any]:
    """`map`."""
    sequence = indexed(items) if has_traced_length(items) or type(items) is Cursor else None
    if sequence is None:
        return map(function, items)
    depth = len(THREAD.regions)

    def item(index: Any) -> Any:
        # A loop over the result cannot otherwise see what `function` changes.
        for region in THREAD.regions[depth:]:
            region.snapshot.watch([("the function of `map`", function)])
        return function(sequence.item(index))

    return iter(replace(sequence, item=item))


def reduce(function: Function, items: Sequence[Any], *initial: Any) -> Any:
    """`functools.reduce`."""
    sequence = [*initial, *items]
    require(truth(sequence), TypeError, "reduce() of empty iterable with no initial value")
    return loops.run(loops.fold, function, sequence)


def unzipped(function: Any, items: Any) -> Any:
    """The arguments for `function(*items)`. For `zip`, one row that holds whole columns."""
    if function is not zip or not has_traced_length(items):
        return fixed_length(items)
    whole = packed_whole(items)
    kind, children = whole.structure.kind, whole.structure.children
    if not (isinstance(kind, type) and issubclass(kind, tuple | list) and children):
        return fixed_length(items)
    # Python would give no tuples at all, but a graph has one structure.
    require(truth(items), ValueError, "zip(*items) of no items has no columns")
    columns, row = iter(whole.columns), []
    for _, child in children:
        own = [next(columns) for _ in range(child.leaf_count())]
        row.append(TracedItems(whole.backend, child, own, whole.count, whole.capacity))
    # As a list, the row would itself be taken for one of traced length.
    return [iter(row)]


def _index(items: Sequence[Any], value: Any, /, *bounds: Any) -> Any:
    if bounds:
        raise refusal(TRACED_LENGTH)
    found = loops.run(loops.position, value, items)
    require(truth(found >= 0), ValueError, "the value is not in the list")
    return found


def _count(items: Sequence[Any], value: Any, /) -> Any:
    return loops.run(loops.occurrences, value, items)


def _reverse(items: list[Any]) -> None:
    sequence = rows(items)
    assert sequence is not None
    items[:] = as_list(reversed(sequence))


def _insert(items: list[Any], index: Any, value: Any, /) -> None:
    if not (type(index) is int and (index == 0 or is_plain_position(items, index - (index > 0)))):
        raise refusal(TRACED_LENGTH)
    items.insert(index, value)


_STAGED: dict[str, Function] = {
    "pop": pop,
    "index": _index,
    "count": _count,
    "reverse": _reverse,
    "insert": _insert,
}


def staged_method(items: Sequence[Any], name: str) -> Function | None:
    """What to call in place of one of its methods; None for the method itself."""
    if name in ("append", "extend", "copy", "clear"):
        return None
    if name not in _STAGED:
        raise refusal(TRACED_LENGTH)
    return functools.partial(_STAGED[name], items)
