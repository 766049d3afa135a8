"""Open any ONNX file at once, and write it safely."""

from ._errors import OnnxIOError
from ._model.graph import AttributeReference, Function, Graph, Node
from ._model.model import Model, load
from ._model.value_types import ValueInfo, ValueType
from ._tensors.sparse import SparseTensor
from ._tensors.tensor import Tensor
from ._validation.test_data import TestData, load_test_data, save_test_data
from ._validation.value_files import load_tensor, save_tensor
from ._writing.saving import save

__version__ = "0.2.0"

__all__ = [
    "AttributeReference",
    "Function",
    "Graph",
    "Model",
    "Node",
    "OnnxIOError",
    "SparseTensor",
    "Tensor",
    "TestData",
    "ValueInfo",
    "ValueType",
    "load",
    "load_tensor",
    "load_test_data",
    "save",
    "save_tensor",
    "save_test_data",
]
