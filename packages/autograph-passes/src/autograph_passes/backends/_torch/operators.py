"""Graph operators for a loop and a branch whose tensors may change size.

torch's `while_loop` and `cond` need fixed shapes, and run their subgraphs to learn them. These two
are told their shapes by a `Signature`, which keeps the relations between sizes when torch traces
the graph again to decompose it.
"""

import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from autograph_passes.backends._torch import internals
from autograph_passes.backends._torch.sizes import ITERATION, Expression, Layout

Subgraph = Callable[..., Sequence[torch.Tensor]]


@dataclass(frozen=True)
class Signature:
    """The types of several tensors. In the graph it is JSON text, and the `terms` beside it."""

    text: str
    # The symbolic sizes of the enclosing graph. The text refers to one by its index in a string.
    terms: tuple[Any, ...]

    @classmethod
    def of(cls, tensors: Sequence[torch.Tensor], **layouts: Layout) -> "Signature":
        """One layout or more, by name, for tensors with these ranks, dtypes and devices."""
        terms: dict[Expression, str] = {}

        def term(value: Expression) -> int | str:
            is_plain = type(value) is int or value.is_Integer
            return int(value) if is_plain else terms.setdefault(value, str(len(terms)))

        fields: dict[str, Any] = {
            name: {
                "sizes": [[term(s.offset), term(s.factor), s.group] for s in layout.sizes],
                "lower_bounds": layout.lower_bounds,
            }
            for name, layout in layouts.items()
        }
        fields["types"] = [[x.ndim, str(x.dtype).split(".")[1], str(x.device)] for x in tensors]
        return cls(json.dumps(fields), tuple(map(internals.size_from, terms)))

    def fake_tensors(self, name: str, iteration: Any = None) -> tuple[torch.Tensor, ...]:
        """Untraced tensors of the named layout, with a new symbol for each of its groups."""
        fields = json.loads(self.text)
        layout = fields[name]

        def term(value: int | str) -> Any:
            return self.terms[int(value)] if isinstance(value, str) else value

        with internals.untraced():
            symbols = dict(enumerate(map(internals.new_size, layout["lower_bounds"])))
            symbols[ITERATION] = iteration
            sizes = (
                linear(term(offset), term(factor), symbols.get(group))
                for offset, factor, group in layout["sizes"]
            )
            return tuple(
                internals.fake_tensor([*itertools.islice(sizes, rank)], getattr(torch, dtype), on)
                for rank, dtype, on in fields["types"]
            )


def linear(offset: Any, factor: Any, symbol: Any) -> Any:
    """`offset + factor * symbol`, without operations that change nothing."""
    if symbol is None:
        return offset
    scaled = symbol if type(factor) is int and factor == 1 else factor * symbol
    return scaled if type(offset) is int and offset == 0 else offset + scaled


def _run_loop(
    body: Subgraph, trips: int | None, go: Any, carried: Sequence[Any], operands: Any, *_: Any
) -> tuple[torch.Tensor, ...]:
    for iteration in itertools.count() if trips is None else range(trips):
        if not go:
            break
        go, *carried = body(iteration, *(each.contiguous() for each in carried), *operands)
    return _owned(carried)


def _run_branch(
    then: Subgraph, otherwise: Subgraph, test: Any, operands: Any, *_: Any
) -> tuple[torch.Tensor, ...]:
    return _owned((then if test else otherwise)(*operands))


def _owned(results: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
    """The tracer took the results for new, contiguous tensors."""
    return tuple(each.clone(memory_format=torch.contiguous_format) for each in results)


def _loop_inputs(_: Any, __: Any, ___: Any, operands: Any, terms: Any, text: str) -> list[Any]:
    with internals.symbols_of_a_subgraph():
        iteration = internals.new_size(0)
        return [iteration, *Signature(text, terms).fake_tensors("inputs", iteration), *operands]


def _results(*args: Any) -> tuple[torch.Tensor, ...]:
    return Signature(args[-1], args[-2]).fake_tensors("results")


# loop(body, trips, go, carried, operands, terms, text), where
# body(iteration, *carried, *operands) returns (go, *carried).
LOOP = internals.define_operator("autograph_loop", 1, _run_loop, _loop_inputs, _results)
# branch(then, otherwise, test, operands, terms, text), where both subgraphs take the operands.
BRANCH = internals.define_operator(
    "autograph_branch", 2, _run_branch, lambda test, operands, *_: list(operands), _results
)


def stock_loop_test(body: fx.GraphModule) -> fx.GraphModule:
    """The test of a stock `while_loop` whose first carried value says whether it goes on."""
    graph = fx.Graph()
    going, *_ = (graph.node_copy(node) for node in body.graph.find_nodes(op="placeholder"))
    result = graph.call_function(torch.ops.aten.clone.default, (going,))
    result.meta["val"] = going.meta["val"]
    graph.output(result)
    return fx.GraphModule(torch.nn.Module(), graph)
