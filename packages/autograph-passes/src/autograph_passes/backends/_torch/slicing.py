"""Slices under a test on the inputs' shapes, as in `x[:, -8:] if x.shape[1] > 8 else x`.

If the example is shorter than the bound, torch would require that of all inputs, and so rule out
the very branch that the slice is in. It cannot compare a bound that comes out of a tensor.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from autograph_passes.backends._torch import internals, values
from autograph_passes.backends._torch.operands import with_axes
from autograph_passes.backends._torch.outlining import NodeRecording


class ShapeBranchRecording(NodeRecording):
    def __init__(self) -> None:
        super().__init__()
        self._mode = _HiddenBounds().__enter__()  # type: ignore[no-untyped-call]

    def stop(self) -> None:
        self._mode.__exit__(None, None, None)
        super().stop()


class _HiddenBounds(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func == torch.Tensor.__getitem__:
            tensor, index = args
            items = tuple(
                _with_hidden_bounds(item, tensor.shape[axis]) if type(item) is slice else item
                for axis, item in with_axes(tensor, index if type(index) is tuple else (index,))
            )
            args = tensor, items if type(index) is tuple else items[0]
        return func(*args, **kwargs or {})


def _with_hidden_bounds(part: slice, size: Any) -> slice:
    if type(size) is int or internals.depends_on_data(size):
        return part

    def hidden(bound: Any) -> Any:
        if type(bound) is not int or internals.in_example(size) >= abs(bound):
            return bound
        return values.to_tensor(bound, values.COUNT).item()

    return slice(hidden(part.start), hidden(part.stop), part.step)
