"""Finding every tensor of a model, and naming the place where it sits."""

from collections.abc import Iterator
from typing import NamedTuple

from ._schema import Proto, text


class Placed(NamedTuple):
    place: str
    proto: Proto
    # Whether onnx and onnxruntime both look for external data in such a place.
    portable: bool


def tensors_in(model: Proto) -> Iterator[Placed]:
    """Every TensorProto of a ModelProto, in an order that depends on its structure alone."""
    yield from _in_graph(model.graph, "", True)
    for function in model.functions:
        scope = f"{function_label(function)}/"
        yield from _in_nodes(function.node, scope, True)
        for attribute in function.attribute_proto:
            yield from _in_attribute(attribute, scope + text(attribute.name), False, False)
    for index, training in enumerate(model.training_info):
        for part in ("initialization", "algorithm"):
            yield from _in_graph(getattr(training, part), f"training{index}/{part}/", False)


def function_label(function: Proto) -> str:
    overload = f":{text(function.overload)}" if function.overload else ""
    return f"{text(function.domain)}.{text(function.name)}{overload}"


def node_label(node: Proto) -> str:
    """Node names are optional and can repeat; output names are unique."""
    return text(next(filter(None, node.output), node.name or node.op_type))


def _in_graph(graph: Proto, scope: str, portable: bool) -> Iterator[Placed]:
    for tensor in graph.initializer:
        yield Placed(scope + text(tensor.name), tensor, portable)
    for sparse in graph.sparse_initializer:
        yield from _in_sparse(sparse, scope + text(sparse.values.name))
    yield from _in_nodes(graph.node, scope, portable)


def _in_sparse(sparse: Proto, place: str) -> Iterator[Placed]:
    for part in ("values", "indices"):
        if sparse.HasField(part):
            yield Placed(f"{place}/{part}", getattr(sparse, part), False)


def _in_nodes(nodes: Proto, scope: str, portable: bool) -> Iterator[Placed]:
    for node in nodes:
        for attribute in node.attribute:
            if any(field.message_type for field, _ in attribute.ListFields()):
                constant = node.op_type == "Constant"
                place = scope + node_label(node) + ("" if constant else f"/{text(attribute.name)}")
                yield from _in_attribute(attribute, place, portable and constant, portable)


def _in_attribute(
    attribute: Proto, place: str, portable_tensors: bool, portable_graphs: bool
) -> Iterator[Placed]:
    def items(single: str, plural: str) -> Iterator[tuple[str, Proto]]:
        if attribute.HasField(single):
            yield place, getattr(attribute, single)
        for index, item in enumerate(getattr(attribute, plural)):
            yield f"{place}/{index}", item

    for item_place, tensor in items("t", "tensors"):
        yield Placed(item_place, tensor, portable_tensors)
    for item_place, sparse in items("sparse_tensor", "sparse_tensors"):
        yield from _in_sparse(sparse, item_place)
    for item_place, graph in items("g", "graphs"):
        yield from _in_graph(graph, f"{item_place}/", portable_graphs)
