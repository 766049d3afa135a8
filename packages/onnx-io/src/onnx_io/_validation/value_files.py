"""Files that hold one value: a tensor, a sequence, an optional or a map."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from google.protobuf.unknown_fields import UnknownFieldSet

from .._errors import OnnxIOError
from .._model.value_types import ValueType
from .._schema.element_types import BY_NAME, STRING, Array, element_type_of
from .._schema.messages import CLASSES, MAX_MESSAGE_BYTES, Proto, text
from .._storage.document import Document, PathOrBytes, open_document
from .._tensors.arrays import as_array, store_array, utf8
from .._tensors.tensor import SparseTensor, Tensor
from .._wire.skeleton import DeferredData
from .._wire.sources import Span, StrPath, path_text, total_length
from .._writing.staging import write_files

# In the order of the `elem_type` codes of SequenceProto and OptionalProto, which start at 1.
_MESSAGES = {
    "tensor": "TensorProto",
    "sparse_tensor": "SparseTensorProto",
    "sequence": "SequenceProto",
    "map": "MapProto",
    "optional": "OptionalProto",
}
_ANY_TENSOR = ValueType("tensor")


def load_tensor(source: PathOrBytes, *, base_dir: StrPath | None = None) -> Tensor:
    """Open a serialized TensorProto, such as a test's `input_0.pb`."""
    document = open_document(source, "TensorProto", base_dir)
    return Tensor(document.proto, document)


def save_tensor(array: Any, path: StrPath, *, name: str = "") -> None:
    """Write an array as a serialized TensorProto, atomically."""
    path = path_text(path)
    write_files({path: serialize_value(array, _ANY_TENSOR, name, path)})


def _storable(declared: ValueType | None, where: str) -> ValueType:
    if declared is None or declared.kind == "undefined":
        return _ANY_TENSOR
    if declared.kind not in _MESSAGES:
        raise OnnxIOError(f"{where}: ONNX has no file format for a value of type {declared}")
    return declared


def load_value(path: str, declared: ValueType) -> Any:
    """A file does not say which message it holds, so the graph's type decides."""
    message = _MESSAGES[_storable(declared, path).kind]
    with contextlib.closing(open_document(path, message)) as document:
        return _read(document.proto, declared, document)


def _read(proto: Proto, stated: ValueType | None, document: Document) -> Any:
    declared = _storable(stated, document.name)
    if declared.kind in ("tensor", "sparse_tensor"):
        tensor = Tensor if declared.kind == "tensor" else SparseTensor
        return tensor(proto, document).numpy(copy=True)
    mismatch = OnnxIOError(f"{document.name}: does not hold the {declared} that the graph declares")
    if len(UnknownFieldSet(proto)):
        raise mismatch
    if declared.kind == "map":
        keys = [*proto.keys, *map(text, proto.string_keys)]
        values = _read(proto.values, ValueType("sequence", item=declared.item), document)
        if len(keys) != len(values):
            raise OnnxIOError(f"{document.name}: has {len(keys)} keys for {len(values)} values")
        return dict(zip(keys, values, strict=True))
    field = _item_field(declared, document.name)
    if any(present.message_type and present.name != field for present, _ in proto.ListFields()):
        raise mismatch
    if declared.kind == "sequence":
        return [_read(item, declared.item, document) for item in getattr(proto, field)]
    return _read(getattr(proto, field), declared.item, document) if proto.HasField(field) else None


def _item_field(container: ValueType, where: str) -> str:
    suffix = "_values" if container.kind == "sequence" else "_value"
    return _storable(container.item, where).kind + suffix


def serialize_value(value: Any, declared: ValueType, name: str, where: str) -> list[Span]:
    message = _MESSAGES[_storable(declared, where).kind]
    proto, deferred = CLASSES[message](), DeferredData()
    _write(proto, value, declared, deferred, where)
    if name:
        (proto.values if message == "SparseTensorProto" else proto).name = utf8(name, where)
    spans = deferred.splice(proto.SerializeToString(), message)
    if total_length(spans) > MAX_MESSAGE_BYTES:
        raise OnnxIOError(f"{where}: the value is past protobuf's limit of 2 GiB")
    return spans


def _write(
    proto: Proto, value: Any, stated: ValueType | None, deferred: DeferredData, where: str
) -> None:
    declared = _storable(stated, where)
    if declared.kind == "tensor":
        store_array(proto, _as_declared(value, declared, where), deferred, where)
    elif declared.kind == "sparse_tensor":
        array = _as_declared(value, declared, where)
        positions = np.flatnonzero(array).astype(np.int64)
        proto.dims[:] = array.shape
        store_array(proto.values, array.reshape(-1)[positions], deferred, where)
        store_array(proto.indices, positions, deferred, where)
    elif declared.kind == "map":
        _require(value, Mapping, declared, where)
        _write_keys(proto, list(value), declared, where)
        values_type = ValueType("sequence", item=declared.item)
        _write(proto.values, list(value.values()), values_type, deferred, where)
    # An empty optional states no type: older releases of onnx read only that as None.
    elif value is not None or declared.kind == "sequence":
        proto.elem_type = list(_MESSAGES).index(_storable(declared.item, where).kind) + 1
        field = getattr(proto, _item_field(declared, where))
        if declared.kind == "sequence":
            _require(value, list | tuple, declared, where)
            for item in value:
                _write(field.add(), item, declared.item, deferred, where)
        else:
            _write(field, value, declared.item, deferred, where)


def _write_keys(proto: Proto, keys: list[Any], declared: ValueType, where: str) -> None:
    array = _as_declared(keys, ValueType("tensor", declared.element_type), f"{where}: its keys")
    element = element_type_of(array)
    if element is None or array.dtype.kind not in "iuO":
        raise OnnxIOError(f"{where}: the keys of a map are integers or strings, not {array.dtype}")
    proto.key_type = element.code
    if element is STRING:
        proto.string_keys.extend(utf8(key, where) for key in keys)
    else:
        proto.keys.extend(array.astype(np.int64).tolist())


def _require(value: Any, python_type: Any, declared: ValueType, where: str) -> None:
    if not isinstance(value, python_type):
        raise OnnxIOError(f"{where}: the graph declares {declared}, not a {type(value).__name__}")


def _as_declared(value: Any, declared: ValueType, where: str) -> Array:
    element = BY_NAME.get(declared.element_type or "")
    array = as_array(value, element, where)
    if element and element_type_of(array) is not element:
        raise OnnxIOError(f"{where}: the graph declares {element.name}, not {array.dtype}")
    return array
