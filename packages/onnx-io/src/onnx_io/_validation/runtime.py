"""Running a model in onnxruntime, with values in the form that test data has."""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._errors import OnnxIOError, import_extra
from .._model.value_types import ValueInfo
from .._schema.element_types import BY_CODE, BY_NAME, Array, decode, encode

_FATAL_ONLY = 4  # its errors come as exceptions, and its log does not escape names


def _needs_ort_value(info: ValueInfo) -> bool:
    """Whether onnxruntime's `run` cannot take or give the value as an array."""
    element = BY_NAME.get(info.type.element_type or "")
    return element is not None and element.from_ml_dtypes


class Session:
    def __init__(self, path: str, inputs: list[ValueInfo], outputs: list[ValueInfo]) -> None:
        self._runtime = import_extra("onnxruntime", "verify")
        self._path = path
        self._inputs = inputs
        self._outputs = outputs
        self._runtime.set_default_logger_severity(_FATAL_ONLY)
        options = self._runtime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        with self._reporting("load"):
            self._session = self._runtime.InferenceSession(
                path, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )

    def run(self, inputs: dict[str, Any]) -> dict[str, Any]:
        names = [info.name for info in self._outputs]
        as_values = any(map(_needs_ort_value, self._outputs))
        with self._reporting("run"):
            feed = {
                info.name: self._feed(info, inputs[info.name], as_values) for info in self._inputs
            }
            if as_values:
                results = map(_array_of, self._session.run_with_ort_values(names, feed))
            else:
                results = self._session.run(names, feed)
            return dict(zip(names, results, strict=True))

    def _feed(self, info: ValueInfo, value: Any, as_value: bool) -> Any:
        if isinstance(value, dict):
            return {key: item.item() for key, item in value.items()}
        if not _needs_ort_value(info):
            return self._runtime.OrtValue.ortvalue_from_numpy(value) if as_value else value
        element = BY_NAME[value.dtype.name]
        data = bytes(encode(value, element))
        fed = self._runtime.OrtValue.ortvalue_from_shape_and_type(value.shape, element.code)
        ctypes.memmove(fed.data_ptr(), data, len(data))
        return fed

    @contextlib.contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # onnxruntime's exceptions share no other base
            cause = " ".join(str(error).split())
            raise OnnxIOError(f"{self._path}: onnxruntime cannot {action} it: {cause}") from error


def _array_of(value: Any) -> Array:
    element, shape = BY_CODE[value.element_type()], value.shape()
    if not element.from_ml_dtypes:
        return np.asarray(value.numpy())
    count = int(np.prod(shape))
    data = ctypes.string_at(value.data_ptr(), element.byte_count(count))
    return decode(data, element, count).reshape(shape)
