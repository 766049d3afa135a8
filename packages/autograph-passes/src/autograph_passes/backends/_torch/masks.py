"""Give `a[~done]` and `b[~done]` one traced length, though each computes its own mask."""

import itertools
from typing import Any

import torch
from torch import fx

from autograph_passes.backends._torch import internals

_ELEMENTWISE = {"bitwise_not", "logical_not", "__and__", "__or__", "logical_and", "logical_or"}
_ELEMENTWISE |= {"eq", "ne", "lt", "le", "gt", "ge"}
_MOST_NODES_SCANNED = 200


class Masks:
    """The boolean indices of one trace. The tracer remembers a length for each mask object."""

    def __init__(self) -> None:
        self._used: list[tuple[torch.Tensor, fx.Node]] = []

    def shared(self, item: Any) -> Any:
        """An earlier mask that is certain to equal this item of an index, or else the item."""
        if not (isinstance(item, torch.Tensor) and item.dtype == torch.bool and item.ndim):
            return item
        for node in internals.nodes_of([item]):
            latest = itertools.islice(reversed(node.graph.nodes), _MOST_NODES_SCANNED)
            unchanged = set(
                itertools.takewhile(lambda n: not internals.written_arguments(n), latest)
            )
            for mask, earlier in self._used:
                if internals.has_known_count(mask) and _are_equal(earlier, node, unchanged):
                    return mask
            self._used = [*self._used[-7:], (item, node)]
        return item


def _are_equal(first: Any, second: Any, unchanged: set[fx.Node]) -> bool:
    if not (isinstance(first, fx.Node) and isinstance(second, fx.Node)):
        return type(first) is type(second) and first == second
    if first is second:
        return True
    name = internals.operator_name(first)
    if first.target is not second.target or name not in _ELEMENTWISE:
        return False
    pairs = zip(first.args, second.args, strict=True)
    return {first, second} <= unchanged and all(_are_equal(*pair, unchanged) for pair in pairs)
