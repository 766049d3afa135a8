"""Tensors, dense and sparse, whose data is read when it is asked for."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from .._errors import OnnxIOError
from .._schema import element_types
from .._schema.element_types import STRING, Array, ElementType
from .._schema.messages import EXTERNAL, MAX_MESSAGE_BYTES, Proto, entries, text
from .._storage.document import Document
from .._wire.skeleton import PLACEHOLDER_BYTES
from .._wire.sources import MemorySource, Span, in_memory, total_length, whole

MAX_RANK = 64
MAX_DENSE_BYTES = 1 << 31


class _BaseTensor(ABC):
    def __init__(self, proto: Proto, document: Document, place: str = "") -> None:
        self._proto = proto
        self._document = document
        self._place = place

    @property
    @abstractmethod
    def _values_proto(self) -> Proto: ...

    @abstractmethod
    def numpy(self, *, copy: bool = False) -> Array: ...

    @property
    def name(self) -> str:
        return text(self._values_proto.name)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._proto.dims)

    @property
    def size(self) -> int:
        """The number of elements."""
        with self._error_context():
            return self._count()

    @property
    def element_type(self) -> str:
        """The name of the dtype. Unlike `dtype`, it imports nothing."""
        return element_types.type_name(self._values_proto.data_type)

    @property
    def dtype(self) -> np.dtype[Any]:
        with self._error_context():
            return self._element().dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(copy=bool(copy)), dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, {self.element_type}, {list(self.shape)})"

    def _element(self) -> ElementType:
        code = self._values_proto.data_type
        if code not in element_types.BY_CODE:
            raise OnnxIOError(f"its data type, {code}, is not one that onnx-io knows")
        return element_types.BY_CODE[code]

    def _count(self) -> int:
        if len(self._proto.dims) > MAX_RANK:
            raise OnnxIOError(f"its {len(self._proto.dims)} dims are past the limit of {MAX_RANK}")
        if min(self.shape, default=0) < 0:
            raise OnnxIOError(f"its dims {list(self.shape)} hold a negative size")
        return math.prod(self.shape)

    def _shaped(self, flat: Array, *, copy: bool) -> Array:
        try:
            array = flat.reshape(self.shape)
        except ValueError as error:
            raise OnnxIOError(f"NumPy refuses its dims {list(self.shape)}: {error}") from None
        if copy:
            return array if array.flags.writeable else array.copy()
        array.flags.writeable = False
        return array

    @contextlib.contextmanager
    def _error_context(self) -> Iterator[None]:
        """Put the file and the tensor in front of the cause."""
        try:
            yield
        except OnnxIOError as error:
            name = self._place or self.name
            tensor = f"tensor {name[:200]!r}" if name else "its tensor"
            raise OnnxIOError(f"{self._document.name}: {tensor}: {error}") from error.__cause__


class Tensor(_BaseTensor):
    """A dense tensor. Only `numpy()` reads its data."""

    def __init__(self, proto: Proto, document: Document, place: str = "") -> None:
        super().__init__(proto, document, place)
        # Looked up now, since the model forgets the data of an initializer that is replaced.
        self._cut = document.deferred.get(proto.raw_data)

    @property
    def _values_proto(self) -> Proto:
        return self._proto

    @property
    def nbytes(self) -> int:
        """The size of the data in raw form; for strings, in UTF-8."""
        with self._error_context():
            if self._element() is STRING:
                return sum(map(len, self._proto.string_data))
            return self._element().byte_count(self._count())

    @property
    def location(self) -> str | None:
        """The external file that holds the data, as the model names it."""
        if self._proto.data_location != EXTERNAL:
            return None
        return entries(self._proto.external_data).get("location")

    def numpy(self, *, copy: bool = False) -> Array:
        """The values, read-only and a view of the file where the format allows.

        With `copy`, an aligned and writable array that does not depend on the file.
        """
        self._document.require_open()
        with self._error_context():
            element = self._element()
            if element is STRING:
                return self._shaped(self._strings(), copy=copy)
            flat = element_types.decode(self._raw().view(), element, self._count())
            return self._shaped(flat, copy=copy)

    def _raw(self) -> Span:
        """The data in raw form. Every size is checked here, before anything is allocated."""
        proto = self._proto
        if proto.HasField("segment"):
            raise OnnxIOError("it is a segment of a larger tensor, which is not supported")
        if proto.data_type == STRING.code:
            raise OnnxIOError("strings cannot be raw or external data")
        # A type from a later ONNX cannot be decoded, but its bytes can be moved.
        element = element_types.BY_CODE.get(proto.data_type)
        expected = element.byte_count(self._count()) if element else None
        is_raw = proto.HasField("raw_data")
        # Raw data that is marked external, but has no location yet, waits for a save to move it.
        if proto.data_location == EXTERNAL and (proto.external_data or not is_raw):
            span = self._document.data_folder.span(entries(proto.external_data), expected)
        elif is_raw:
            span = self._cut or in_memory(proto.raw_data)
        else:
            span = self._typed_as_raw()
        if expected is not None:
            self._require_length(span.length, expected, "bytes")
        return span

    def _typed_as_raw(self) -> Span:
        element = self._element()
        values = getattr(self._proto, element.field)
        entry = np.dtype(element_types.ENTRY_DTYPES[element.field])
        # Packed floats are raw data under another field number.
        may_be_placeholder = entry.kind == "f" and len(values) * entry.itemsize == PLACEHOLDER_BYTES
        if may_be_placeholder and (
            span := self._document.deferred.get(np.array(values, entry).tobytes())
        ):
            return span
        values = getattr(self._restored(), element.field)
        self._require_length(len(values), element.entry_count(self._count()), "values")
        return in_memory(element_types.encode_entries(values, element))

    def _restored(self) -> Proto:
        """The TensorProto with its inline data in place of the placeholders."""
        spans = self._document.deferred.splice(self._proto.SerializeToString(), "TensorProto")
        if total_length(spans) > MAX_MESSAGE_BYTES:
            raise OnnxIOError("its data is not raw, and is past protobuf's limit of 2 GiB")
        try:
            return type(self._proto).FromString(b"".join(span.view() for span in spans))
        except DecodeError:
            raise OnnxIOError("its data is damaged") from None

    def _strings(self) -> Array:
        stored = self._proto.string_data
        self._require_length(len(stored), self._count(), "strings")
        try:
            return np.array([item.decode() for item in stored], object)
        except UnicodeDecodeError as error:
            raise OnnxIOError(f"the string {error.object[:40]!r} is not UTF-8") from None

    def _require_length(self, found: int, expected: int, unit: str) -> None:
        if found != expected:
            raise OnnxIOError(
                f"its dims {list(self.shape)} of {self.element_type} disagree with its data: "
                f"they need {expected} {unit}, and it has {found}"
            )


def raw_data(tensor: Tensor) -> Span:
    """A tensor's checked data in raw form, for copying. Nothing is kept in memory until then."""
    with tensor._error_context():
        span = tensor._raw()
    if tensor._proto.HasField("raw_data") or not isinstance(span.source, MemorySource):
        return span
    return whole(MemorySource(span.length, lambda: tensor._raw().view()))


def restored_proto(tensor: Tensor) -> Proto:
    with tensor._error_context():
        return tensor._restored()


def verify_checksum(tensor: Tensor) -> None:
    if tensor.location is None:
        return
    with tensor._error_context():
        tensor._document.data_folder.verify_checksum(entries(tensor._proto.external_data))


class SparseTensor(_BaseTensor):
    """A tensor that is stored as its non-zero `values` and their `indices`."""

    @property
    def _values_proto(self) -> Proto:
        return self._proto.values

    @property
    def values(self) -> Tensor:
        return Tensor(self._proto.values, self._document)

    @property
    def indices(self) -> Tensor:
        return Tensor(self._proto.indices, self._document, f"{self.name}/indices")

    def numpy(self, *, copy: bool = False) -> Array:
        """The dense array, which is writable only with `copy`."""
        values = self.values.numpy()
        positions = self._positions()
        with self._error_context():
            count = self._count()
            if count * values.itemsize > MAX_DENSE_BYTES:
                raise OnnxIOError(
                    f"its dims {list(self.shape)} are past the limit of 2 GiB for a dense copy; "
                    "read its .values and .indices"
                )
            is_text = values.dtype == object
            flat = np.full(count, "", object) if is_text else np.zeros(count, values.dtype)
            flat[positions] = values.reshape(-1)
            return self._shaped(flat, copy=copy)

    def _positions(self) -> Array:
        """ONNX allows either flat positions, or a row of coordinates for each value."""
        count = self.values.size
        if not count:
            return np.zeros(0, np.int64)
        indices = self.indices.numpy()
        with self._error_context():
            bounds = self.shape if indices.ndim == 2 else (self._count(),)
            if indices.dtype.kind in "iu" and indices.shape in ((count,), (count, len(bounds))):
                coordinates = indices.astype(np.int64).reshape(count, len(bounds)).T
                with contextlib.suppress(ValueError, OverflowError):
                    return np.asarray(np.ravel_multi_index(tuple(coordinates), bounds))
            raise OnnxIOError(f"its indices disagree with its {count} values or its dims")


def check_indices(tensor: SparseTensor) -> None:
    tensor._positions()
