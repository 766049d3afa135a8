"""New syntax from Python text.

In a template, a name given as a keyword is replaced: by an identifier (a `str`), by a node,
or, where it stands alone as a statement or an argument, by a list of nodes.
"""

import functools
from typing import Any

from autograph_passes._source.nodes import Node, gast


def statements(template: str, at: Node, **parts: Any) -> list[Node]:
    """The template's statements, placed on the first line of `at` and with its liveness."""
    place = {
        "live_after": getattr(at, "live_after", frozenset()),
        "lineno": at.lineno,
        "end_lineno": at.lineno,
        "col_offset": at.col_offset,
        "end_col_offset": at.end_col_offset if at.end_lineno == at.lineno else at.col_offset,
    }
    filled: list[Node] = _fill(_parse(template), parts, place)
    return filled


def expression(template: str, at: Node, **parts: Any) -> Node:
    return statements(f"_ = {template}", at, **parts)[0].value


@functools.lru_cache(maxsize=1024)
def _parse(template: str) -> list[Node]:
    body: list[Node] = gast.parse(template).body
    return body


def _fill(node: Any, parts: dict[str, Any], place: dict[str, Any]) -> Any:
    if isinstance(node, list):
        filled = [_fill(child, parts, place) for child in node]
        return [each for item in filled for each in (item if isinstance(item, list) else [item])]
    if not isinstance(node, gast.AST) or not node._attributes + node._fields:
        return node
    inner = node.value if isinstance(node, gast.Expr) else node
    part = parts.get(inner.id) if isinstance(inner, gast.Name) else None
    if isinstance(part, list) or (inner is node and isinstance(part, gast.AST)):
        return part
    copy = type(node)(**place)
    for field in node._fields:
        setattr(copy, field, _fill(getattr(node, field, None), parts, place))
    if inner is node and part is not None:
        copy.id = part
    return copy
