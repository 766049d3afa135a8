"""Comparing what onnxruntime gives with the outputs in test-data folders."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import OnnxIOError
from .._model.model import load
from .._schema.element_types import element_type_of
from .check import find_problems
from .compare import measure_deviation
from .runtime import Session
from .test_data import load_test_data


@dataclass(frozen=True)
class Result:
    folder: str
    output: str
    ok: bool
    detail: str
    largest_difference: float | None = None


class _Mismatch(Exception):
    """Two values differ in more than their numbers."""


def verify_model(path: str, folders: list[str], *, rtol: float, atol: float) -> list[Result]:
    """One result for each output of each folder."""
    results = []
    with load(path) as model:
        if problems := find_problems(model):
            raise OnnxIOError(problems[0])
        folders = folders or _folders_beside(path)
        session = Session(path, model.inputs, model.outputs)
        for folder in folders:
            data = load_test_data(folder, model)
            if not data.outputs:
                raise OnnxIOError(f"{folder}: output_0.pb is missing: there is nothing to compare")
            for name, actual in session.run(data.inputs).items():
                results.append(
                    _compare_output(folder, name, data.outputs[name], actual, rtol, atol)
                )
    return results


def _folders_beside(path: str) -> list[str]:
    found = [str(each) for each in Path(path).parent.glob("test_data_set_*") if each.is_dir()]
    if not found:
        raise OnnxIOError(f"{path}: test data is missing: no test_data_set_* folder is beside it")
    return sorted(found, key=lambda name: (len(name), name))


def _compare_output(
    folder: str, name: str, expected: Any, actual: Any, rtol: float, atol: float
) -> Result:
    try:
        deviations = [
            measure_deviation(*pair, rtol=rtol, atol=atol) for pair in _arrays(expected, actual)
        ]
    except _Mismatch as mismatch:
        return Result(folder, name, False, str(mismatch))
    largest = max((deviation.largest for deviation in deviations), default=0.0)
    outside = sum(deviation.outside for deviation in deviations)
    detail = f"largest difference {largest:g}" + (f" ({outside} out of tolerance)" * bool(outside))
    return Result(folder, name, not outside, detail, largest)


def _arrays(expected: Any, actual: Any) -> Iterator[tuple[Any, Any]]:
    """The arrays that stand in the same place in two values."""
    if isinstance(expected, np.ndarray) and isinstance(actual, int | float | str):
        actual = np.array(actual, expected.dtype)  # onnxruntime gives a map's values bare
    if _describe(expected) != _describe(actual):
        raise _Mismatch(f"expected {_describe(expected)}, got {_describe(actual)}")
    if isinstance(expected, dict):
        for key, item in expected.items():
            yield from _arrays(item, actual[key])
    elif isinstance(expected, list):
        for pair in zip(expected, actual, strict=True):
            yield from _arrays(*pair)
    elif expected is not None:
        yield expected, actual


def _describe(value: Any) -> str:
    if isinstance(value, dict):
        return f"a map with the keys {sorted(value)}"
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    if isinstance(value, np.ndarray) and (element := element_type_of(value)):
        return f"{element.name}{list(value.shape)}"
    return "no value" if value is None else type(value).__name__
