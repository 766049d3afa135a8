"""ONNX's element types, and the conversion between their stored bytes and arrays."""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]


@dataclass(frozen=True)
class ElementType:
    code: int
    name: str  # NumPy's or ml_dtypes' name
    bits: int
    field: str = "int32_data"  # where the values are when they are not raw

    @property
    def from_ml_dtypes(self) -> bool:
        return self.code >= _FIRST_ML_DTYPE

    @property
    def dtype(self) -> np.dtype[Any]:
        if self is STRING:
            return np.dtype(object)
        if not self.from_ml_dtypes:
            return np.dtype(self.name)
        import ml_dtypes  # slow to import

        dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, self.name))
        return dtype

    def byte_count(self, elements: int) -> int:
        return (elements * self.bits + 7) // 8

    def entry_count(self, elements: int) -> int:
        """The length of `field` for that many elements."""
        if self.bits in (2, 4):
            return self.byte_count(elements)
        return elements * 2 if self.name.startswith("complex") else elements


STRING = ElementType(8, "string", 0, "string_data")
_FIRST_ML_DTYPE = 16
BY_CODE = {
    element.code: element
    for element in (
        ElementType(1, "float32", 32, "float_data"),
        ElementType(2, "uint8", 8),
        ElementType(3, "int8", 8),
        ElementType(4, "uint16", 16),
        ElementType(5, "int16", 16),
        ElementType(6, "int32", 32),
        ElementType(7, "int64", 64, "int64_data"),
        STRING,
        ElementType(9, "bool", 8),
        ElementType(10, "float16", 16),
        ElementType(11, "float64", 64, "double_data"),
        ElementType(12, "uint32", 32, "uint64_data"),
        ElementType(13, "uint64", 64, "uint64_data"),
        ElementType(14, "complex64", 64, "float_data"),
        ElementType(15, "complex128", 128, "double_data"),
        ElementType(16, "bfloat16", 16),
        ElementType(17, "float8_e4m3fn", 8),
        ElementType(18, "float8_e4m3fnuz", 8),
        ElementType(19, "float8_e5m2", 8),
        ElementType(20, "float8_e5m2fnuz", 8),
        ElementType(21, "uint4", 4),
        ElementType(22, "int4", 4),
        ElementType(23, "float4_e2m1fn", 4),
        ElementType(24, "float8_e8m0fnu", 8),
        ElementType(25, "uint2", 2),
        ElementType(26, "int2", 2),
        ElementType(27, "float6_e2m3fn", 6),
        ElementType(28, "float6_e3m2fn", 6),
    )
}
BY_NAME = {element.name: element for element in BY_CODE.values()}

ENTRY_DTYPES = {
    "float_data": "<f4",
    "double_data": "<f8",
    "int32_data": "<i4",
    "int64_data": "<i8",
    "uint64_data": "<u8",
}


def type_name(code: int) -> str:
    return BY_CODE[code].name if code in BY_CODE else f"type{code}" if code else "undefined"


def element_type_of(array: Array) -> ElementType | None:
    return STRING if array.dtype.kind in "OSUT" else BY_NAME.get(array.dtype.name)


def decode(data: bytes | memoryview, element: ElementType, count: int) -> Array:
    """Raw bytes as a flat array: a view of them, unless several elements share a byte."""
    if element.bits < 8:
        return _repack_bits(np.frombuffer(data, np.uint8), 8, element.bits, count).view(
            element.dtype
        )
    dtype = element.dtype
    return np.frombuffer(data, dtype if np.little_endian else dtype.newbyteorder("<"))


def encode(array: Array, element: ElementType) -> memoryview:
    """An array's raw bytes, not copied if they already lie that way."""
    flat = np.ascontiguousarray(array, element.dtype).reshape(-1)
    data = (flat if np.little_endian else flat.byteswap()).view(np.uint8)
    if element.bits < 8:
        data = _repack_bits(data, element.bits, 8, element.byte_count(array.size))
    return data.data


def encode_entries(entries: Any, element: ElementType) -> memoryview:
    """The raw bytes of the values in a typed field."""
    values = np.array(entries, ENTRY_DTYPES[element.field])
    if values.dtype.kind != "f":
        values = values.astype(f"<u{max(1, element.bits // 8)}")
    if element.bits == 6:
        values = _repack_bits(values, 6, 8, element.byte_count(values.size))
    return values.view(np.uint8).data


def _repack_bits(values: Array, bits: int, new_bits: int, count: int) -> Array:
    """Read values of `bits` bits as one stream, low bit first, and cut it into `count` others."""
    period = math.lcm(bits, new_bits)
    stride, new_stride = period // bits, period // new_bits
    result = np.zeros(count, np.uint8)
    for index in range(stride):
        column = values[index::stride] & np.uint8(2**bits - 1)
        for new_index in range(new_stride):
            shift = index * bits - new_index * new_bits
            if -bits < shift < new_bits:
                target = result[new_index::new_stride][: len(column)]
                part = column[: len(target)]
                target |= part << np.uint8(shift) if shift >= 0 else part >> np.uint8(-shift)
    result &= np.uint8(2**new_bits - 1)
    return result
