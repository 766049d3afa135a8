"""Slices under a test on the inputs' shapes, as in `x[:, -8:] if x.shape[1] > 8 else x`.

torch would compare the slice's bound with the example's size, and hold all inputs to the outcome.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.overrides import TorchFunctionMode

from autograph_passes.backends._torch import internals
from autograph_passes.backends._torch.operands import with_axes
from autograph_passes.backends._torch.outlining import NodeRecording


class ShapeBranchRecording(NodeRecording):
    def __init__(self) -> None:
        super().__init__()
        self._mode = _ClampedSlices().__enter__()  # type: ignore[no-untyped-call]

    def stop(self) -> None:
        self._mode.__exit__(None, None, None)
        super().stop()


class _ClampedSlices(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func == torch.Tensor.__getitem__:
            tensor, index = args
            items = tuple(
                _clamped(item, tensor.shape[axis]) if type(item) is slice else item
                for axis, item in with_axes(tensor, index if type(index) is tuple else (index,))
            )
            args = tensor, items if type(index) is tuple else items[0]
        return func(*args, **kwargs or {})


def _clamped(part: slice, size: Any) -> slice:
    if type(size) is int or internals.depends_on_data(size):
        return part

    def clamp(bound: Any) -> Any:
        with internals.untraced():
            if type(bound) is not int or statically_known_true(size >= abs(bound)):
                return bound
        return torch.sym_max(size + bound, 0) if bound < 0 else torch.sym_min(size, bound)  # type: ignore[no-untyped-call]

    return slice(clamp(part.start), clamp(part.stop), part.step)
