"""Finding what would stop a model's weights from being read."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from .._errors import OnnxIOError, printable
from .._model.model import Model, document_of
from .._schema.element_types import BY_NAME, STRING
from .._schema.messages import MAX_MESSAGE_BYTES
from .._tensors.sparse import SparseTensor, check_indices
from .._tensors.tensor import Tensor, raw_data, verify_checksum

_FIRST_IR_WITH_OPSETS = 3

_Checked = TypeVar("_Checked")


def find_problems(model: Model) -> list[str]:
    """One message a problem. Raw data is measured, and is read only for a checksum."""
    document = document_of(model)
    problems = [f"{printable(document.name)}: {cause}" for cause in _file_problems(model)]
    # One fault stands for each data file: the last, which tells the size that it should have.
    faults: dict[object, str] = {}
    for tensor in model.tensors().values():
        if fault := _fault_of(_check_data, tensor):
            faults[tensor.location or tensor] = fault
    sparse = [tensor for tensor in model.initializers.values() if isinstance(tensor, SparseTensor)]
    index_faults = (_fault_of(check_indices, tensor) for tensor in sparse)
    return [*problems, *(faults.values() or filter(None, index_faults))]


def _file_problems(model: Model) -> Iterator[str]:
    document = document_of(model)
    if document.original and document.original.size > MAX_MESSAGE_BYTES:
        yield "is over 2 GiB, which onnx and onnxruntime refuse; `onnx-io convert` repairs it"
    if not model.opsets and document.proto.ir_version >= _FIRST_IR_WITH_OPSETS:
        yield "has no opsets, which follow the graph in the file: it may be cut short"


def _check_data(tensor: Tensor) -> None:
    if tensor.element_type == STRING.name or tensor.element_type not in BY_NAME:
        tensor.numpy()
    else:
        raw_data(tensor)
        verify_checksum(tensor)


def _fault_of(check: Callable[[_Checked], None], tensor: _Checked) -> str | None:
    try:
        check(tensor)
    except OnnxIOError as error:
        return str(error)
    return None
