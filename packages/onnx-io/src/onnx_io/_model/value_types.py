"""The declared types of a graph's inputs and outputs."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._schema.element_types import BY_NAME, type_name
from .._schema.messages import Proto, text
from .._tensors.read_only import ReadOnlyList

Shape: TypeAlias = tuple[int | str | None, ...]


@dataclass(frozen=True)
class ValueType:
    """The declared type of a value. It prints as `float32[batch, 3, ?]` or `sequence<int64[]>`.

    Attributes:
        kind: `"tensor"`, `"sparse_tensor"`, `"sequence"`, `"optional"`, `"map"`, `"opaque"` or
            `"undefined"`.
        element_type: The name of a tensor's dtype, or of the dtype of a map's keys.
        shape: A tensor's sizes, each a number, a name, or None if it is unknown. None if even
            the rank is unknown.
        item: What a sequence, an optional or a map holds.
    """

    kind: str
    element_type: str | None = None
    shape: Shape | None = None
    item: "ValueType | None" = None

    def __str__(self) -> str:
        if self.kind == "map":
            return f"map<{self.element_type}, {self.item}>"
        if self.item:
            return f"{self.kind}<{self.item}>"
        if self.element_type is None:
            return self.kind
        sizes = ["..."] if self.shape is None else ["?" if d is None else d for d in self.shape]
        tensor = f"{self.element_type}[{', '.join(map(str, sizes))}]"
        return tensor if self.kind == "tensor" else f"{self.kind}<{tensor}>"


@dataclass(frozen=True)
class ValueInfo:
    """An input or an output of a graph.

    Attributes:
        name: The name by which it is fed or fetched.
        type: Its declared type.
    """

    name: str
    type: ValueType

    @property
    def shape(self) -> Shape | None:
        """A tensor's declared shape, as in `ValueType.shape`."""
        return self.type.shape

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """A tensor's dtype, and None for the other kinds."""
        element = None if self.type.item else BY_NAME.get(self.type.element_type or "")
        return element.dtype if element else None


def read_type(proto: Proto) -> ValueType:
    field = proto.WhichOneof("value")
    if field is None:
        return ValueType("undefined")
    kind, detail = field.removesuffix("_type"), getattr(proto, field)
    if kind in ("tensor", "sparse_tensor"):
        shape = tuple(map(_read_dimension, detail.shape.dim)) if detail.HasField("shape") else None
        return ValueType(kind, type_name(detail.elem_type), shape)
    if kind == "map":
        return ValueType(kind, type_name(detail.key_type), item=read_type(detail.value_type))
    return ValueType(kind, item=None if kind == "opaque" else read_type(detail.elem_type))


def _read_dimension(proto: Proto) -> int | str | None:
    return int(proto.dim_value) if proto.HasField("dim_value") else text(proto.dim_param) or None


def read_value_infos(protos: Proto) -> list[ValueInfo]:
    return ReadOnlyList(ValueInfo(text(proto.name), read_type(proto.type)) for proto in protos)
