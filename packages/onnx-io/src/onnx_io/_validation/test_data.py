"""ONNX test-data folders: `input_N.pb` and `output_N.pb`, and their binding to a graph."""

import contextlib
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

from .._errors import OnnxIOError
from .._model.model import ModelLike, opened_model
from .._model.value_types import ValueInfo
from .._storage.paths import StrPath, path_text
from .._wire.sources import Span
from .._writing.journal import remove_quietly
from .._writing.staging import write_files
from .value_files import load_value, serialize_value, stored_name

Values: TypeAlias = Mapping[str, Any] | Sequence[Any]

_FILE_NAME = re.compile(r"(input|output)_([0-9]+)\.pb", re.IGNORECASE)


@dataclass(frozen=True)
class TestData:
    """One set of test data.

    A value is an array, a list for a sequence, a dict for a map, or None for an empty optional.

    Attributes:
        inputs: The inputs by name, in the graph's order.
        outputs: The expected outputs by name. Empty if the folder has no output files.
    """

    __test__: ClassVar[bool] = False  # for pytest, which collects by the name

    inputs: dict[str, Any]
    outputs: dict[str, Any]


def load_test_data(folder: StrPath, model: ModelLike) -> TestData:
    """Read a folder of `input_N.pb` and `output_N.pb` files, such as `test_data_set_0`.

    If the names stored in the files are exactly the graph's, each value goes to the input or
    output that it names. Otherwise the files are bound by position.

    Args:
        folder: The folder to read.
        model: The model that the data is for: a `Model`, an `onnx.ModelProto`, or anything that
            `load` takes. Its declared types say how each file is read.

    Returns:
        The inputs and the expected outputs.

    Raises:
        OnnxIOError: A file is missing, damaged or of the wrong kind, or there are too many.

    Example:
        >>> import onnx, onnx_io
        >>> model = onnx.parser.parse_model("negate (float[2] x) => (float[2] y) { y = Neg(x) }")
        >>> onnx_io.save_test_data("test_data_set_0", model, {"x": [1, 2]}, {"y": [-1, -2]})
        >>> onnx_io.load_test_data("test_data_set_0", model).outputs
        {'y': array([-1., -2.], dtype=float32)}
    """
    folder = path_text(folder)
    inputs, outputs = _signature(model)
    input_paths, output_paths = _numbered_paths(folder, "input"), _numbered_paths(folder, "output")
    return TestData(
        _load_side(folder, "input", input_paths, inputs),
        _load_side(folder, "output", output_paths, outputs) if output_paths else {},
    )


def save_test_data(
    folder: StrPath, model: ModelLike, inputs: Values, outputs: Values | None = None
) -> None:
    """Write `input_N.pb` and `output_N.pb` files, in place of the folder's earlier set.

    Args:
        folder: The folder to write. It is made if it is missing.
        model: The model that the data is for: a `Model`, an `onnx.ModelProto`, or anything that
            `load` takes.
        inputs: A dict by name, or a list in the graph's order. An array must have the declared
            dtype; Python's own numbers are converted to it. Shapes are not checked.
        outputs: The expected outputs, in the same form. None writes no output files.

    Raises:
        OnnxIOError: The values do not match the graph's names or types, or the folder cannot be
            written. The earlier set is then left whole.
    """
    folder = path_text(folder)
    input_infos, output_infos = _signature(model)
    files = _serialize_side(folder, "input", inputs, input_infos)
    if outputs is not None and len(outputs):
        files |= _serialize_side(folder, "output", outputs, output_infos)
    with _ensure_folder(folder):
        write_files(files)
    _remove_others(folder, files)


@contextlib.contextmanager
def _ensure_folder(folder: str) -> Iterator[None]:
    """Make the folder, and take it away again if the block fails."""
    absent = [path for path in (Path(folder), *Path(folder).parents) if not os.path.lexists(path)]
    try:
        try:
            os.makedirs(folder, exist_ok=True)
        except OSError as error:
            raise OnnxIOError(f"{folder}: the folder is unwritable: {error.strerror}") from error
        yield
    except BaseException:
        for path in absent:
            with contextlib.suppress(OSError):
                path.rmdir()
        raise


def _remove_others(folder: str, written: Collection[str]) -> None:
    for name in _names(folder):
        path, usual = os.path.join(folder, name), os.path.join(folder, name.lower())
        # Where case does not matter, another spelling is the file that was just written.
        if not (usual in written and os.path.samestat(os.lstat(path), os.lstat(usual))):
            remove_quietly(path)


def _signature(model: ModelLike) -> tuple[list[ValueInfo], list[ValueInfo]]:
    with opened_model(model) as opened:
        return opened.inputs, opened.outputs


def _names(folder: str) -> list[str]:
    try:
        return [name for name in sorted(os.listdir(folder)) if _FILE_NAME.fullmatch(name)]
    except FileNotFoundError:
        raise OnnxIOError(f"{folder}: the folder is missing") from None
    except OSError as error:
        raise OnnxIOError(f"{folder}: the folder is unreadable: {error.strerror}") from error


def _numbered_paths(folder: str, side: str) -> list[str]:
    """One side's paths in numeric order."""
    by_number: dict[int, str] = {}
    for name in _names(folder):
        prefix, digits = name.lower().removesuffix(".pb").split("_")
        if prefix == side and by_number.setdefault(int(digits), name) != name:
            raise OnnxIOError(f"{folder}: {by_number[int(digits)]} and {name} have the same number")
    first = 0 if 0 in by_number else 1
    for number in range(first, first + len(by_number)):
        if number not in by_number:
            raise OnnxIOError(f"{folder}: {side}_{number}.pb is missing")
    return [os.path.join(folder, by_number[number]) for number in sorted(by_number)]


def _wrong_count(folder: str, side: str, found: str, infos: list[ValueInfo]) -> OnnxIOError:
    names = [info.name for info in infos]
    return OnnxIOError(f"{folder}: {found}, and the graph has {len(names)} {side}(s): {names}")


def _load_side(folder: str, side: str, paths: list[str], infos: list[ValueInfo]) -> dict[str, Any]:
    if len(paths) != len(infos):
        state = "some are missing" if len(paths) < len(infos) else "too many"
        raise _wrong_count(folder, side, f"has {len(paths)} {side}_N.pb file(s) ({state})", infos)
    paths = _in_order_of_names(paths, infos) or paths
    return {info.name: load_value(path, info.type) for info, path in zip(infos, paths, strict=True)}


def _in_order_of_names(paths: list[str], infos: list[ValueInfo]) -> list[str] | None:
    """The file of each value, if the names stored in the files are exactly the graph's."""
    # Where a file keeps its name depends on the kind of value, which only the graph tells.
    kinds = {info.type.kind: info.type for info in infos}
    files = {(kind, stored_name(path, kinds[kind])): path for kind in kinds for path in paths}
    ordered = [files.get((info.type.kind, info.name), "") for info in infos]
    return ordered if sorted(ordered) == sorted(paths) else None


def _serialize_side(
    folder: str, side: str, values: Values, infos: list[ValueInfo]
) -> dict[str, list[Span]]:
    if isinstance(values, Mapping):
        if set(values) != {info.name for info in infos}:
            raise _wrong_count(folder, side, f"the {side}s given are {list(values)}", infos)
        values = [values[info.name] for info in infos]
    elif not isinstance(values, list | tuple):
        raise OnnxIOError(f"{folder}: {side}s are a dict or a list, not {type(values).__name__}")
    if len(values) != len(infos):
        raise _wrong_count(folder, side, f"{len(values)} {side}(s) were given", infos)
    return {
        os.path.join(folder, f"{side}_{index}.pb"): serialize_value(
            value, info.type, info.name, f"{folder}: {side} {info.name!r}"
        )
        for index, (info, value) in enumerate(zip(infos, values, strict=True))
    }
