"""To and from `onnx.ModelProto`, a tensor at a time, so that protobuf's 2 GiB limit is no bar."""

import os
from functools import partial

from google.protobuf.message import DecodeError, EncodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from .._errors import OnnxIOError, import_extra
from .._schema.messages import EXTERNAL, Proto, copy_of, entries, parse
from .._storage import references
from .._storage.document import Document
from .._storage.external_data import DataFolder
from .._storage.files import FileSource
from .._storage.paths import StrPath, is_inside, location_entry, path_text
from .._tensors.arrays import set_external_data
from .._tensors.inline import MIN_EXTERNAL_BYTES, shape_operands
from .._tensors.tensor import Tensor, raw_data, restored_proto
from .._tensors.traversal import tensors_in
from .._wire.scanner import DELIMITED, LARGE_RECORD_BYTES, decode_varint, encode_varint
from .._wire.skeleton import DATA_FIELDS, TOO_DEEP, DeferredData
from .._wire.sources import Buffer, MemorySource, Source, whole


def is_model_proto(value: object) -> bool:
    return getattr(getattr(value, "DESCRIPTOR", None), "name", None) == "ModelProto"


def to_onnx(skeleton: Proto, document: Document, *, weights: bool) -> Proto:
    """An `onnx.ModelProto`. Without `weights`, large tensors refer to where their data lies."""
    onnx = import_extra("onnx", "to_proto()")
    model = onnx.ModelProto.FromString(skeleton.SerializeToString())
    needed_inline = set() if weights else shape_operands(model)
    locations = _Locations(document)
    for place, proto, _, value in tensors_in(model):
        tensor = Tensor(proto, document, place)
        if weights or not _refer(tensor, proto, locations, value in needed_inline):
            _load_data(tensor, proto, document)
    return model


def _load_data(tensor: Tensor, proto: Proto, document: Document) -> None:
    if proto.data_location == EXTERNAL:
        proto.raw_data = raw_data(tensor).read()
        proto.ClearField("external_data")
        proto.data_location = proto.DEFAULT
    elif span := document.deferred.get(proto.raw_data):
        proto.raw_data = span.read()
    if document.deferred and any(len(getattr(proto, field)) for field in DATA_FIELDS[1:]):
        proto.CopyFrom(restored_proto(tensor))


class _Locations:
    """The location by which a proto refers to each of a document's files, if it can."""

    def __init__(self, document: Document) -> None:
        self._folder = folder = document.data_folder.path or ""
        self._files: dict[Source, tuple[str, FileSource]] = {}
        self._issued: dict[Source, str | None] = {}
        self._data_files = document.data_folder.files
        if document.original and document.file and is_inside(document.file.path, folder):
            location = os.path.relpath(document.file.path, folder).replace(os.sep, "/")
            self._files[document.original] = location, document.file

    def of(self, source: Source, stored: str | None) -> str | None:
        """`stored` is the tensor's location in the model, if it is external there."""
        if source not in self._issued:
            found = (stored, self._data_files[stored]) if stored else self._files.get(source)
            self._issued[source] = found and self._issue(*found)
        return self._issued[source]

    def _issue(self, location: str, file: FileSource) -> str | None:
        # Protobuf takes only UTF-8, and a save may have replaced the file since the load.
        is_text = location == location.encode(errors="replace").decode()
        if is_text and file.is_at(location_entry(self._folder, location)):
            return references.issue(self._folder, location, file)
        return None


def _refer(tensor: Tensor, proto: Proto, locations: _Locations, needed_inline: bool) -> bool:
    """Point the proto at its data, unless that must be read into memory."""
    try:
        span = raw_data(tensor)
    except OnnxIOError:
        # Missing data does not stop an edit of the graph. It stops the save.
        return tensor.location is not None
    if needed_inline or span.length < MIN_EXTERNAL_BYTES:
        return False
    if not (location := locations.of(span.source, tensor.location)):
        return False
    reference = {"location": location, "offset": str(span.offset), "length": str(span.length)}
    set_external_data(proto, entries(proto.external_data) | reference)
    return True


def from_onnx(model: Proto, base_dir: StrPath | None) -> Document:
    """A document whose large tensors are read from the caller's proto, which is not changed."""
    folder = DataFolder(None if base_dir is None else path_text(base_dir), for_proto=True)
    document = Document("<ModelProto>", data_folder=folder)
    if not model.HasField("graph"):
        raise OnnxIOError(f"{document.name}: the model is empty: it has no graph")
    try:
        skeleton = _copy_without_weights(model, document.deferred)
        for original, copy in zip(tensors_in(model), tensors_in(skeleton), strict=True):
            _prefer_own_data(copy.proto, folder)
            _defer_data(original.proto, copy.proto, document.deferred)
        document.proto = parse("ModelProto", skeleton.SerializeToString())
    except (DecodeError, RecursionError):
        raise OnnxIOError(f"{document.name}: {TOO_DEEP}") from None
    except (EncodeError, ValueError) as error:
        raise OnnxIOError(f"{document.name}: protobuf cannot serialize it: {error}") from error
    return document


def _prefer_own_data(tensor: Proto, folder: DataFolder) -> None:
    """Values in a tensor that is marked external are newer than the file that it names.

    The caller assigned them, or onnx's `convert_model_to_external_data` is yet to write them.
    """
    if tensor.data_location == EXTERNAL and any(len(getattr(tensor, f)) for f in DATA_FIELDS):
        if folder.holds_model(entries(tensor.external_data).get("location", "")):
            tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def _copy_without_weights(proto: Proto, deferred: DeferredData) -> Proto:
    """A copy that never holds the main graph's raw initializers, the bulk of most models."""
    fields = {field.name: value for field, value in proto.ListFields()}
    # Unknown fields and text that is not UTF-8 survive only protobuf's own copy.
    if len(UnknownFieldSet(proto)):
        return copy_of(proto)
    if "graph" in fields:
        fields["graph"] = _copy_without_weights(proto.graph, deferred)
    if "initializer" in fields:
        fields["initializer"] = [
            _copy_without_weights(tensor, deferred) for tensor in proto.initializer
        ]
    if (size := len(fields.get("raw_data", b""))) >= LARGE_RECORD_BYTES:
        fields["raw_data"] = _placeholder(proto, "raw_data", size, deferred)
    try:
        return type(proto)(**fields)
    except ValueError:
        return copy_of(proto)


def _defer_data(original: Proto, copy: Proto, deferred: DeferredData) -> None:
    for field in DATA_FIELDS:
        if len(getattr(copy, field)) >= LARGE_RECORD_BYTES:
            placeholder = _placeholder(original, field, len(_payload(original, field)), deferred)
            tag = original.DESCRIPTOR.fields_by_name[field].number << 3 | DELIMITED
            copy.ClearField(field)
            copy.MergeFromString(encode_varint(tag) + encode_varint(len(placeholder)) + placeholder)


def _placeholder(tensor: Proto, field: str, size: int, deferred: DeferredData) -> bytes:
    return deferred.add(whole(MemorySource(size, partial(_payload, tensor, field))))


def _payload(tensor: Proto, field: str) -> Buffer:
    """A data field as it is on the wire, without its tag and length."""
    if field == "raw_data":
        data: bytes = tensor.raw_data
        return data
    alone = type(tensor)()
    getattr(alone, field).MergeFrom(getattr(tensor, field))
    record = alone.SerializeToString()
    return memoryview(record)[decode_varint(record, 1)[1] :]
