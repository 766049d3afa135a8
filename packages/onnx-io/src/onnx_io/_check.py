"""Finding what would stop a model's weights from being read."""

from ._elements import STRING
from ._errors import OnnxIOError
from ._model import Model, document_of
from ._schema import MAX_MESSAGE_BYTES
from ._tensor import SparseTensor, check_indices, raw_data, verify_checksum

_FIRST_IR_WITH_OPSETS = 3


def find_problems(model: Model) -> list[str]:
    """One message a problem. Raw data is measured, and is read only for a checksum."""
    document, problems = document_of(model), []
    if document.original and document.original.size > MAX_MESSAGE_BYTES:
        cause = "is over 2 GiB, which onnx and onnxruntime refuse; `onnx-io convert` repairs it"
        problems.append(OnnxIOError(f"{document.name}: {cause}"))
    if not model.opsets and document.proto.ir_version >= _FIRST_IR_WITH_OPSETS:
        cause = "has no opsets, which follow the graph in the file: it may be cut short"
        problems.append(OnnxIOError(f"{document.name}: {cause}"))
    faulty_files: set[str | None] = set()
    for tensor in model.tensors().values():
        # The first fault of a data file stands for the rest.
        if tensor.location and tensor.location in faulty_files:
            continue
        try:
            if tensor.element_type == STRING.name:
                tensor.numpy()
            else:
                _ = tensor.nbytes  # refuses an unknown type
                raw_data(tensor)
                verify_checksum(tensor)
        except OnnxIOError as error:
            problems.append(error)
            faulty_files.add(tensor.location)
    for initializer in model.initializers.values():
        if isinstance(initializer, SparseTensor) and not problems:
            try:
                check_indices(initializer)
            except OnnxIOError as error:
                problems.append(error)
    return [str(problem) for problem in problems]
