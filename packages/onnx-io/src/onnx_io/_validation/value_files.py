"""Files that hold one value: a tensor, a sequence, an optional or a map."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from .._errors import OnnxIOError
from .._model.value_types import ValueType
from .._schema.element_types import BY_NAME, STRING, Array, element_type_of
from .._schema.messages import CLASSES, MAX_MESSAGE_BYTES, Proto, parse, text
from .._storage.document import SMALL_FILE_BYTES, Document, Readable, open_document
from .._storage.paths import StrPath, path_text
from .._tensors.arrays import as_array, store_array, utf8
from .._tensors.sparse import SparseTensor
from .._tensors.tensor import Tensor
from .._wire.scanner import FramingError
from .._wire.skeleton import DeferredData
from .._wire.sources import Span, total_length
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


def load_tensor(source: Readable, *, base_dir: StrPath | None = None) -> Tensor:
    """Open a serialized TensorProto, such as a test's `input_0.pb`.

    Args:
        source: A path, the file's content as bytes, or a binary file object.
        base_dir: The folder of the tensor's external data. By default it is the file's own.

    Returns:
        The tensor, whose `numpy()` reads the values.

    Raises:
        OnnxIOError: The file is missing, damaged or holds something else, such as a sequence.

    Example:
        >>> import numpy as np, onnx_io
        >>> onnx_io.save_tensor(np.arange(3), "ids.pb", name="ids")
        >>> onnx_io.load_tensor("ids.pb")
        Tensor('ids', int64, [3])
    """
    document = open_document(source, "TensorProto", base_dir)
    tensor = Tensor(document.proto, document)
    if _is_container(document, tensor):
        raise OnnxIOError(
            f"{document.name}: holds a sequence, an optional or a map, not a tensor; "
            "load_test_data reads those"
        )
    return tensor


def _is_container(document: Document, tensor: Tensor) -> bool:
    """A container's file parses as a TensorProto too, with its name as the dims."""
    proto = document.proto
    # A container has no fields with these numbers.
    if proto.name or proto.HasField("raw_data") or proto.external_data or not document.original:
        return False
    with contextlib.suppress(OnnxIOError):
        tensor.numpy()
        return False
    for message in ("SequenceProto", "MapProto"):  # an optional parses as a sequence of one
        with contextlib.suppress(FramingError, DecodeError):
            container = parse(message, DeferredData().extract(document.original, message))
            if not len(UnknownFieldSet(container)):
                return True
    return False


def save_tensor(array: Any, path: StrPath, *, name: str = "") -> None:
    """Write an array as a serialized TensorProto, atomically.

    Args:
        array: An array of any dtype that ONNX has, or anything that `np.asarray` makes one of.
        path: The file to write.
        name: The name to store with the tensor.

    Raises:
        OnnxIOError: ONNX has no such dtype, the file would reach 2 GiB, or the path cannot be
            written.
    """
    path = path_text(path)
    spans = serialize_value(array, _ANY_TENSOR, name, path)
    # Looking for leftovers lists the folder, which may hold many thousands of small tensors.
    write_files({path: spans}, clear_abandoned=total_length(spans) > SMALL_FILE_BYTES)


def stored_name(path: str, declared: ValueType) -> str | None:
    """The name in a file, read as a value of that type; None if it is not one."""
    with contextlib.suppress(OnnxIOError):
        message = _MESSAGES[_storable(declared, path).kind]
        with contextlib.closing(open_document(path, message)) as document:
            proto = document.proto
            return text((proto.values if message == "SparseTensorProto" else proto).name)
    return None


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
