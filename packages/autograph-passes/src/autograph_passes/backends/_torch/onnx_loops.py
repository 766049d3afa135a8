"""Take out of an ONNX `Loop` the work that need not be done in each iteration.

onnxscript's optimiser folds constants in a body. It leaves there repeated nodes, nodes whose
inputs never change, and carried values that nothing reads.
"""

from collections.abc import Hashable, Iterator

import onnx_ir as ir
from onnx_ir.passes import common

_RANDOM = frozenset(
    {"Bernoulli", "Dropout", "Multinomial", "RandomNormal", "RandomNormalLike"}
    | {"RandomUniform", "RandomUniformLike"}
)
# These cannot fail on any values, so they may run before a loop that then makes no iteration.
_TOTAL = frozenset(
    [
        "Abs",
        "Add",
        "And",
        "Cast",
        "CastLike",
        "Clip",
        "Concat",
        "Constant",
        "Cos",
        "CumSum",
        "Equal",
        "Exp",
        "Gemm",
        "Greater",
        "GreaterOrEqual",
        "Identity",
        "Less",
        "LessOrEqual",
        "Log",
        "MatMul",
        "Max",
        "Min",
        "Mul",
        "Neg",
        "Not",
        "Or",
        "Pow",
        "Range",
        "Reciprocal",
        "ReduceSum",
        "Relu",
        "Shape",
        "Sigmoid",
        "Sin",
        "Size",
        "Slice",
        "Sqrt",
        "Squeeze",
        "Sub",
        "Tanh",
        "Transpose",
        "Trilu",
        "Unsqueeze",
        "Where",
    ]
)
# Nor can these, if their last input is made of sizes.
_SHAPED = frozenset({"ConstantOfShape", "Expand", "Reshape"})
_KEEPING_SIZES = frozenset({"Add", "Concat", "Mul", "Reshape", "Slice", "Squeeze", "Unsqueeze"})


def simplify(model: ir.Model, subgraph_name: str) -> None:
    """Simplify the loops whose body has this name."""
    if any(graph.name == subgraph_name for graph in model.graph.subgraphs()):
        _simplify(model.graph, subgraph_name)
        common.RemoveUnusedNodesPass()(model)
        common.NameFixPass()(model)


def _subgraphs(node: ir.Node) -> list[ir.Graph]:
    attributes = node.attributes.values()
    return [each.as_graph() for each in attributes if each.type == ir.AttributeType.GRAPH]


def _simplify(graph: ir.Graph, subgraph_name: str) -> None:
    # From the last node on, so that a loop is not kept alive by a later one's unused values.
    for node in reversed(graph):
        if not any(value.uses() or value.is_graph_output() for value in node.outputs):
            graph.remove(node, safe=True)
            _detach_subgraphs(node)
            continue
        for subgraph in _subgraphs(node):
            is_loop = node.op_type == "Loop" and subgraph.name == subgraph_name
            _simplify(subgraph, subgraph_name)
            if is_loop and (smaller := _without_unused_carries(node, subgraph)) is not node:
                node = smaller
                _simplify(subgraph, subgraph_name)
            if is_loop:
                _hoist_invariants(graph, node, subgraph)
    _read_sizes_once(graph)
    _merge_repeated_nodes(graph)


def _detach_subgraphs(node: ir.Node) -> None:
    for subgraph in _subgraphs(node):
        for inner in subgraph.all_nodes():
            for index in range(len(inner.inputs)):
                inner.replace_input_with(index, None)


def _inputs(node: ir.Node) -> Iterator[ir.Value]:
    """The values that `node` reads, those in its subgraphs included."""
    for each in [node, *(inner for graph in _subgraphs(node) for inner in graph.all_nodes())]:
        yield from filter(None, each.inputs)


def _without_unused_carries(loop: ir.Node, body: ir.Graph) -> ir.Node:
    sources = dict(zip(body.inputs[2:], body.outputs[1:], strict=True))
    is_read = [bool(value.uses()) or value.is_graph_output() for value in loop.outputs]
    pending = [
        body.outputs[0],
        *(v for v, read in zip(body.outputs[1:], is_read, strict=True) if read),
    ]
    needed: set[ir.Value] = set()
    while pending:
        if (value := pending.pop()) not in needed:
            needed.add(value)
            producer = value.producer()
            pending += _inputs(producer) if producer and producer.graph is body else []
            pending += [sources[value]] if value in sources else []
    kept = [at for at, value in enumerate(sources) if is_read[at] or value in needed]
    if len(kept) == len(sources):
        return loop
    for index in sorted(set(range(len(sources))) - set(kept), reverse=True):
        body.inputs.pop(2 + index)
        body.outputs.pop(1 + index)
    inputs = [*loop.inputs[:2], *(loop.inputs[2 + index] for index in kept)]
    smaller = ir.Node("", "Loop", inputs, loop.attributes.values(), num_outputs=len(kept))
    smaller.name = loop.name
    assert loop.graph is not None
    old = [loop.outputs[index] for index in kept]
    ir.convenience.replace_nodes_and_values(
        loop.graph, loop, [loop], [smaller], old, smaller.outputs
    )
    return smaller


def _hoist_invariants(graph: ir.Graph, loop: ir.Node, body: ir.Graph) -> None:
    trips, go = (
        None if value is None else ir.convenience.get_const_tensor(value)
        for value in loop.inputs[:2]
    )
    always_runs = go is not None and bool(go.numpy())
    always_runs &= loop.inputs[0] is None or (trips is not None and int(trips.numpy()) > 0)
    varying = set(body.inputs) | set(body.initializers.values())
    for node in list(body):
        is_invariant = _is_pure(node) and varying.isdisjoint(node.inputs)
        is_output = any(value.is_graph_output() for value in node.outputs)
        if is_invariant and not is_output and (always_runs or _cannot_fail(node)):
            body.remove(node)
            graph.insert_before(loop, node)
        else:
            varying.update(node.outputs)


def _is_pure(node: ir.Node) -> bool:
    return node.domain == "" and node.op_type not in _RANDOM and not _subgraphs(node)


def _cannot_fail(node: ir.Node) -> bool:
    if node.op_type == "Div":
        return node.outputs[0].dtype is not None and node.outputs[0].dtype.is_floating_point()
    return node.op_type in _TOTAL or (node.op_type in _SHAPED and _holds_sizes(node.inputs[-1]))


def _holds_sizes(value: ir.Value | None) -> bool:
    producer = None if value is None else value.producer()
    if producer is None:
        return value is None or value.const_value is not None
    if producer.op_type in ("Shape", "Constant"):
        return True
    return producer.op_type in _KEEPING_SIZES and all(map(_holds_sizes, producer.inputs))


def _read_sizes_once(graph: ir.Graph) -> None:
    """Skip the `Squeeze` and `Reshape` between a size's `Shape` and the list that it goes into."""
    for node in graph:
        source = node.inputs[0] if node.op_type in ("Reshape", "Unsqueeze") else None
        squeeze = source and source.producer()
        if squeeze and squeeze.op_type == "Squeeze" and not node.outputs[0].is_graph_output():
            vector = squeeze.inputs[0]
            if vector and vector.shape == [1] and node.outputs[0].shape == [1]:
                node.outputs[0].replace_all_uses_with(vector)


def _merge_repeated_nodes(graph: ir.Graph) -> None:
    first: dict[Hashable, ir.Node] = {}
    for node in graph:
        attributes = sorted(node.attributes.items())
        if not _is_pure(node) or any(
            each.type == ir.AttributeType.TENSOR for _, each in attributes
        ):
            continue
        key = node.op_type, tuple(node.inputs), len(node.outputs), repr(attributes)
        earlier = first.setdefault(key, node)
        if earlier is not node and not any(value.is_graph_output() for value in node.outputs):
            ir.convenience.replace_all_uses_with(node.outputs, earlier.outputs)
            graph.remove(node, safe=True)
