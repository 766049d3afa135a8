"""Finding every tensor of a model, and naming the place where it sits."""

from collections.abc import Iterator
from typing import NamedTuple

from .._schema.messages import Proto, text


class TensorEntry(NamedTuple):
    place: str
    proto: Proto
    # Whether onnx and onnxruntime both look for external data in such a place.
    movable: bool


class _Scope(NamedTuple):
    path: str
    movable_initializers: bool = False
    movable_constants: bool = False

    def inside(self, name: str) -> "_Scope":
        return self._replace(path=f"{self.path}/{name}" if self.path else name)


def tensors_in(model: Proto) -> Iterator[TensorEntry]:
    """Every TensorProto of a ModelProto, in an order that depends on its structure alone."""
    yield from _in_graph(model.graph, _Scope("", True, True))
    for function in model.functions:
        label = function_label(function)
        yield from _in_nodes(function.node, _Scope(label, movable_constants=True))
        for attribute in function.attribute_proto:
            yield from _in_attribute(attribute, _Scope(label).inside(text(attribute.name)), False)
    for index, training in enumerate(model.training_info):
        for part in ("initialization", "algorithm"):
            yield from _in_graph(getattr(training, part), _Scope(f"training{index}/{part}"))


def function_label(function: Proto) -> str:
    overload = f":{text(function.overload)}" if function.overload else ""
    return f"{text(function.domain)}.{text(function.name)}{overload}"


def node_label(node: Proto) -> str:
    """Node names are optional and can repeat; output names are unique."""
    return text(next(filter(None, node.output), node.name or node.op_type))


def _in_graph(graph: Proto, scope: _Scope) -> Iterator[TensorEntry]:
    for tensor in graph.initializer:
        yield TensorEntry(scope.inside(text(tensor.name)).path, tensor, scope.movable_initializers)
    for sparse in graph.sparse_initializer:
        yield from _in_sparse(sparse, scope.inside(text(sparse.values.name)))
    yield from _in_nodes(graph.node, scope)


def _in_sparse(sparse: Proto, scope: _Scope) -> Iterator[TensorEntry]:
    for part in ("values", "indices"):
        if sparse.HasField(part):
            yield TensorEntry(scope.inside(part).path, getattr(sparse, part), False)


def _in_nodes(nodes: Proto, scope: _Scope) -> Iterator[TensorEntry]:
    for node in nodes:
        for attribute in node.attribute:
            if any(field.message_type for field, _ in attribute.ListFields()):
                inner = scope.inside(node_label(node))
                if node.op_type == "Constant":
                    yield from _in_attribute(attribute, inner, scope.movable_constants)
                else:
                    yield from _in_attribute(attribute, inner.inside(text(attribute.name)), False)


def _in_attribute(attribute: Proto, scope: _Scope, movable: bool) -> Iterator[TensorEntry]:
    def items(single: str, plural: str) -> Iterator[tuple[Proto, _Scope]]:
        if attribute.HasField(single):
            yield getattr(attribute, single), scope
        for index, item in enumerate(getattr(attribute, plural)):
            yield item, scope.inside(str(index))

    for tensor, inner in items("t", "tensors"):
        yield TensorEntry(inner.path, tensor, movable)
    for sparse, inner in items("sparse_tensor", "sparse_tensors"):
        yield from _in_sparse(sparse, inner)
    for graph, inner in items("g", "graphs"):
        yield from _in_graph(graph, inner)
