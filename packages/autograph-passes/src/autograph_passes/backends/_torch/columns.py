"""Lists of traced length under torch: a tensor whose first size is traced.

Items of one shape are stacked. Items that differ in one size are joined along that axis, moved to
the front, and a second tensor holds each item's size.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from autograph_passes.backends._torch import aliasing, internals, literals, values
from autograph_passes.backends._types import Column, Spec

_ORIGIN = "an item of a list with a traced length or index"


class UnlikeItems(TypeError):
    """A function needs the items of a column to agree in a size in which they may differ."""


def _ragged_axis(spec: Spec) -> int | None:
    return next((axis for axis, size in enumerate(spec.shape) if size is None), None)


def pack(parts: Sequence[Any], spec: Spec) -> list[torch.Tensor]:
    """The tensors that hold these items and columns."""
    axis = _ragged_axis(spec)
    known = [size for size in spec.shape if size is not None]
    empty = [replace(spec, shape=(0, *known))]
    empty += [] if axis is None else [replace(values.COUNT, shape=(0,))]
    blocks = []
    for is_column, group in itertools.groupby(parts, lambda part: type(part) is Column):
        if is_column:
            blocks += [_in_form_of(column, spec) for column in group]
        elif axis is None:
            blocks.append([_stacked(list(group), spec)])
        else:
            items = [values.to_tensor(item, spec) for item in group]
            sizes = _stacked([item.shape[axis] for item in items], values.COUNT)
            blocks.append([torch.cat([item.movedim(axis, 0) for item in items]), sizes])
    if not blocks:
        return [values.to_tensor(0, each) for each in empty]
    tensors = [each[0] if len(each) == 1 else torch.cat(each) for each in zip(*blocks, strict=True)]
    originals = (part.arrays[0] if type(part) is Column else part for part in parts)
    aliasing.link(tensors[0], aliasing.sources(*originals), _ORIGIN)
    return tensors


def _stacked(items: Sequence[Any], spec: Spec) -> torch.Tensor:
    if len(items) > 1 and all(type(item) in (bool, int, float) for item in items):
        return torch.tensor(items, dtype=spec.dtype, device=spec.device)
    tensors = [values.to_tensor(item, spec) for item in items]
    return tensors[0].unsqueeze(0) if len(tensors) == 1 else torch.stack(tensors)


def _in_form_of(column: Column, spec: Spec) -> list[torch.Tensor]:
    data, *sizes = column.arrays
    data, axis = values.to_tensor(data, spec), _ragged_axis(spec)
    if axis is None or sizes:
        return [data, *sizes]
    size = values.to_tensor(data.shape[axis + 1], values.COUNT)
    return [data.movedim(axis + 1, 1).flatten(0, 1), size.expand(data.shape[0])]


def item(column: Column, index: Any) -> Any:
    """The item at an index that is in range."""
    data, *sizes = column.arrays
    axis = _ragged_axis(column.spec)
    if axis is None:
        return values.from_tensor(_row(data, index), column.spec)
    size, end = _row(sizes[0], index), _row(sizes[0].cumsum(0), index)
    count = size.item()
    internals.assume(count >= 0)
    rows = data.index_select(0, torch.arange(count, device=data.device) + (end - size))
    aliasing.link(rows, aliasing.sources(data), _ORIGIN)
    return rows.movedim(0, axis)


def _row(data: torch.Tensor, index: Any) -> torch.Tensor:
    # `select` would have the tracer assume that the index is in range on every path.
    position = values.to_tensor(index, replace(values.COUNT, device=data.device)).reshape(1)
    row = data.index_select(0, position).squeeze(0)
    aliasing.link(row, aliasing.sources(data), _ORIGIN)
    return row


def total(column: Column) -> Any:
    """The sum of the items."""
    result = column.arrays[0].sum(0)
    return values.from_tensor(result, replace(column.spec, dtype=result.dtype))


def sliced(column: Column, part: slice) -> Column | None:
    """Some of the items, if they have one shape."""
    if _ragged_axis(column.spec) is not None or (type(part.step) is int and part.step < -1):
        return None
    data = column.arrays[0]
    if type(part.step) is int and part.step == -1:
        data = data.flip(0) if part.start is part.stop is None else None
    else:
        data = data[part]
    return None if data is None else Column(column.spec, [data], data.shape[0])


def as_array(column: Column) -> torch.Tensor | None:
    """The stacked items, if they have one shape."""
    return column.arrays[0] if _ragged_axis(column.spec) is None else None


def order(column: Column, descending: bool) -> Column:
    """The indices that sort the items. ONNX export has no stable sort, so this counts ranks."""
    data = column.arrays[0]
    keys = (data.long() if data.dtype == torch.bool else data).reshape(data.shape[0])
    at = torch.arange(keys.shape[0], device=keys.device)
    beats = keys > keys[:, None] if descending else keys < keys[:, None]
    ranks = (beats | ((keys == keys[:, None]) & (at < at[:, None]))).sum(1)
    spec = replace(values.COUNT, device=keys.device)
    return Column(spec, [torch.where(ranks == at[:, None], at, 0).sum(1)], column.count)


def _stack(tensors: Column, dim: int = 0) -> torch.Tensor:
    if (data := as_array(tensors)) is None:
        raise UnlikeItems
    return data.movedim(0, dim).clone(memory_format=torch.contiguous_format)


def _cat(tensors: Column, dim: int = 0) -> torch.Tensor:
    data: torch.Tensor = tensors.arrays[0]
    dim, axis = dim % len(tensors.spec.shape), _ragged_axis(tensors.spec)
    if axis is not None and axis != dim:
        raise UnlikeItems
    joined = data.movedim(0, dim)
    if axis is None and values.same_size(tensors.spec.shape[dim], 1):
        joined = joined.squeeze(dim + 1)
    elif axis is None:
        joined = joined.flatten(dim, dim + 1)
    return joined.clone(memory_format=torch.contiguous_format)


def _vstack(tensors: Column) -> torch.Tensor:
    rank = len(tensors.spec.shape)
    return _cat(tensors) if rank > 1 else _stack(tensors) if rank else _stack(tensors)[:, None]


def _hstack(tensors: Column) -> torch.Tensor:
    rank = len(tensors.spec.shape)
    return _cat(tensors, int(rank > 1)) if rank else _stack(tensors)


def _tensor(data: Any, dtype: Any = None, device: Any = None, **_: Any) -> torch.Tensor:
    if type(data) is list:
        return _tensor(data[0], dtype, device)[None]
    is_float = data.spec.scalar and data.spec.dtype.is_floating_point
    stack = _stack(data).detach()
    stack = stack.reshape(stack.shape[0]) if data.spec.shape else stack
    return stack.to(
        device or "cpu", dtype or (torch.get_default_dtype() if is_float else stack.dtype)
    )


def _unbind(input: torch.Tensor, dim: int = 0) -> Any:
    if type(input.shape[dim]) is int:
        return NotImplemented
    data = input.movedim(dim, 0)
    return Column(
        Spec(tuple(data.shape[1:]), data.dtype, device=data.device), [data], data.shape[0]
    )


def _split(tensor: torch.Tensor, split_size: Any = None, dim: int = 0, **other: Any) -> Any:
    size, step = tensor.shape[dim], other.get("split_size_or_sections", split_size)
    if type(size) is int or type(step) is not int:
        return NotImplemented
    if step == 1:
        return _unbind(tensor.unsqueeze(dim % tensor.ndim), dim % tensor.ndim + 1)
    sizes = (size - torch.arange(0, size, step)).clamp(max=step)
    shape: list[Any] = list(tensor.shape)
    shape[dim] = None
    spec = Spec(tuple(shape), tensor.dtype, device=tensor.device)
    return Column(spec, [tensor.movedim(dim, 0), sizes], sizes.shape[0])


def _tolist(tensor: torch.Tensor) -> Any:
    if (known := literals.known_value(tensor)) is not None:
        return known
    if tensor.ndim != 1 or type(tensor.shape[0]) is int:
        return NotImplemented
    dtype = torch.float64 if tensor.is_floating_point() else torch.int64
    spec = replace(values.COUNT, dtype=torch.bool if tensor.dtype == torch.bool else dtype)
    return Column(spec, [values.to_tensor(tensor, spec).clone()], tensor.shape[0])


def _holds_column(value: Any) -> bool:
    return type(value) is Column or (
        type(value) is list and len(value) == 1 and _holds_column(value[0])
    )


_JOINING: dict[str, Callable[..., Any]] = {
    "stack": _stack,
    **dict.fromkeys(("cat", "concat", "concatenate"), _cat),
    "vstack": _vstack,
    "hstack": _hstack,
    **dict.fromkeys(("tensor", "as_tensor"), _tensor),
    "LongTensor": lambda data: _tensor(data, torch.int64),
    "FloatTensor": lambda data: _tensor(data, torch.float32),
}
_SPLITTING: dict[str, Callable[..., Any]] = {"unbind": _unbind, "split": _split, "tolist": _tolist}
NAMES = frozenset({*_JOINING, *_SPLITTING, "new_tensor"})


def staged_form(function: Any) -> Callable[..., Any] | None:
    """A form of one of torch's functions or methods that takes or gives a column."""
    name, owner = function.__name__, getattr(function, "__self__", None)
    bound = [owner] if isinstance(owner, torch.Tensor) else []
    is_torchs = function.__module__ in ("torch._tensor", "torch._subclasses.fake_tensor")
    if not (bound or is_torchs or getattr(torch, name, None) is function):
        return None

    def call(*args: Any, **kwargs: Any) -> Any:
        result = NotImplemented
        if name in _SPLITTING and internals.is_tracing():
            result = _SPLITTING[name](*bound, *args, **kwargs)
        elif any(map(_holds_column, [*args[:1], *kwargs.values()])):
            like = {"dtype": owner.dtype, "device": owner.device} if bound else {}  # type: ignore[union-attr]
            options = {"dim" if key == "axis" else key: value for key, value in kwargs.items()}
            join: Callable[..., Any] = _JOINING.get(name, _tensor)
            result = join(*args, **like | options)
        return function(*args, **kwargs) if result is NotImplemented else result

    return call
