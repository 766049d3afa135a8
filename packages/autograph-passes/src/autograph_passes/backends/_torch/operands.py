"""Traced numbers as indices and operands, where torch itself would ask for their values."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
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
    def __init__(self) -> None:
        super().__init__()
        # By id, each view that a slice gave, with its tensor and its index.
        self._slices: dict[int, tuple[Any, Any, Any]] = {}

    def _is_view_at(self, value: Any, tensor: Any, index: Any) -> bool:
        taken = self._slices.get(id(value))
        return taken is not None and taken[1] is tensor and taken[2] is index

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in _INDEXING:
            tensor, index, *value = args
            items = index if type(index) is tuple else (index,)
            if any(map(_is_traced, items)):
                if value and self._is_view_at(value[0], tensor, index):
                    # `x[i : i + 2] *= 2` is done. torch 2.11 could not tell that the sizes agree.
                    return None
                view, rest = _take_traced(tensor, items)
                if not value:
                    if not rest and any(type(item) is slice for item in items):
                        self._slices[id(view)] = view, tensor, index
                    return view[rest] if rest else view
                return func(view, rest or ..., *(_storable(each, view) for each in value))
            args = tensor, index, *(_storable(each, tensor) for each in value)
        kwargs = kwargs or {}
        if _is_elementwise(func):
            operands = [*args, *kwargs.values()]
            args = [_as_operand(each, operands) for each in args]
            kwargs = {name: _as_operand(each, operands) for name, each in kwargs.items()}
        return _TRACEABLE_FORMS.get(func, func)(*args, **kwargs)


def _equal(input: torch.Tensor, other: torch.Tensor) -> Any:
    return input.shape == other.shape and torch.eq(input, other).all()


def _allclose(*args: Any, **kwargs: Any) -> Any:
    return torch.isclose(*args, **kwargs).all()


_TRACEABLE_FORMS: dict[Any, Callable[..., Any]] = {
    torch.equal: _equal,
    torch.Tensor.equal: _equal,
    torch.allclose: _allclose,
    torch.Tensor.allclose: _allclose,
    # The tracer does not see that `.data` shares its tensor's memory.
    torch.Tensor.data.__get__: torch.Tensor.detach,  # type: ignore[attr-defined]
}


def _is_elementwise(func: Any) -> bool:
    # The overload of an `aten` operator has already fixed the kinds of its arguments.
    is_aten = hasattr(func, "overloadpacket") or hasattr(func, "overloads")
    return not is_aten and bool(_ELEMENTWISE.fullmatch(getattr(func, "__name__", "")))


def _as_operand(value: Any, operands: list[Any]) -> Any:
    """A tensor without dimensions, of a dtype that leaves the result's as the number would."""
    if not isinstance(value, values.SYMBOLIC) or not internals.depends_on_data(value):
        return value
    number = values.describe(value) or values.FLAG
    # A mask, as in `where`, has no say.
    tensors = [each for each in operands if torch.is_tensor(each) and each.dtype != torch.bool]
    other = values.describe(tensors[0]) if tensors else None
    dtype = values.promote(number, other or values.FLAG)
    if other and other.shape and dtype == other.dtype and dtype.itemsize < 4:
        # The number may not fit, and beside a tensor with dimensions a wider dtype is ignored.
        dtype = values.promote(number, values.FLAG)
    return values.to_tensor(value, replace(number, dtype=dtype))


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


def with_axes(tensor: torch.Tensor, items: tuple[Any, ...]) -> Iterator[tuple[int, Any]]:
    """Each item of an index, with the first axis that it applies to."""
    axis, skipped = 0, tensor.ndim - sum(map(_axes_used, items))
    for item in items:
        yield axis, item
        axis += skipped if item is Ellipsis else _axes_used(item)


def _take_traced(tensor: torch.Tensor, items: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """The view that the integers and the traced slices select, and the rest of the index."""
    rank, rest = tensor.ndim, []
    for axis, item in with_axes(tensor, items):
        axis -= rank - tensor.ndim
        if type(item) is int or (_is_traced(item) and not isinstance(item, slice)):
            tensor = tensor.select(axis, _number(item))
            continue
        if _is_traced(item):
            start, stop, step = map(_number, (item.start, item.stop, item.step))
            tensor = torch.ops.aten.slice(tensor, axis, start, stop, 1 if step is None else step)
            item = slice(None)
        rest.append(item)
    takes_all = all(item is ... or (type(item) is slice and item == slice(None)) for item in rest)
    return tensor, () if takes_all else tuple(rest)
