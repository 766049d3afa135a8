"""What `stats` reports."""

import dataclasses
from typing import Any

from .._model.model import Model
from .._schema.element_types import BY_NAME
from .._tensors.tensor import Tensor
from .._validation.stats import TensorStats, compute_stats
from .arguments import matches
from .output import print_columns, progress_bar

_FIGURES = [field.name for field in dataclasses.fields(TensorStats)]


def stats_rows(model: Model, glob: str) -> list[dict[str, Any]]:
    tensors = {place: tensor for place, tensor in model.tensors().items() if matches(place, glob)}
    rows, done, total = [], 0, sum(map(_bytes_to_read, tensors.values()))
    with progress_bar() as progress:
        for place, tensor in tensors.items():
            identity = {"name": place, "dtype": tensor.element_type, "shape": list(tensor.shape)}
            rows.append(identity | dataclasses.asdict(compute_stats(tensor)))
            if progress:
                progress(done := done + _bytes_to_read(tensor), total)
    return rows


def _bytes_to_read(tensor: Tensor) -> int:
    return tensor.nbytes if tensor.element_type in BY_NAME else 0


def print_stats(rows: list[dict[str, Any]]) -> None:
    cells = [
        (row["name"], f"{row['dtype']}{row['shape']}", *(_number(row[key]) for key in _FIGURES))
        for row in rows
    ]
    if cells:
        print_columns([("tensor", "type", *_FIGURES), *cells], right=range(2, len(cells[0])))


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
