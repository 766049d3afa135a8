"""ONNX's messages, in a private descriptor pool so that they can live beside `onnx`."""

import copyreg
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from .fields import MESSAGES, ONEOF, PACKED, REPEATED, Field

# A message of a class that is made at run time: ours, or the same one from `onnx`.
Proto: TypeAlias = Any

MAX_MESSAGE_BYTES = 2**31 - 1
MAX_MESSAGE_DEPTH = 100
EXTERNAL = 1  # TensorProto.data_location


def _add_field(message: Proto, field: Field) -> None:
    added = message.field.add(name=field.name, number=field.number)
    is_list = field.label in (REPEATED, PACKED)
    added.label = added.LABEL_REPEATED if is_list else added.LABEL_OPTIONAL
    if field.type in MESSAGES:
        added.type, added.type_name = added.TYPE_MESSAGE, f".onnx.{field.type}"
    else:
        added.type = added.Type.Value(f"TYPE_{field.type.upper()}")
    if field.label == PACKED:
        added.options.packed = True
    if field.label == ONEOF:
        if not message.oneof_decl:
            message.oneof_decl.add(name="value")
        added.oneof_index = 0


def _build_classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="onnx_io.proto", package="onnx")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for field in fields:
            _add_field(message, field)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"onnx.{name}"))
        for name in MESSAGES
    }


CLASSES = _build_classes()


def parse(message: str, data: bytes) -> Proto:
    return CLASSES[message].FromString(data)


def _reduce(proto: Proto) -> tuple[Any, ...]:
    return parse, (proto.DESCRIPTOR.name, proto.SerializeToString())


# By default pickle looks a class up in its module, and these are in none.
for _class in CLASSES.values():
    copyreg.pickle(_class, _reduce)


def copy_of(proto: Proto) -> Proto:
    copy = type(proto)()
    copy.CopyFrom(proto)
    return copy


def text(value: str | bytes) -> str:
    """A string field's value: protobuf hands over bytes where the file's are not UTF-8."""
    return value if isinstance(value, str) else value.decode("utf-8", "backslashreplace")


def entries(pairs: Proto) -> dict[str, str]:
    """A list of StringStringEntryProto as a dict; of equal keys the last wins."""
    return {text(pair.key): text(pair.value) for pair in pairs}
