"""Rewrite the arithmetic on symbolic integers that later stages of export get wrong."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

from autograph_passes.backends._torch import internals


def mend(graph: fx.Graph) -> None:
    """Change `graph` and the subgraphs that it uses."""
    read: set[Any] = set()
    for node in list(graph.nodes):
        with internals.untraced(), graph.inserting_before(node):
            is_float = isinstance(node.meta.get("val"), torch.SymFloat)
            if node.target is torch.ops.aten.item.default:
                if node.args[0] in read and node.meta.get("unbacked_bindings"):
                    _read_a_copy(node)
                read.add(node.args[0])
            elif is_float and node.target in (operator.floordiv, operator.mod):
                _divide_floats(node)
            elif node.target is operator.floordiv:
                _divide_exactly(node)
            elif node.target in (operator.lshift, operator.rshift, operator.and_):
                _without_bits(node)
            elif node.target is torch.sym_sum:
                _in_pairs(node, operator.add)
            elif node.target is operator.mul and len(node.args) > 2:
                _in_pairs(node, operator.mul)
        if internals.switches_gradients(node) and torch.onnx.is_in_onnx_export():
            # ONNX has no gradients, and export would split the graph at each of these.
            graph.erase_node(node)
        elif node.op == "get_attr":
            owner = graph.owning_module or internals.tracer().root
            subgraph = operator.attrgetter(str(node.target))(owner)
            if isinstance(subgraph, fx.GraphModule):
                mend(subgraph.graph)
                subgraph.recompile()


def _read_a_copy(node: fx.Node) -> None:
    """Decomposition gives two `item()`s of one tensor one symbol, and fails if they had two."""
    (tensor,) = node.all_input_nodes
    example = internals.example_of(tensor)
    copy = node.graph.call_function(torch.ops.aten.clone.default, (tensor,))
    copy.meta = {key: value for key, value in node.meta.items() if key != "unbacked_bindings"}
    copy.meta["val"] = internals.fake_tensor(example.shape, example.dtype, example.device)
    node.args = (copy,)


def _divide_exactly(node: fx.Node) -> None:
    """ONNX export rounds `a // b` towards zero, which does no harm to `(a - a % b) // b`."""
    a, b = node.args
    if not all(statically_known_true(_value(each) >= 0) for each in (a, b)):
        node.args = _insert(node, operator.sub, a, _insert(node, operator.mod, a, b)), b


def _without_bits(node: fx.Node) -> None:
    """ONNX export has no shifts of such integers, and `&` only for bools."""
    a, b = node.args
    if not isinstance(node.meta.get("val"), torch.SymInt):
        return
    if node.target is operator.lshift or node.target is operator.rshift:
        if type(b) is int:
            node.args = a, 2**b
        else:
            # `pow` asks for the exponent's sign, and Python has no shift by a negative count.
            node.args = a, _insert(node, operator.pow, 2, _insert(node, torch.sym_max, b, 0))
        node.target = operator.mul if node.target is operator.lshift else operator.floordiv
        if node.target is operator.floordiv:
            _divide_exactly(node)
    elif type(b) is int and b > 0 and (b + 1).bit_count() == 1:
        node.target, node.args = operator.mod, (a, b + 1)


def _divide_floats(node: fx.Node) -> None:
    """ONNX export has `//` and `%` for integers only."""
    a, b = node.args
    quotient = _insert(node, math.floor, _insert(node, operator.truediv, a, b))
    if node.target is operator.floordiv:
        node.target, node.args = torch.sym_float, (quotient,)
    else:
        whole = _insert(node, operator.mul, _insert(node, torch.sym_float, quotient), b)
        node.target, node.args = operator.sub, (a, whole)


def _in_pairs(node: fx.Node, function: Callable[..., Any]) -> None:
    """`torch.export.save` cannot write `sym_sum`, or a `mul` of more than two terms."""
    terms: Any = node.args[0] if len(node.args) == 1 else node.args
    total, *middle, last = terms
    for term in middle:
        total = _insert(node, function, total, term)
    node.target, node.args = function, (total, last)


def _insert(like: fx.Node, function: Callable[..., Any], *args: Any) -> fx.Node:
    node = like.graph.call_function(function, args)
    node.meta = like.meta | {"val": function(*map(_value, args))}
    return node


def _value(argument: Any) -> Any:
    return argument.meta["val"] if isinstance(argument, fx.Node) else argument
