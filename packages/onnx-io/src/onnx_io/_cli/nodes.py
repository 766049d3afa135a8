"""What `nodes` reports."""

from collections.abc import Iterator
from typing import Any

from .._model.graph import Node
from .._model.model import Model, document_of
from .._tensors.traversal import functions_in, nodes_in
from .arguments import matches
from .output import abridged, print_columns


def operator_name(domain: str, op_type: str) -> str:
    return f"{domain}.{op_type}" if domain else op_type


def node_rows(model: Model, glob: str, operators: list[str]) -> list[dict[str, Any]]:
    """A row for each node that matches. A node with no name is matched by its outputs."""
    wanted = {operator.lower() for operator in operators}
    rows = []
    for graph, node in _nodes_with_graphs(model):
        spellings = node.op_type.lower(), operator_name(node.domain, node.op_type).lower()
        if wanted and wanted.isdisjoint(spellings):
            continue
        if any(matches(name, glob) for name in [node.name, *([] if node.name else node.outputs)]):
            rows.append(
                {
                    "name": node.name,
                    "op_type": node.op_type,
                    "domain": node.domain,
                    "graph": graph,
                    "inputs": node.inputs,
                    "outputs": node.outputs,
                    "attributes": {key: _plain(value) for key, value in node.attributes.items()},
                }
            )
    return rows


def _nodes_with_graphs(model: Model) -> Iterator[tuple[str, Node]]:
    document = document_of(model)
    for label, body in [("", document.proto.graph), *functions_in(document.proto)]:
        for graph, proto in nodes_in(body, label):
            yield graph, Node(proto, document)


def _plain(value: object) -> object:
    """A value for JSON. Tensors, graphs and types are only described."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value if isinstance(value, int | float | str | None) else str(value)


def print_nodes(rows: list[dict[str, Any]]) -> None:
    cells = [
        (
            row["graph"],
            row["name"],
            operator_name(row["domain"], row["op_type"]),
            f"{', '.join(row['inputs'])} -> {', '.join(row['outputs'])}".strip(),
            " ".join(f"{key}={abridged(str(value))}" for key, value in row["attributes"].items()),
        )
        for row in rows
    ]
    columns_in_use = [column for column in zip(*cells, strict=True) if any(column)]
    print_columns(zip(*columns_in_use, strict=True))
