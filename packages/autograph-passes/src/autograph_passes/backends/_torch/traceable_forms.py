"""Forms of torch's functions that take sizes and numbers which are known only at run time."""

import math
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from autograph_passes.backends._torch import internals, values


class UnknownRank(TypeError):
    """How many dimensions a tensor has would depend on a traced value."""


def _is_open(size: Any) -> bool:
    return type(size) is not int and internals.depends_on_data(size)


def _equal(input: torch.Tensor, other: torch.Tensor) -> Any:
    return input.shape == other.shape and torch.eq(input, other).all()


def _allclose(*args: Any, **kwargs: Any) -> Any:
    return torch.isclose(*args, **kwargs).all()


def _any(input: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
    """ONNX export takes a maximum, and that of no elements counts as true."""
    may_be_empty = any(type(size) is not int or size == 0 for size in input.shape)
    if not may_be_empty or input.dtype == torch.uint8 or "out" in kwargs:
        return torch.any(input, *args, **kwargs)
    flags = input if input.dtype == torch.bool else input != 0
    return flags.sum(*args, **kwargs) > 0


def _isin(elements: Any, test_elements: Any, *, invert: bool = False, **_: Any) -> torch.Tensor:
    """With a dynamic size, torch's own form needs `searchsorted`, which ONNX export lacks."""
    options = torch.as_tensor(test_elements).reshape(-1)
    elements = torch.as_tensor(elements)
    is_single = values.same_size(options.shape[0], 1)
    found: torch.Tensor = (
        elements == options[0] if is_single else (elements[..., None] == options).any(-1)
    )
    return ~found if invert else found


def _take_along_dim(input: torch.Tensor, indices: torch.Tensor, dim: int | None = None) -> Any:
    """Its own form fixes every size at the example's."""
    if dim is None:
        return input.reshape(-1).gather(0, indices.reshape(-1))
    one, other = list(input.shape), list(indices.shape)
    for axis in set(range(input.ndim)) - {dim % input.ndim}:
        one[axis] = other[axis] = other[axis] if values.same_size(one[axis], 1) else one[axis]
    return input.expand(one).gather(dim, indices.expand(other))


def _squeeze(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(input: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        dims = [*args, *kwargs.values()]
        dims = list(dims[0]) if dims and isinstance(dims[0], tuple | list) else dims
        sizes = [input.shape[dim] for dim in dims] if dims and input.ndim else input.shape
        for size in filter(_is_open, sizes):
            # The tracer takes such a size never to be 1.
            if internals.is_staged(size) and internals.certain_outcome(size == 1) is None:
                raise UnknownRank
        if dims and all(type(size) is int and size != 1 for size in sizes):
            return input  # ONNX's Squeeze would fail.
        return function(input, *args, **kwargs)

    return call


def _attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """The fused form asks whether sizes are 0, and changes its strides when it is decomposed."""
    if not any(map(_is_open, (*query.shape, *key.shape))):
        options: Any = {"scale": scale, "enable_gqa": enable_gqa}
        fused = functional.scaled_dot_product_attention
        return values.fresh(fused(query, key, value, attn_mask, dropout_p, is_causal, **options))
    if enable_gqa and (repeats := query.shape[-3] // key.shape[-3]) != 1:
        key, value = key.repeat_interleave(repeats, -3), value.repeat_interleave(repeats, -3)
    scores = query * (scale or 1 / math.sqrt(query.shape[-1])) @ key.transpose(-2, -1)
    if is_causal:
        rows, columns = (torch.arange(x.shape[-2], device=query.device) for x in (query, key))
        scores = scores.masked_fill(rows[:, None] < columns, -math.inf)
    if attn_mask is None:
        weights = scores.softmax(-1)
    else:
        is_bool = attn_mask.dtype == torch.bool
        scores = torch.where(attn_mask, scores, -math.inf) if is_bool else scores + attn_mask
        # As in the fused form, a row that sees nothing gives zeros.
        sees = attn_mask if is_bool else attn_mask != -math.inf
        weights = torch.where(sees.any(-1, keepdim=True), scores.softmax(-1), 0.0)
    return (functional.dropout(weights, dropout_p) if dropout_p else weights) @ value


def _truth(tensor: torch.Tensor) -> bool:
    frame = sys._getframe(1)
    for _ in range(6):
        # `nn.Transformer` asks only to choose a faster kernel. It passes the mask on either way.
        if frame.f_code.co_name == "_detect_is_causal_mask":
            return False
        frame = frame.f_back or frame
    return torch.Tensor.__bool__(tensor)


FORMS: dict[Any, Callable[..., Any]] = {
    torch.equal: _equal,
    torch.Tensor.equal: _equal,
    torch.allclose: _allclose,
    torch.Tensor.allclose: _allclose,
    torch.any: _any,
    torch.Tensor.any: _any,
    torch.isin: _isin,
    torch.take_along_dim: _take_along_dim,
    torch.Tensor.take_along_dim: _take_along_dim,
    **{
        each: _squeeze(each)
        for each in (torch.squeeze, torch.Tensor.squeeze, torch.Tensor.squeeze_)
    },
    functional.scaled_dot_product_attention: _attention,
    torch.Tensor.__bool__: _truth,
    # The tracer does not see that `.data` shares its tensor's memory.
    torch.Tensor.data.__get__: torch.Tensor.detach,  # type: ignore[attr-defined]
}
