"""Graphs, functions, nodes and attributes, as views of the skeleton that are made on demand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

from .._schema.messages import Proto, text
from .._storage.document import Document
from .._tensors.tensor import SparseTensor, Tensor
from .initializers import Initializers
from .value_types import ValueInfo, read_type, read_value_infos

# By AttributeProto.type.
_SINGLE_FIELDS = {1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 11: "sparse_tensor", 13: "tp"}
_LIST_FIELDS = {
    6: "floats",
    7: "ints",
    8: "strings",
    9: "tensors",
    10: "graphs",
    12: "sparse_tensors",
    14: "type_protos",
}
_VALUE_FIELDS = _SINGLE_FIELDS | _LIST_FIELDS


@dataclass(frozen=True)
class AttributeReference:
    """Inside a function, an attribute that takes its value from the calling node's `name`."""

    name: str


class _View:
    def __init__(self, proto: Proto, document: Document) -> None:
        self._proto = proto
        self._document = document

    @property
    def name(self) -> str:
        return text(self._proto.name)

    @property
    def doc_string(self) -> str:
        return text(self._proto.doc_string)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def _read_attributes(self, protos: Proto) -> dict[str, Any]:
        return {text(proto.name): self._read_attribute(proto) for proto in protos}

    def _read_attribute(self, proto: Proto) -> Any:
        if proto.ref_attr_name:
            return AttributeReference(text(proto.ref_attr_name))
        # IR version 1 does not state the type.
        present = (f.name for f, _ in proto.ListFields() if f.name in _VALUE_FIELDS.values())
        field = _VALUE_FIELDS.get(proto.type) or next(present, None)
        if field is None:
            return None
        if field in ("floats", "ints"):
            return list(getattr(proto, field))
        if field in _LIST_FIELDS.values():
            return [self._read_value(item) for item in getattr(proto, field)]
        return self._read_value(getattr(proto, field))

    def _read_value(self, value: Any) -> Any:
        if isinstance(value, int | float):
            return value
        if isinstance(value, bytes):
            try:
                return value.decode()
            except UnicodeDecodeError:
                return value
        if value.DESCRIPTOR.name == "TypeProto":
            return read_type(value)
        views = {"TensorProto": Tensor, "SparseTensorProto": SparseTensor, "GraphProto": Graph}
        return views[value.DESCRIPTOR.name](value, self._document)


class _Operator(_View):
    """What a node and the function that it may call have in common."""

    @property
    def domain(self) -> str:
        return text(self._proto.domain)

    @property
    def overload(self) -> str:
        return text(self._proto.overload)

    @property
    def inputs(self) -> list[str]:
        return [text(name) for name in self._proto.input]

    @property
    def outputs(self) -> list[str]:
        return [text(name) for name in self._proto.output]


class Node(_Operator):
    @property
    def op_type(self) -> str:
        return text(self._proto.op_type)

    @property
    def attributes(self) -> dict[str, Any]:
        """Numbers, strings, tensors, graphs, types, or lists of them."""
        return self._read_attributes(self._proto.attribute)

    def __repr__(self) -> str:
        return f"Node({self.op_type!r}, {self.inputs} -> {self.outputs})"


class _Nodes(Sequence[Node]):
    def __init__(self, protos: Proto, document: Document) -> None:
        self._protos = protos
        self._document = document

    def __len__(self) -> int:
        return len(self._protos)

    def __iter__(self) -> Iterator[Node]:
        return (Node(proto, self._document) for proto in self._protos)

    @overload
    def __getitem__(self, index: int) -> Node: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Node]: ...
    def __getitem__(self, index: int | slice) -> Node | Sequence[Node]:
        view = _Nodes if isinstance(index, slice) else Node
        return view(self._protos[index], self._document)

    def __repr__(self) -> str:
        return repr(list(self))


class _Body(_View):
    @property
    def nodes(self) -> Sequence[Node]:
        """Its own nodes, without those of its subgraphs."""
        return _Nodes(self._proto.node, self._document)

    def walk(self) -> Iterator[Node]:
        """Every node, each followed by the nodes of its subgraphs."""
        return (Node(proto, self._document) for proto in _nested_nodes(self._proto))


def _nested_nodes(body: Proto) -> Iterator[Proto]:
    for node in body.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _nested_nodes(attribute.g)
            for graph in attribute.graphs:
                yield from _nested_nodes(graph)


class Graph(_Body):
    @property
    def inputs(self) -> list[ValueInfo]:
        """Every declared input, also those that an initializer gives a value."""
        return read_value_infos(self._proto.input)

    @property
    def outputs(self) -> list[ValueInfo]:
        return read_value_infos(self._proto.output)

    @cached_property
    def initializers(self) -> Initializers:
        return Initializers(self._proto, self._document)


class Function(_Operator, _Body):
    @property
    def attributes(self) -> dict[str, Any]:
        """Each attribute's default, or None where it has none."""
        required = dict.fromkeys(map(text, self._proto.attribute))
        return required | self._read_attributes(self._proto.attribute_proto)
