"""Between Python's numbers, torch's symbolic ones, and the tensors that its operators carry."""

from typing import Any

import torch

from autograph_passes.backends._torch import internals
from autograph_passes.backends._types import UNSET, Spec

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
CPU = torch.device("cpu")
FLAG = Spec((), torch.bool, device=CPU)
COUNT = Spec((), torch.int64, scalar=True, device=CPU)


def describe(value: object) -> Spec | None:
    if isinstance(value, torch.Tensor):
        return Spec(tuple(value.shape), value.dtype, device=value.device)
    if type(value) in (bool, torch.SymBool):
        return Spec((), torch.bool, scalar=True, device=CPU)
    if type(value) in (int, torch.SymInt):
        return COUNT
    if type(value) in (float, torch.SymFloat):
        return Spec((), torch.float64, scalar=True, device=CPU)
    return None


def promote(first: Spec, second: Spec) -> torch.dtype:
    if first.scalar != second.scalar:
        number, array = (first, second) if first.scalar else (second, first)
        if _category(number.dtype) <= _category(array.dtype):
            return array.dtype  # type: ignore[no-any-return]
        if number.dtype.is_floating_point:
            return torch.get_default_dtype()
    # The tracer would record it as a node with no value, which export refuses.
    with internals.untraced():
        return torch.promote_types(first.dtype, second.dtype)


def _category(dtype: torch.dtype) -> int:
    return 3 * dtype.is_complex + 2 * dtype.is_floating_point or dtype != torch.bool


def same_size(first: Any, second: Any) -> bool:
    if type(first) is int and type(second) is int:
        return first == second
    return internals.are_equal(internals.expression_of(first), internals.expression_of(second))


def to_tensor(value: Any, spec: Spec) -> torch.Tensor:
    """`value` with the dtype and device of `spec`; a number or `UNSET` gets its shape too."""
    if not isinstance(value, torch.Tensor):
        known = [
            size if size is not None and internals.is_tracked(size) else 0 for size in spec.shape
        ]
        if not isinstance(value, SYMBOLIC):
            fill = 0 if value is UNSET else value
            return torch.full(known, fill, dtype=spec.dtype, device=spec.device)
        value = torch.scalar_tensor(value, dtype=spec.dtype, device=spec.device).expand(known)  # type: ignore[arg-type]
    if value.dtype != spec.dtype or value.device != spec.device:
        value = value.to(spec.device, spec.dtype)
    return value  # type: ignore[no-any-return]


def from_tensor(tensor: torch.Tensor, spec: Spec, lower_bound: int | None = None) -> Any:
    """A Python number comes back as a symbolic one, which like it cannot be changed in place."""
    if not spec.scalar or spec.dtype == torch.bool:
        return tensor
    number = tensor.item()
    if lower_bound is not None and lower_bound >= 0:
        internals.assume(number >= lower_bound)
    return number


def fresh(tensor: torch.Tensor) -> torch.Tensor:
    """The stock operators refuse aliases and differing strides. In ONNX this is no copy."""
    return tensor.clone(memory_format=torch.contiguous_format)
