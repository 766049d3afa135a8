"""To and from `onnx.ModelProto`, a tensor at a time, so that protobuf's 2 GiB limit is no bar."""

from functools import partial

from google.protobuf.message import DecodeError, EncodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from .._errors import OnnxIOError, import_extra
from .._schema.messages import CLASSES, EXTERNAL, Proto, copy_of
from .._storage.document import Document
from .._storage.external_data import DataFolder
from .._tensors.tensor import Tensor, raw_data, restored_proto
from .._tensors.traversal import tensors_in
from .._wire.scanner import DELIMITED, LARGE_RECORD_BYTES, decode_varint, encode_varint
from .._wire.skeleton import DATA_FIELDS, TOO_DEEP, DeferredData
from .._wire.sources import Buffer, MemorySource, StrPath, path_text, whole


def is_model_proto(value: object) -> bool:
    return getattr(getattr(value, "DESCRIPTOR", None), "name", None) == "ModelProto"


def to_onnx(skeleton: Proto, document: Document) -> Proto:
    onnx = import_extra("onnx", "to_proto()")
    model = onnx.ModelProto.FromString(skeleton.SerializeToString())
    for place, proto, _ in tensors_in(model):
        tensor = Tensor(proto, document, place)
        if proto.data_location == EXTERNAL:
            proto.raw_data = raw_data(tensor).read()
            proto.ClearField("external_data")
            proto.data_location = proto.DEFAULT
        elif span := document.deferred.get(proto.raw_data):
            proto.raw_data = span.read()
        if document.deferred and any(len(getattr(proto, field)) for field in DATA_FIELDS[1:]):
            proto.CopyFrom(restored_proto(tensor))
    return model


def from_onnx(model: Proto, base_dir: StrPath | None) -> Document:
    """A document whose large tensors are read from the caller's proto, which is not changed."""
    folder = DataFolder(None if base_dir is None else path_text(base_dir))
    document = Document("<ModelProto>", data_folder=folder)
    if not model.HasField("graph"):
        raise OnnxIOError(f"{document.name}: the model is empty: it has no graph")
    try:
        skeleton = _copy_without_weights(model, document.deferred)
        for original, copy in zip(tensors_in(model), tensors_in(skeleton), strict=True):
            _cut(original.proto, copy.proto, document.deferred)
        document.proto = CLASSES["ModelProto"].FromString(skeleton.SerializeToString())
    except (DecodeError, RecursionError):
        raise OnnxIOError(f"{document.name}: {TOO_DEEP}") from None
    except (EncodeError, ValueError) as error:
        raise OnnxIOError(f"{document.name}: protobuf cannot serialize it: {error}") from error
    return document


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


def _cut(original: Proto, copy: Proto, deferred: DeferredData) -> None:
    if copy.data_location == EXTERNAL and copy.raw_data:
        # As onnx's convert_model_to_external_data leaves it: the location is yet to be written.
        copy.ClearField("external_data")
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
