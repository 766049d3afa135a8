"""A model's weights as a safetensors file, streamed like any other save."""

import json

from .._errors import OnnxIOError
from .._model.model import Model, document_of
from .._schema.element_types import STRING
from .._tensors.tensor import raw_data, verify_checksum
from .._wire.sources import in_memory
from .destination import Destination
from .staging import Progress, write_files

_DTYPES = {
    "bool": "BOOL",
    "uint8": "U8",
    "int8": "I8",
    "uint16": "U16",
    "int16": "I16",
    "uint32": "U32",
    "int32": "I32",
    "uint64": "U64",
    "int64": "I64",
    "float16": "F16",
    "bfloat16": "BF16",
    "float32": "F32",
    "float64": "F64",
    "complex64": "C64",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e4m3fnuz": "F8_E4M3FNUZ",
    "float8_e5m2": "F8_E5M2",
    "float8_e5m2fnuz": "F8_E5M2FNUZ",
    "float8_e8m0fnu": "F8_E8M0",
}
_METADATA_KEY = "__metadata__"


def save_safetensors(model: Model, path: str, progress: Progress | None = None) -> list[str]:
    """Write every tensor of numbers under the name of its place, and give the others' names."""
    tensors = model.tensors()
    left_out = [place for place, tensor in tensors.items() if tensor.element_type == STRING.name]
    for place in left_out:
        del tensors[place]
    for place, tensor in tensors.items():
        if tensor.element_type not in _DTYPES or place == _METADATA_KEY:
            raise OnnxIOError(
                f"{document_of(model).name}: safetensors cannot hold "
                f"the {tensor.element_type} tensor {place!r}"
            )
    header: dict[str, object] = {_METADATA_KEY: model.metadata} if model.metadata else {}
    spans, offset = [], 0
    # The format allows no gaps, so only this order keeps every tensor aligned.
    for place, tensor in sorted(tensors.items(), key=lambda item: -item[1].dtype.itemsize):
        spans.append(span := raw_data(tensor))
        verify_checksum(tensor)
        header[place] = {
            "dtype": _DTYPES[tensor.element_type],
            "shape": tensor.shape,
            "data_offsets": [offset, offset := offset + span.length],
        }
    encoded = json.dumps(header, separators=(",", ":")).encode()
    encoded += b" " * (-len(encoded) % 8)
    opening = in_memory(len(encoded).to_bytes(8, "little") + encoded)
    Destination(path, document_of(model)).check_model_path()
    write_files({path: [opening, *spans]}, progress=progress)
    return left_out
