"""Run-time checks that hold in an exported program and in ONNX.

ONNX has no assertion, and its optimisers remove what no output needs. So a check also reads past
the end of a tensor when it fails. The zero that it reads otherwise is its *token*, which is passed
out of each enclosing subgraph and ends as an index into one of the program's outputs.
"""

import functools
import warnings
from collections.abc import Iterable
from typing import Any

import torch
from torch import fx

from autograph_passes._errors import AutographWarning
from autograph_passes.backends._torch import internals, values

# Not in `node.meta`, which is copied into the exported program.
_IS_TOKEN = "_autograph_passes_is_token"


def fail_unless(test: Any, message: str) -> None:
    """Make the graph fail with `message` unless `test` holds."""
    test = test if torch.is_tensor(test) else values.to_tensor(test, values.FLAG)
    internals.assert_true(test, message)
    index = torch.logical_not(test).to("cpu", torch.int64).reshape(1)
    mark_token(empty_token().index_select(0, index))


def empty_token() -> torch.Tensor:
    return torch.zeros(1, dtype=torch.int64, device="cpu")


def mark_token(token: torch.Tensor) -> None:
    vars(internals.node_of(token))[_IS_TOKEN] = True


def has_tokens(nodes: Iterable[fx.Node]) -> bool:
    return any(_IS_TOKEN in vars(node) for node in nodes)


def joined_tokens(nodes: Iterable[fx.Node]) -> torch.Tensor | None:
    """One token that needs all those among `nodes`, or None if there are none."""
    tokens = [internals.value_of(node) for node in nodes if vars(node).pop(_IS_TOKEN, False)]
    return functools.reduce(torch.add, tokens) if tokens else None


def tied_to(result: Any, nodes: Iterable[fx.Node]) -> Any:
    """`result`, with its first tensor made to need the checks among `nodes`."""
    token = joined_tokens(nodes)
    if token is None:
        return result
    leaves, rebuild = internals.flatten(result)
    place = next((index for index, leaf in enumerate(leaves) if torch.is_tensor(leaf)), None)
    if place is None:
        message = "this function returns no tensor, so ONNX export will leave out its checks"
        warnings.warn(message, AutographWarning, stacklevel=4)
        return result
    tensor = leaves[place]
    leaves[place] = tensor.unsqueeze(0).index_select(0, token.to(tensor.device)).squeeze(0)
    return rebuild(leaves)
