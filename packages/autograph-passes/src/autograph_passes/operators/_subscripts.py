"""Lists and dicts under a traced index or key, and lists of traced length under any."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

from autograph_passes._state.failures import require
from autograph_passes._state.optional import MAY_BE_NONE, MaybeNone
from autograph_passes._state.trace import refusal, threads_with_placeholders
from autograph_passes._state.traced_items import (
    TRACED_LENGTH,
    TracedItems,
    has_traced_length,
    holds_traced_length,
    length_of,
    packed,
    packed_whole,
)
from autograph_passes.backends import UNSET
from autograph_passes.backends._registry import backend_of
from autograph_passes.operators import _loops_in_python as loops
from autograph_passes.operators._arithmetic import BINARY, SCALARS, hide_frame, number
from autograph_passes.operators._sequences import as_index
from autograph_passes.operators._values import (
    both,
    not_,
    python_bool,
    python_kind,
    select,
    settled,
    traced_kind,
    truth,
)

_NUMBERS = (bool, int, float)


def item(container: Any, index: Any) -> Any:
    """`container[index]`."""
    try:
        if type(index) in SCALARS and not threads_with_placeholders:
            return container[index]
        if has_traced_length(container):
            return _item_of_traced_length(container, index)
        if isinstance(container, Mapping) and is_traced_key(index):
            return lookup(container, index)
        if isinstance(container, list | tuple | range) and backend_of(index):
            return _item_at_traced_index(container, index)
        return container[_as_array(index) if has_traced_length(index) else index]
    except BaseException as error:
        hide_frame(error)
        raise


def _as_array(index: Any) -> Any:
    """A list of traced length, as the index of an array: `boxes[keep]`."""
    whole = packed_whole(index)
    # torch takes a list of tensors for one index for each axis.
    is_flat = type(index) is list and whole.structure.kind is None and whole.columns[0].spec.scalar
    array = whole.backend.column_array(whole.columns[0]) if is_flat else None
    return fixed_length(index) if array is None else array


def _item_of_traced_length(items: Sequence[Any], index: Any) -> Any:
    if type(index) is slice:
        return _Resizable(items)[index]
    if is_plain_position(items, index):
        return items[index]
    if type(index) is int and index < 0:
        # Items further from the end than enough plain ones cannot be meant.
        plain = [at for at, each in enumerate(items) if type(each) is not TracedItems]
        items = items[plain[index] :] if len(plain) >= -index else items
    whole = packed_whole(items)
    return whole.item(_position(index, length_of(items)))


def is_plain_position(items: Sequence[Any], index: Any) -> bool:
    """Whether `index` reaches an item without passing a traced number of them."""
    if type(index) is not int:
        return False
    passed = items[index:] if index < 0 else items[: index + 1]
    return TracedItems not in map(type, passed)


def _item_at_traced_index(items: Sequence[Any], index: Any) -> Any:
    backend = backend_of(index)
    assert backend is not None
    if not (backend.packs and items):
        return items[index]
    position = _position(index, len(items))
    if type(items) is range:
        return items.start + position * items.step
    return packed(backend, items).item(position)


def _position(index: Any, length: Any) -> Any:
    """The index from 0. Out of range, the graph fails as Python would."""
    index = as_index(index)
    position = select(index < 0, index + length, index)
    require(both(position >= 0, position < length), IndexError, "list index out of range")
    return position


def is_traced_key(index: Any) -> bool:
    """Whether it is a traced Python number, which eager code would find by its value."""
    if type(index) is tuple:
        return any(map(is_traced_key, index))
    if type(index) is MaybeNone:
        raise refusal(MAY_BE_NONE)
    return backend_of(index) is not None and python_kind(index) is not None


def key(index: Any) -> Any:
    """A key for a dict or a set, or an index to write at."""
    if type(index) not in SCALARS and _has_traced_bool(index):
        raise refusal(
            "this key is a bool that depends on a traced value, and a graph cannot add it or write "
            "at it. Use `if` instead."
        )
    return index


def _has_traced_bool(index: Any) -> bool:
    # No other traced number can be hashed.
    parts = index if type(index) is tuple else [index]
    return any(backend_of(part) and python_kind(part) is bool for part in parts)


def _matches(index: Any, candidate: Any) -> Any:
    if type(index) is tuple:
        same: Any = type(candidate) is tuple and len(candidate) == len(index)
        for pair in zip(index, candidate, strict=True) if same else ():
            same = both(same, _matches(*pair))
        return same
    if backend_of(index) and type(candidate) not in _NUMBERS:
        return False
    return truth(number(index) == candidate + 0 if backend_of(index) else index == candidate)


def lookup(mapping: Mapping[Any, Any], index: Any, default: Any = UNSET) -> Any:
    """The value for a traced key: one of those in `mapping`, or `default`."""
    tests = [(_matches(index, each), value) for each, value in mapping.items()]
    tests = [(test, value) for test, value in tests if test is not False]
    options = [value for _, value in tests] + ([] if default is UNSET else [default])
    backend = backend_of(*(index if type(index) is tuple else [index]))
    if not (backend and backend.packs and options) or hasattr(mapping, "__missing__"):
        raise refusal("this key is traced, and the lookup cannot be staged. Use `if` instead.")
    position: Any = len(tests)
    for at, (test, _) in enumerate(tests):
        position = select(test, at, position)
    if default is UNSET and not (python_kind(index) is bool and len(tests) == 2):
        require(truth(position < len(tests)), KeyError, "no such key")
    return packed(backend, options).item(position)


def dict_get(mapping: dict[Any, Any], index: Any, default: Any = None, /) -> Any:
    """`dict.get`."""
    if type(index) in SCALARS or not is_traced_key(index):
        return dict.get(mapping, index, default)
    return lookup(mapping, index, default)


def contains(member: Any, container: Any) -> Any:
    """`member in container`."""
    if type(member) in SCALARS and type(container) is not list and type(container) is not tuple:
        return member in container
    if isinstance(container, Mapping | set | frozenset | type({}.keys())):
        if not is_traced_key(member):
            return member in container
        tests = (_matches(member, each) for each in container)
    elif type(container) is range and traced_kind(member) is int:
        offset = member - container.start
        position = offset // container.step
        inside = both(position >= 0, position < len(container))
        return python_bool(both(inside, offset % container.step == 0))
    elif has_traced_length(container):
        return python_bool(loops.run(loops.position, member, container) >= 0)
    elif type(container) in (tuple, list) and holds_traced_length(member, container):
        tests = (each is member or BINARY["eq"](member, each) for each in container)
    elif type(container) in (tuple, list) and backend_of(member, *container):
        tests = (settled(truth(each is member or member == each)) for each in container)
    else:
        return member in container
    absent = True
    for test in tests:
        if (absent := both(absent, not_(test))) is False:
            break
    return not_(absent)


def subscripted(container: Any) -> Any:
    """`container`, about to be sliced, written to or deleted from."""
    if threads_with_placeholders and has_traced_length(container):
        return _Resizable(container)
    return container


class _Resizable:
    """Gives the slices and writes of a sequence of traced length their meaning in Python."""

    def __init__(self, items: Any) -> None:
        self._items = items

    def __getitem__(self, part: slice) -> Any:
        items, start, stop = self._items, part.start, part.stop
        cuts_start = start is None or (type(start) is int and start >= 0)
        cuts_start = cuts_start and (not start or is_plain_position(items, start - 1))
        cuts_end = stop is None or (type(stop) is int and stop < 0)
        cuts_end = cuts_end and (stop is None or is_plain_position(items, stop))
        if part.step is None and cuts_start and cuts_end:
            return items[part]
        whole = packed_whole(items)
        columns = [whole.backend.column_slice(column, part) for column in whole.columns]
        found = [column for column in columns if column]
        if not found or len(found) < len(columns):
            raise refusal(TRACED_LENGTH)
        return type(items)(
            [TracedItems(whole.backend, whole.structure, found, found[0].count, None)]
        )

    def __setitem__(self, index: Any, value: Any) -> None:
        items = self._items
        if type(index) is int and index == -1 and type(items) is list:
            pop(items)
            items.append(value)
        else:
            items[self._plain(index)] = value

    def __delitem__(self, index: Any) -> None:
        del self._items[self._plain(index)]

    def _plain(self, index: Any) -> Any:
        if index != slice(None) and not is_plain_position(self._items, index):
            raise refusal(TRACED_LENGTH)
        return index


def pop(items: list[Any], index: Any = -1, /) -> Any:
    """`items.pop(index)`."""
    if not has_traced_length(items) or is_plain_position(items, index):
        return items.pop(index)
    if type(index) is not int or index not in (0, -1):
        raise refusal(TRACED_LENGTH)
    taken = item(items, index)
    items[:] = _Resizable(items)[slice(None, -1) if index else slice(1, None)]
    return taken


def fixed_length(items: Any) -> Any:
    """`items`, for a use that needs each of them. A length from the inputs' shapes gets fixed."""
    if not (threads_with_placeholders and has_traced_length(items)):
        return items
    expanded = []
    for each in items:
        if type(each) is not TracedItems:
            expanded.append(each)
        elif type(each.count) is int or type(settled(each.count > 0)) is bool:
            expanded += map(each.item, range(operator.index(each.count)))
        else:
            raise refusal(TRACED_LENGTH)
    return type(items)(expanded)
