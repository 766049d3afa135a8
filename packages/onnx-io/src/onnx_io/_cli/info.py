"""What `info` and `tensors` report."""

import contextlib
from collections import Counter
from typing import Any

from .._errors import OnnxIOError
from .._model.model import Model
from .nodes import operator_name
from .output import abridged, count_text, print_columns, print_section, size_text

_LARGEST_SHOWN = 5


def tensor_rows(model: Model) -> list[dict[str, Any]]:
    rows = []
    for place, tensor in model.tensors().items():
        parameters = size = None
        # One tensor of an unknown type does not hide the others; `check` says what is wrong.
        with contextlib.suppress(OnnxIOError):
            parameters = tensor.size
            size = tensor.nbytes
        rows.append(
            {
                "name": place,
                "dtype": tensor.element_type,
                "shape": list(tensor.shape),
                "parameters": parameters,
                "bytes": size,
                "location": tensor.location,
            }
        )
    return rows


def largest_first(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(rows, key=lambda row: -(row["bytes"] or 0))


def _totals(rows: list[dict[str, Any]]) -> dict[str, int]:
    sums = {key: sum(row[key] or 0 for row in rows) for key in ("parameters", "bytes")}
    return {"tensors": len(rows)} | sums


def describe(model: Model) -> dict[str, Any]:
    rows = largest_first(tensor_rows(model))
    operators = Counter((node.domain, node.op_type) for node in model.walk())
    return model.summary() | {
        "inputs": [{"name": info.name, "type": str(info.type)} for info in model.inputs],
        "outputs": [{"name": info.name, "type": str(info.type)} for info in model.outputs],
        "metadata": model.metadata,
        "operators": {
            operator_name(domain, name): count for (domain, name), count in operators.most_common()
        },
        **_totals(rows),
        "dtypes": {
            dtype: _totals([row for row in rows if row["dtype"] == dtype])
            for dtype in dict.fromkeys(row["dtype"] for row in rows)
        },
        "largest_tensors": rows[:_LARGEST_SHOWN],
        "data_files": sorted({row["location"] for row in rows} - {None}),
    }


def _tensor_cells(row: dict[str, Any]) -> tuple[str, ...]:
    return row["name"], f"{row['dtype']}{row['shape']}", size_text(row["bytes"])


def print_tensors(rows: list[dict[str, Any]]) -> None:
    print_columns([(*_tensor_cells(row), row["location"] or "inline") for row in rows], right=[2])


def print_description(facts: dict[str, Any]) -> None:
    opsets = (f"{domain or 'ai.onnx'} {version}" for domain, version in facts["opsets"].items())
    header = {
        "IR version": facts["ir_version"],
        "Opsets": ", ".join(opsets),
        "Producer": f"{facts['producer_name']} {facts['producer_version']}".strip(),
        "Domain": facts["domain"],
        "Model version": facts["model_version"],
        "Description": abridged(facts["doc_string"]),
        "Nodes": count_text(sum(facts["operators"].values())),
        "Parameters": f"{facts['parameters']:,} in {size_text(facts['bytes'])}",
        "External data": abridged(", ".join(facts["data_files"])),
    }
    print_columns(row for row in header.items() if row[1])
    for side in ("inputs", "outputs"):
        print_section(side.capitalize(), [(info["name"], info["type"]) for info in facts[side]])
    print_section("Metadata", [(key, abridged(text)) for key, text in facts["metadata"].items()])
    operators = facts["operators"].items()
    print_section("Operators", [(name, count_text(count)) for name, count in operators], right=[1])
    print_section(
        "Parameters by dtype",
        [
            (dtype, count_text(totals["parameters"]), size_text(totals["bytes"]))
            for dtype, totals in facts["dtypes"].items()
        ],
        right=[1, 2],
    )
    print_section("Largest tensors", [*map(_tensor_cells, facts["largest_tensors"])], right=[2])
