"""`sorted` and `list.sort`, where the keys may be traced."""

from collections.abc import Callable, Iterable
from typing import Any

from autograph_passes._state.trace import refusal
from autograph_passes._state.traced_items import (
    Structure,
    TracedItems,
    has_traced_length,
    holds_traced_length,
    packed,
    packed_whole,
)
from autograph_passes.backends import Backend
from autograph_passes.backends._registry import backend_of
from autograph_passes.operators._list_methods import as_list, map_
from autograph_passes.operators._values import settled, truth

Key = Callable[[Any], Any] | None

_UNSORTABLE = "traced values decide this order, and that needs keys which are single numbers."


def sorted_(iterable: Iterable[Any], /, *, key: Key = None, reverse: bool = False) -> list[Any]:
    """`sorted`."""
    items = as_list(iterable)
    if has_traced_length(items):
        whole = packed_whole(items)
        keys = items if key is None else as_list(map_(key, items))
        order = _order(whole.backend, keys, reverse)
        ordered: list[Any] = as_list(map_(whole.item, [order]))
        return ordered
    keys = items if key is None else [key(item) for item in items]
    if backend := _deciding_backend(keys):
        whole, order = packed(backend, items), _order(backend, keys, reverse)
        return [whole.item(order.item(place)) for place in range(len(items))]
    if holds_traced_length(keys):
        raise refusal(_UNSORTABLE)
    return [items[at] for at in sorted(range(len(items)), key=keys.__getitem__, reverse=reverse)]


def sort(items: list[Any], /, *, key: Key = None, reverse: bool = False) -> None:
    """`list.sort`."""
    items[:] = sorted_(items, key=key, reverse=reverse)


def _deciding_backend(keys: list[Any]) -> Backend | None:
    """None if Python can compare the keys: they are plain, or come from the inputs' shapes."""
    backend = backend_of(*keys)
    if backend is None or len(keys) < 2:
        return None
    at = next(at for at, key in enumerate(keys) if backend_of(key))
    return None if type(settled(truth(keys[at] < keys[at - 1]))) is bool else backend


def _order(backend: Backend, keys: list[Any], reverse: bool) -> TracedItems:
    """The indices of the keys, from the first in the order to the last."""
    whole = packed(backend, keys)
    is_flat = whole.structure.kind is None and set(whole.columns[0].spec.shape) <= {1}
    order = backend.column_order(whole.columns[0], bool(reverse)) if is_flat else None
    if order is None:
        raise refusal(_UNSORTABLE)
    return TracedItems(backend, Structure(), [order], whole.count, whole.capacity)
