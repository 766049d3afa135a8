"""Traced numbers as indices and operands, where torch itself would ask for their values."""

import re
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from autograph_passes.backends._torch import internals, values

_INDEXING = (torch.Tensor.__getitem__, torch.Tensor.__setitem__)
_ELEMENTWISE = re.compile(
    r"_*([ri]?(add|sub|mul|div|truediv|floordiv|mod|pow|and|or|xor|lshift|rshift)"
    r"|eq|ne|lt|le|gt|ge|where|masked_fill|fill|maximum|minimum|remainder|floor_divide"
    r"|(logical|bitwise)_(and|or|xor|not))_*"
)


class TracedOperands(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in _INDEXING:
            tensor, index, *value = args
            items = index if type(index) is tuple else (index,)
            if any(map(_is_traced, items)):
                view, rest = _take_traced(tensor, items)
                if not value:
                    return view[rest] if rest else view
                return func(view, rest or ..., *(_storable(each, view) for each in value))
            args = tensor, index, *(_storable(each, tensor) for each in value)
        kwargs = kwargs or {}
        if _is_elementwise(func):
            args = [_as_operand(each) for each in args]
            kwargs = {name: _as_operand(each) for name, each in kwargs.items()}
        return func(*args, **kwargs)


def _is_elementwise(func: Any) -> bool:
    # The overload of an `aten` operator has already fixed the kinds of its arguments.
    is_aten = hasattr(func, "overloadpacket") or hasattr(func, "overloads")
    return not is_aten and bool(_ELEMENTWISE.fullmatch(getattr(func, "__name__", "")))


def _as_operand(value: Any) -> Any:
    """A tensor without dimensions is promoted much as the Python number is."""
    if not isinstance(value, values.SYMBOLIC) or not internals.depends_on_data(value):
        return value
    return values.to_tensor(value, values.describe(value) or values.FLAG)


def _is_traced(item: Any) -> bool:
    if isinstance(item, slice):
        return any(map(_is_traced, (item.start, item.stop, item.step)))
    if isinstance(item, torch.Tensor):
        return item.ndim == 0 and item.dtype in (torch.int64, torch.int32, torch.int16, torch.int8)
    return isinstance(item, torch.SymInt)


def _number(item: Any) -> Any:
    return item.item() if isinstance(item, torch.Tensor) else item


def _storable(value: Any, target: torch.Tensor) -> Any:
    if isinstance(value, values.SYMBOLIC):
        return torch.scalar_tensor(value, dtype=target.dtype, device=target.device)  # type: ignore[arg-type]
    return value


def _axes_used(item: Any) -> int:
    if item is None or item is Ellipsis or isinstance(item, bool):
        return 0
    is_mask = isinstance(item, torch.Tensor) and item.dtype in (torch.bool, torch.uint8)
    return int(item.ndim) if is_mask else 1


def _take_traced(tensor: torch.Tensor, items: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """The view that the traced integers and slices select, and the rest of the index."""
    skipped = tensor.ndim - sum(map(_axes_used, items))
    axis, rest = 0, []
    for item in items:
        if _is_traced(item) and not isinstance(item, slice):
            tensor = tensor.select(axis, _number(item))
            continue
        if _is_traced(item):
            start, stop, step = map(_number, (item.start, item.stop, item.step))
            tensor = torch.ops.aten.slice(tensor, axis, start, stop, 1 if step is None else step)
            item = slice(None)
        rest.append(item)
        axis += skipped if item is Ellipsis else _axes_used(item)
    takes_all = all(item is ... or (type(item) is slice and item == slice(None)) for item in rest)
    return tensor, () if takes_all else tuple(rest)
