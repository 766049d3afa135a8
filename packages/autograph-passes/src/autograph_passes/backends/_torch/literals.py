"""The values of tensors that are made from literals alone, as `torch.tensor([eos]) < 0` is."""

from typing import Any

import torch
from torch import fx

from autograph_passes.backends._torch import aliasing, internals

_VIEWS = {"detach_", "detach", "to", "unsqueeze", "squeeze", "reshape", "view", "select"}
_FOLDED = _VIEWS | {"lift_fresh_copy", "eq", "ne", "lt", "le", "gt", "ge", "any", "all"}


def known_value(tensor: torch.Tensor) -> Any:
    """`tensor.tolist()`, or None if it depends on the inputs or may have been changed."""
    order: dict[fx.Node, None] = {}
    nodes = internals.nodes_of([tensor])
    # In a loop, a write later in the body could change it for the next iteration.
    if internals.open_loops() or not nodes or not _is_literal(nodes[0], order):
        return None
    known: dict[fx.Node, Any] = {}
    constants = {node: internals.value_of(node) for node in order if node.op == "get_attr"}
    if not all(map(internals.is_real, constants.values())):
        return None
    with internals.outside_the_trace():
        for node in order:
            args, kwargs = fx.node.map_arg((node.args, node.kwargs), known.__getitem__)
            target: Any = node.target
            known[node] = constants[node] if node in constants else target(*args, **kwargs)
        return known[nodes[0]].tolist()


def _is_literal(node: fx.Node, order: dict[fx.Node, None]) -> bool:
    if node.op == "get_attr":
        found = all(internals.operator_name(user) == "lift_fresh_copy" for user in node.users)
    else:
        found = internals.operator_name(node) in _FOLDED and all(
            _is_literal(x, order) for x in node.all_input_nodes
        )
    order[node] = None
    return found and not _is_written(node)


def _is_written(node: fx.Node) -> bool:
    return any(
        (node in internals.written_arguments(user) and internals.operator_name(user) != "detach_")
        or (aliasing.viewed(user) is node and _is_written(user))
        for user in node.users
    )
