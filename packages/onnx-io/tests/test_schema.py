import onnx
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from onnx_io._schema.element_types import BY_CODE
from onnx_io._schema.messages import CLASSES


def fields_by_message(*descriptors):
    found = {}
    files = [FileDescriptorProto.FromString(each.file.serialized_pb) for each in descriptors]
    messages = [message for file in files for message in file.message_type]
    for message in messages:
        messages += message.nested_type
        found[message.name] = {
            (
                field.number,
                field.name,
                field.label,
                field.TYPE_INT32 if field.type == field.TYPE_ENUM else field.type,
                field.type_name.split(".")[-1] if field.type == field.TYPE_MESSAGE else None,
                field.options.packed,
                field.HasField("oneof_index"),
            )
            for field in message.field
        }
    return found


def test_every_field_of_onnx_is_in_our_schema():
    ours = fields_by_message(CLASSES["ModelProto"].DESCRIPTOR)
    theirs = fields_by_message(onnx.ModelProto.DESCRIPTOR, onnx.SequenceProto.DESCRIPTOR)
    assert len(theirs) > 25
    assert {name: fields - ours[name] for name, fields in theirs.items()} == {
        name: set() for name in theirs
    }


@pytest.mark.parametrize("code", sorted(onnx.helper.get_all_tensor_dtypes()))
def test_element_types_agree_with_onnx(code):
    assert BY_CODE[code].dtype == onnx.helper.tensor_dtype_to_np_dtype(code)
    assert BY_CODE[code].field == onnx.helper.tensor_dtype_to_field(code)
