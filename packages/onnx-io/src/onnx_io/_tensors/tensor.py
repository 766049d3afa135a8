"""Dense tensors, whose data is read when it is asked for."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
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
from .read_only import ReadOnlyAttributes

MAX_RANK = 64
_BLOCK_ELEMENTS = 1 << 18  # a multiple of 8, so that a block of packed values ends on a byte


class BaseTensor(ReadOnlyAttributes, ABC):
    def __init__(self, _proto: Proto, _document: Document, _place: str = "") -> None:
        self._proto = _proto
        self._document = _document
        self._place = _place

    @property
    @abstractmethod
    def _values_proto(self) -> Proto: ...

    @abstractmethod
    def numpy(self, *, copy: bool = False) -> Array: ...

    @property
    def name(self) -> str:
        """The stored name. A tensor in a node's attribute often has none."""
        return text(self._values_proto.name)

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each dimension."""
        return tuple(self._proto.dims)

    @property
    def size(self) -> int:
        """The number of elements."""
        with self._error_context():
            return self._count()

    @property
    def element_type(self) -> str:
        """The name of the dtype, such as `"float32"` or `"string"`. It imports nothing."""
        return element_types.type_name(self._values_proto.data_type)

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's dtype: `object` for strings, and from `ml_dtypes` where NumPy has none."""
        with self._error_context():
            return self._element().dtype

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_document": replace(self._document, proto=None, original=None)}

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


class Tensor(BaseTensor):
    """A dense tensor of a model or of a tensor file. Only `numpy()` reads its data.

    `np.asarray(tensor)` works too. To replace one, assign to `Model.initializers`.
    """

    def __init__(self, _proto: Proto, _document: Document, _place: str = "") -> None:
        super().__init__(_proto, _document, _place)
        # Looked up now, since the model discards the data of an initializer that is replaced.
        self._deferred_data = _document.deferred.get(_proto.raw_data)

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
        """The external file that holds the data, as the model names it; None if it is inline."""
        if self._proto.data_location != EXTERNAL:
            return None
        return entries(self._proto.external_data).get("location")

    def numpy(self, *, copy: bool = False) -> Array:
        """Read the values.

        Args:
            copy: Give an aligned, writable array that does not depend on the file. By default
                the array is read-only, and a view of the mapped file where the format allows.

        Returns:
            An array of the tensor's shape and dtype.

        Raises:
            OnnxIOError: The data is missing, disagrees with the shape or has changed since the
                load, or the model is closed.
        """
        self._document.require_open()
        with self._error_context():
            element = self._element()
            if element is STRING:
                return self._shaped(self._strings(), copy=copy)
            span = self._raw()
            data = _read_into_array(span).data if copy or element.bits < 8 else span.view()
            return self._shaped(element_types.decode(data, element, self._count()), copy=copy)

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
        # Data that is marked external, but has no location yet, waits for a save to move it.
        if proto.data_location == EXTERNAL and proto.external_data:
            span = self._document.data_folder.span(entries(proto.external_data), expected)
        elif proto.HasField("raw_data"):
            span = self._deferred_data or in_memory(proto.raw_data)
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
            return type(self._proto).FromString(b"".join(span.read() for span in spans))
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


def _read_into_array(span: Span) -> Array:
    data, position = np.empty(span.length, np.uint8), 0
    for chunk in span.chunks():
        data.data[position : position + len(chunk)] = chunk
        position += len(chunk)
    return data


def split_into_blocks(flat: Array) -> Iterator[Array]:
    return (flat[start : start + _BLOCK_ELEMENTS] for start in range(0, flat.size, _BLOCK_ELEMENTS))


def blocks(tensor: Tensor) -> Iterator[Array]:
    """The values in flat blocks, of the same lengths for every type, read one at a time."""
    with tensor._error_context():
        element, starts = tensor._element(), range(0, tensor._count(), _BLOCK_ELEMENTS)
        if element is STRING:
            yield from split_into_blocks(tensor._strings())
            return
        chunks = tensor._raw().chunks(element.byte_count(_BLOCK_ELEMENTS))
        for start, chunk in zip(starts, chunks, strict=True):
            yield element_types.decode(chunk, element, min(_BLOCK_ELEMENTS, starts.stop - start))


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
