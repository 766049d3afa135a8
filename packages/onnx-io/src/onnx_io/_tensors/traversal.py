"""Visiting every node and tensor of a model. A *place* is the path to one, such as `y/body/w`."""

from collections.abc import Iterator
from typing import NamedTuple

from .._schema.messages import Proto, text


class TensorEntry(NamedTuple):
    place: str
    proto: Proto
    # Whether onnx and onnxruntime both look for external data in such a place.
    movable: bool = False
    # The function that it sits in ("" for none), and the name by which nodes there take it.
    value: tuple[str, str] | None = None


class _Scope(NamedTuple):
    path: str
    function: str = ""
    movable_initializers: bool = False
    movable_constants: bool = False

    def inside(self, name: str) -> "_Scope":
        return self._replace(path=join_place(self.path, name))


def join_place(place: str, name: str) -> str:
    return f"{place}/{name}" if place else name


def function_label(domain: str | bytes, name: str | bytes, overload: str | bytes) -> str:
    return f"{text(domain)}.{text(name)}" + (f":{text(overload)}" if overload else "")


def functions_in(model: Proto) -> Iterator[tuple[str, Proto]]:
    for function in model.functions:
        yield function_label(function.domain, function.name, function.overload), function


def node_label(node: Proto) -> str:
    """Node names are optional and can repeat; output names are unique."""
    return text(next(filter(None, node.output), node.name or node.op_type))


def nodes_in(body: Proto, place: str = "") -> Iterator[tuple[str, Proto]]:
    """The nodes of a graph or a function, each followed by those of its subgraphs.

    Each comes with the place of the graph that holds it.
    """
    for node in body.node:
        yield place, node
        for attribute in node.attribute:
            if attribute.HasField("g") or attribute.graphs:
                inner = join_place(place, f"{node_label(node)}/{text(attribute.name)}")
                yield from nodes_in(attribute.g, inner)
                for index, graph in enumerate(attribute.graphs):
                    yield from nodes_in(graph, f"{inner}/{index}")


def tensors_in(model: Proto) -> Iterator[TensorEntry]:
    """Every TensorProto of a ModelProto, in an order that depends on its structure alone."""
    yield from _in_graph(model.graph, _Scope("", "", True, True))
    for label, function in functions_in(model):
        yield from _in_nodes(function.node, _Scope(label, label, movable_constants=True))
        for attribute in function.attribute_proto:
            yield from _in_attribute(attribute, _Scope(label, label).inside(text(attribute.name)))
    for index, training in enumerate(model.training_info):
        for part in ("initialization", "algorithm"):
            yield from _in_graph(getattr(training, part), _Scope(f"training{index}/{part}"))


def _in_graph(graph: Proto, scope: _Scope) -> Iterator[TensorEntry]:
    for tensor in graph.initializer:
        name = text(tensor.name)
        place = join_place(scope.path, name)
        yield TensorEntry(place, tensor, scope.movable_initializers, (scope.function, name))
    for sparse in graph.sparse_initializer:
        yield from _in_sparse(sparse, scope.inside(text(sparse.values.name)))
    yield from _in_nodes(graph.node, scope)


def _in_sparse(sparse: Proto, scope: _Scope) -> Iterator[TensorEntry]:
    for part in ("values", "indices"):
        if sparse.HasField(part):
            yield TensorEntry(join_place(scope.path, part), getattr(sparse, part))


def _in_nodes(nodes: Proto, scope: _Scope) -> Iterator[TensorEntry]:
    for node in nodes:
        for attribute in node.attribute:
            if any(field.message_type for field, _ in attribute.ListFields()):
                inner = scope.inside(label := node_label(node))
                if node.op_type == "Constant":
                    yield from _in_attribute(attribute, inner, constant=label)
                else:
                    yield from _in_attribute(attribute, inner.inside(text(attribute.name)))


def _in_attribute(attribute: Proto, scope: _Scope, constant: str = "") -> Iterator[TensorEntry]:
    """`constant` is the output of the Constant node that the attribute belongs to, if any."""

    def items(single: str, plural: str) -> Iterator[tuple[Proto, _Scope]]:
        if attribute.HasField(single):
            yield getattr(attribute, single), scope
        for index, item in enumerate(getattr(attribute, plural)):
            yield item, scope.inside(str(index))

    for tensor, inner in items("t", "tensors"):
        value = (scope.function, constant) if constant else None
        yield TensorEntry(inner.path, tensor, bool(constant) and scope.movable_constants, value)
    for sparse, inner in items("sparse_tensor", "sparse_tensors"):
        yield from _in_sparse(sparse, inner)
    for graph, inner in items("g", "graphs"):
        yield from _in_graph(graph, inner)
