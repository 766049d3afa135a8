"""ONNX's messages, in a private descriptor pool so that they can live beside `onnx`."""

from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# A message of a class that is made at run time: ours, or the same one from `onnx`.
Proto: TypeAlias = Any

MAX_MESSAGE_BYTES = 2**31 - 1
MAX_MESSAGE_DEPTH = 100
EXTERNAL = 1  # TensorProto.data_location

# Each field is "number name type". After the type, * is repeated, + is repeated and packed, and
# | is a member of the message's oneof. Enums are int32, so that a newer file's values are kept.
_MESSAGES = {
    "ModelProto": """1 ir_version int64, 2 producer_name string, 3 producer_version string,
        4 domain string, 5 model_version int64, 6 doc_string string, 7 graph GraphProto,
        8 opset_import OperatorSetIdProto*, 14 metadata_props StringStringEntryProto*,
        20 training_info TrainingInfoProto*, 25 functions FunctionProto*,
        26 configuration DeviceConfigurationProto*""",
    "OperatorSetIdProto": "1 domain string, 2 version int64",
    "StringStringEntryProto": "1 key string, 2 value string",
    "GraphProto": """1 node NodeProto*, 2 name string, 5 initializer TensorProto*,
        10 doc_string string, 11 input ValueInfoProto*, 12 output ValueInfoProto*,
        13 value_info ValueInfoProto*, 14 quantization_annotation TensorAnnotation*,
        15 sparse_initializer SparseTensorProto*, 16 metadata_props StringStringEntryProto*""",
    "TensorAnnotation": """1 tensor_name string,
        2 quant_parameter_tensor_names StringStringEntryProto*""",
    "NodeProto": """1 input string*, 2 output string*, 3 name string, 4 op_type string,
        5 attribute AttributeProto*, 6 doc_string string, 7 domain string, 8 overload string,
        9 metadata_props StringStringEntryProto*,
        10 device_configurations NodeDeviceConfigurationProto*""",
    "AttributeProto": """1 name string, 2 f float, 3 i int64, 4 s bytes, 5 t TensorProto,
        6 g GraphProto, 7 floats float*, 8 ints int64*, 9 strings bytes*, 10 tensors TensorProto*,
        11 graphs GraphProto*, 13 doc_string string, 14 tp TypeProto, 15 type_protos TypeProto*,
        20 type int32, 21 ref_attr_name string, 22 sparse_tensor SparseTensorProto,
        23 sparse_tensors SparseTensorProto*""",
    "FunctionProto": """1 name string, 4 input string*, 5 output string*, 6 attribute string*,
        7 node NodeProto*, 8 doc_string string, 9 opset_import OperatorSetIdProto*,
        10 domain string, 11 attribute_proto AttributeProto*, 12 value_info ValueInfoProto*,
        13 overload string, 14 metadata_props StringStringEntryProto*""",
    "TrainingInfoProto": """1 initialization GraphProto, 2 algorithm GraphProto,
        3 initialization_binding StringStringEntryProto*,
        4 update_binding StringStringEntryProto*""",
    "TensorProto": """1 dims int64*, 2 data_type int32, 3 segment Segment, 4 float_data float+,
        5 int32_data int32+, 6 string_data bytes*, 7 int64_data int64+, 8 name string,
        9 raw_data bytes, 10 double_data double+, 11 uint64_data uint64+, 12 doc_string string,
        13 external_data StringStringEntryProto*, 14 data_location int32,
        16 metadata_props StringStringEntryProto*""",
    "Segment": "1 begin int64, 2 end int64",
    "SparseTensorProto": "1 values TensorProto, 2 indices TensorProto, 3 dims int64*",
    "ValueInfoProto": """1 name string, 2 type TypeProto, 3 doc_string string,
        4 metadata_props StringStringEntryProto*""",
    "TypeProto": """1 tensor_type Tensor|, 4 sequence_type Sequence|, 5 map_type Map|,
        7 opaque_type Opaque|, 8 sparse_tensor_type SparseTensor|, 9 optional_type Optional|,
        6 denotation string""",
    "Tensor": "1 elem_type int32, 2 shape TensorShapeProto",
    "SparseTensor": "1 elem_type int32, 2 shape TensorShapeProto",
    "Sequence": "1 elem_type TypeProto",
    "Optional": "1 elem_type TypeProto",
    "Map": "1 key_type int32, 2 value_type TypeProto",
    "Opaque": "1 domain string, 2 name string",
    "TensorShapeProto": "1 dim Dimension*",
    "Dimension": "1 dim_value int64|, 2 dim_param string|, 3 denotation string",
    "DeviceConfigurationProto": "1 name string, 2 num_devices int32, 3 device string*",
    "NodeDeviceConfigurationProto": """1 configuration_id string,
        2 sharding_spec ShardingSpecProto*, 3 pipeline_stage int32""",
    "ShardingSpecProto": """1 tensor_name string, 2 device int64*,
        3 index_to_device_group_map IntIntListEntryProto*, 4 sharded_dim ShardedDimProto*""",
    "IntIntListEntryProto": "1 key int64, 2 value int64*",
    "ShardedDimProto": "1 axis int64, 2 simple_sharding SimpleShardedDimProto*",
    "SimpleShardedDimProto": "1 dim_value int64|, 2 dim_param string|, 3 num_shards int64",
    "SequenceProto": """1 name string, 2 elem_type int32, 3 tensor_values TensorProto*,
        4 sparse_tensor_values SparseTensorProto*, 5 sequence_values SequenceProto*,
        6 map_values MapProto*, 7 optional_values OptionalProto*""",
    "OptionalProto": """1 name string, 2 elem_type int32, 3 tensor_value TensorProto,
        4 sparse_tensor_value SparseTensorProto, 5 sequence_value SequenceProto,
        6 map_value MapProto, 7 optional_value OptionalProto""",
    "MapProto": """1 name string, 2 key_type int32, 3 keys int64*, 4 string_keys bytes*,
        5 values SequenceProto""",
}


def _describe_field(message: Proto, specification: str) -> None:
    number, name, marked_type = specification.split()
    type_name = marked_type.rstrip("*+|")
    field = message.field.add(name=name, number=int(number))
    field.label = field.LABEL_REPEATED if marked_type[-1] in "*+" else field.LABEL_OPTIONAL
    if type_name in _MESSAGES:
        field.type, field.type_name = field.TYPE_MESSAGE, f".onnx.{type_name}"
    else:
        field.type = getattr(field, f"TYPE_{type_name.upper()}")
    if marked_type.endswith("+"):
        field.options.packed = True
    if marked_type.endswith("|"):
        if not message.oneof_decl:
            message.oneof_decl.add(name="value")
        field.oneof_index = 0


def _build_classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="onnx_io.proto", package="onnx")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for specification in fields.split(","):
            _describe_field(message, specification)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"onnx.{name}"))
        for name in _MESSAGES
    }


CLASSES = _build_classes()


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
