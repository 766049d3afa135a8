"""Traced numbers as indices and operands, where torch itself would ask for their values."""

import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.overrides import TorchFunctionMode

from autograph_passes.backends._torch import internals, values
from autograph_passes.backends._torch.internals import expression_of
from autograph_passes.backends._torch.masks import Masks
from autograph_passes.backends._torch.traceable_forms import FORMS

_INDEXING = (torch.Tensor.__getitem__, torch.Tensor.__setitem__)
_ELEMENTWISE = re.compile(
    r"_*([ri]?(add|sub|mul|div|truediv|floordiv|mod|pow|and|or|xor|lshift|rshift)"
    r"|eq|ne|lt|le|gt|ge|where|masked_fill|fill|maximum|minimum|remainder|floor_divide"
    r"|(logical|bitwise)_(and|or|xor|not))_*"
)


class TracedOperands(TorchFunctionMode):
    """Active for the whole of the outermost converted call."""

    def __init__(self) -> None:
        super().__init__()
        self._masks = Masks()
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
            items = tuple(map(self._masks.shared, index if type(index) is tuple else (index,)))
            if any(map(_is_traced, items)) or _cuts_an_open_size(tensor, items):
                if value and self._is_view_at(value[0], tensor, index):
                    # `x[i : i + 2] *= 2` is done. torch 2.11 could not tell that the sizes agree.
                    return None
                view, rest = _take_traced(tensor, items)
                if not value:
                    if not rest and any(type(item) is slice for item in items):
                        self._slices[id(view)] = view, tensor, index
                    return view[rest] if rest else view
                stored = _storable(value[0], view)
                # Autograd makes the view again, with a symbol that no result has.
                with internals.symbols_of_a_subgraph() if view.requires_grad else nullcontext():
                    return func(view, rest or ..., stored)
            index = items if type(index) is tuple else items[0]
            args = tensor, index, *(_storable(each, tensor) for each in value)
        kwargs = kwargs or {}
        if _is_elementwise(func):
            operands = [*args, *kwargs.values()]
            args = [_as_operand(each, operands) for each in args]
            kwargs = {name: _as_operand(each, operands) for name, each in kwargs.items()}
        return FORMS.get(func, func)(*args, **kwargs)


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


def _is_cut_of_open_size(item: Any, tensor: torch.Tensor, axis: int) -> bool:
    is_cut = type(item) is slice and (item.start is not None or item.stop is not None)
    return is_cut and axis < tensor.ndim and internals.is_staged(tensor.shape[axis])


def _cuts_an_open_size(tensor: torch.Tensor, items: tuple[Any, ...]) -> bool:
    return any(_is_cut_of_open_size(item, tensor, axis) for axis, item in with_axes(tensor, items))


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


def _slice(tensor: torch.Tensor, axis: int, start: Any, stop: Any, step: Any) -> torch.Tensor:
    """A slice, whose size is plain `stop - start` where the bounds are certain to be in range."""
    size = tensor.shape[axis]
    first, last = 0 if start is None else start, size if stop is None else stop
    first, last = (size + x if type(x) is int and x < 0 else x for x in (first, last))
    gaps = [expression_of(b) - expression_of(a) for a, b in pairwise([0, first, last, size])]
    is_open = any(type(x) is not int and internals.depends_on_data(x) for x in (first, last, size))
    if is_open and type(step) is int and all(map(internals.is_never_negative, gaps)):
        if gaps[1] == 1:
            return tensor.select(axis, 0 if start is None else start).unsqueeze(axis)
        for a, b in pairwise([0, first, last, size]):
            if not statically_known_true(a <= b):
                internals.assume(a <= b)
    part: torch.Tensor = torch.ops.aten.slice(tensor, axis, start, stop, step)
    # `tokens[:, :length]` is not empty, whether or not `length` is in range.
    is_filled = is_open and start is None and internals.lower_bound(expression_of(last)) >= 1
    if is_filled and statically_known_true(size >= 1) and type(part.shape[axis]) is not int:
        internals.assume(part.shape[axis] >= 1)
    return part


def _take_traced(tensor: torch.Tensor, items: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """The view that the integers and the traced slices select, and the rest of the index."""
    rank, rest = tensor.ndim, []
    for axis, item in with_axes(tensor, items):
        axis -= rank - tensor.ndim
        if type(item) is int or (_is_traced(item) and not isinstance(item, slice)):
            tensor = tensor.select(axis, _number(item))
            continue
        if _is_traced(item) or _is_cut_of_open_size(item, tensor, axis):
            start, stop, step = map(_number, (item.start, item.stop, item.step))
            tensor = _slice(tensor, axis, start, stop, 1 if step is None else step)
            item = slice(None)
        rest.append(item)
    takes_all = all(item is ... or (type(item) is slice and item == slice(None)) for item in rest)
    return tensor, () if takes_all else tuple(rest)
