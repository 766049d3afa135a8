"""Graphs, functions, nodes and attributes, as read-only views that are made on demand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

from .._schema.messages import Proto, text
from .._storage.document import Document
from .._tensors.read_only import ReadOnlyAttributes, ReadOnlyDict, ReadOnlyList
from .._tensors.sparse import SparseTensor
from .._tensors.tensor import Tensor
from .._tensors.traversal import nodes_in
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
    """Inside a function, an attribute that takes its value from the calling node.

    Attributes:
        name: The calling node's attribute.
    """

    name: str


class _View(ReadOnlyAttributes):
    def __init__(self, _proto: Proto, _document: Document) -> None:
        self._proto = _proto
        self._document = _document

    @property
    def name(self) -> str:
        """The name, or `""`."""
        return text(self._proto.name)

    @property
    def doc_string(self) -> str:
        """The description, or `""`."""
        return text(self._proto.doc_string)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def _read_attributes(self, protos: Proto) -> dict[str, Any]:
        return ReadOnlyDict({text(proto.name): self._read_attribute(proto) for proto in protos})

    def _read_attribute(self, proto: Proto) -> Any:
        if proto.ref_attr_name:
            return AttributeReference(text(proto.ref_attr_name))
        # IR version 1 does not state the type.
        present = (f.name for f, _ in proto.ListFields() if f.name in _VALUE_FIELDS.values())
        field = _VALUE_FIELDS.get(proto.type) or next(present, None)
        if field is None:
            return None
        if field in ("floats", "ints"):
            return ReadOnlyList(getattr(proto, field))
        if field in _LIST_FIELDS.values():
            return ReadOnlyList(map(self._read_value, getattr(proto, field)))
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
        """The operator set that it belongs to. ONNX's own is `""`."""
        return text(self._proto.domain)

    @property
    def overload(self) -> str:
        """What tells functions of the same domain and name apart, or `""`."""
        return text(self._proto.overload)

    @property
    def inputs(self) -> list[str]:
        """The names of its inputs. An optional one that is left out is `""`."""
        return ReadOnlyList(map(text, self._proto.input))

    @property
    def outputs(self) -> list[str]:
        """The names of its outputs."""
        return ReadOnlyList(map(text, self._proto.output))


class Node(_Operator):
    """One operator call in a graph or a function. It is read-only."""

    @property
    def op_type(self) -> str:
        """The operator, such as `"Gemm"`."""
        return text(self._proto.op_type)

    @property
    def attributes(self) -> dict[str, Any]:
        """The attributes by name.

        A value is an `int`, a `float`, a `str` (`bytes` if it is not UTF-8), a `Tensor`, a
        `SparseTensor`, a `Graph`, a `ValueType`, or a list of one of them. Inside a function it
        can be an `AttributeReference`.
        """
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
        """Iterate over every node, each followed by the nodes of its subgraphs."""
        return (Node(proto, self._document) for _, proto in nodes_in(self._proto))


class Graph(_Body):
    """The main graph of a model, or a subgraph in a node's attribute."""

    @property
    def inputs(self) -> list[ValueInfo]:
        """Every declared input, also those that an initializer gives a value."""
        return read_value_infos(self._proto.input)

    @property
    def outputs(self) -> list[ValueInfo]:
        """The declared outputs."""
        return read_value_infos(self._proto.output)

    @cached_property
    def initializers(self) -> Initializers:
        """This graph's initializers. They can be replaced, as in `Model.initializers`."""
        return Initializers(self._proto, self._document)


class Function(_Operator, _Body):
    """An operator that the model defines by a body of nodes. It is read-only."""

    @property
    def attributes(self) -> dict[str, Any]:
        """Each attribute's default, or None where it has none."""
        required = dict.fromkeys(map(text, self._proto.attribute))
        return ReadOnlyDict(required | self._read_attributes(self._proto.attribute_proto))
