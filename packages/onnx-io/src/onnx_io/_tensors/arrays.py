"""Putting a caller's array into a TensorProto."""

from typing import Any

import numpy as np

from .._errors import OnnxIOError
from .._schema import element_types
from .._schema.element_types import STRING, Array, ElementType
from .._schema.messages import Proto
from .._wire.skeleton import DATA_FIELDS, DeferredData
from .._wire.sources import in_memory


def as_array(value: Any, preferred: ElementType | None, where: str) -> Array:
    """An array keeps its dtype. Python's numbers take the preferred one, and must fit in it."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise OnnxIOError(f"{where}: the value is not an array: {error}") from error
    if hasattr(value, "dtype"):
        return array
    if array.dtype.kind in "SU":
        return np.asarray(value, object)  # NumPy's own strings drop trailing NULs
    if preferred is None:
        return array
    kinds = "" if preferred is STRING else "biufc" if preferred.dtype.kind == "c" else "biuf"
    if array.dtype.kind not in kinds and array.size:
        return array
    with np.errstate(invalid="ignore", over="ignore"):
        converted = array.astype(preferred.dtype)
        if "float" in preferred.name or "complex" in preferred.name:  # they may round
            fits = np.array_equal(np.isfinite(converted), np.isfinite(array))
        else:
            fits = converted.tolist() == array.tolist()
    if not fits:
        raise OnnxIOError(
            f"{where}: the graph declares {preferred.name}, which cannot hold the numbers"
        )
    return converted


def clear_data(proto: Proto) -> None:
    for field in (*DATA_FIELDS, "string_data"):
        proto.ClearField(field)


def store_array(proto: Proto, array: Array, deferred: DeferredData, where: str) -> None:
    """Set the dims, the type and the data. Numbers are deferred, not copied into the proto."""
    element = element_types.element_type_of(array)
    if element is None:
        raise OnnxIOError(f"{where}: ONNX has no type for {array.dtype}")
    clear_data(proto)
    proto.dims[:] = array.shape
    proto.data_type = element.code
    if element is STRING:
        proto.string_data.extend(utf8(item, where) for item in array.reshape(-1))
    else:
        proto.raw_data = deferred.add(in_memory(element_types.encode(array, element)))


def utf8(item: object, where: str) -> bytes:
    if isinstance(item, bytes):
        return bytes(item)
    if not isinstance(item, str):
        raise OnnxIOError(f"{where}: expected numbers or strings, not {type(item).__name__}")
    try:
        return item.encode()
    except UnicodeEncodeError:
        raise OnnxIOError(f"{where}: {item[:40]!r} cannot be written as UTF-8") from None
