"""Setting the data of a TensorProto: a caller's array, or a reference to a file."""

from typing import Any

import numpy as np

from .._errors import OnnxIOError
from .._schema import element_types
from .._schema.element_types import STRING, Array, ElementType
from .._schema.messages import EXTERNAL, Proto
from .._wire.skeleton import DATA_FIELDS, DeferredData
from .._wire.sources import in_memory
from .tensor import BaseTensor


def as_array(value: Any, preferred: ElementType | None, where: str) -> Array:
    """An array keeps its dtype. Python's numbers take the preferred one, and must fit in it."""
    try:
        array = value.numpy(copy=True) if isinstance(value, BaseTensor) else np.asarray(value)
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
        if "float" in preferred.name or "complex" in preferred.name:
            fits = _is_only_rounded(array, converted)
        else:
            # Against the caller's own numbers: NumPy rounds large integers beside a float.
            fits = converted.tolist() == np.asarray(value, object).tolist()
    if not fits:
        raise OnnxIOError(
            f"{where}: the graph declares {preferred.name}, which cannot hold the numbers"
        )
    return converted


def _is_only_rounded(exact: Array, converted: Array) -> bool:
    """Whether no number overflowed, and no NaN or infinity became something else."""
    if not all(np.array_equal(test(converted), test(exact)) for test in (np.isnan, np.isinf)):
        return False
    if converted.itemsize > 1:
        return True
    # float4 and float6 have no value for an overflow, and clamp. Half of the number does not.
    largest = np.array(np.finfo(np.float32).max).astype(converted.dtype)
    halves = np.abs(exact / 2).astype(converted.dtype).astype(np.float64)
    return not (np.isfinite(largest) and (2 * halves > float(largest)).any())


def clear_data(proto: Proto) -> None:
    for field in (*DATA_FIELDS, "string_data"):
        proto.ClearField(field)


def set_external_data(proto: Proto, reference: dict[str, str]) -> None:
    clear_data(proto)
    proto.ClearField("external_data")
    for key, value in reference.items():
        proto.external_data.add(key=key, value=value)
    proto.data_location = EXTERNAL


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
