"""New syntax from Python text.

In a template, a name given as a keyword is replaced: by an identifier (a `str`), by a node,
or, where it stands alone as a statement or an argument, by a list of nodes.
"""

import ast
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from autograph_passes._source.nodes import Block, Located

Part = str | ast.AST | Sequence[ast.AST] | None
# An argument of a generated call: an expression, or a value to write as a literal.
Argument = ast.expr | str | int | Mapping[str, str]


def statements(template: str, at: Located, **parts: Part) -> Block:
    """The template's statements, placed on the first line of `at`."""
    filled: Block = _fill(_parse(template), parts, _place(at))
    return filled


def expression(template: str, at: Located, **parts: Part) -> ast.expr:
    """The template's expression, placed on the first line of `at`."""
    (assignment,) = statements(f"_ = {template}", at, **parts)
    assert isinstance(assignment, ast.Assign)
    return assignment.value


def call(
    function: ast.expr, at: Located, arguments: Sequence[Argument], keywords: Mapping[str, Argument]
) -> ast.expr:
    """`function(*arguments, **keywords)`, without the keywords that are empty or false."""
    place = _place(at)

    def node(value: Argument) -> ast.expr:
        if isinstance(value, Mapping):
            return ast.Dict([*map(node, value)], [*map(node, value.values())], **place)
        return value if isinstance(value, ast.expr) else ast.Constant(value, **place)

    named = [ast.keyword(name, node(value), **place) for name, value in keywords.items() if value]
    return ast.Call(function, [*map(node, arguments)], named, **place)


def _place(at: Located) -> dict[str, Any]:
    return {
        "lineno": at.lineno,
        "end_lineno": at.lineno,
        "col_offset": at.col_offset,
        "end_col_offset": at.end_col_offset if at.end_lineno == at.lineno else at.col_offset,
    }


@functools.lru_cache(maxsize=1024)
def _parse(template: str) -> Block:
    return ast.parse(template).body


def _fill(node: Any, parts: Mapping[str, Part], place: dict[str, Any]) -> Any:
    if isinstance(node, list):
        filled = [_fill(child, parts, place) for child in node]
        return [each for item in filled for each in (item if isinstance(item, list) else [item])]
    if not isinstance(node, ast.AST) or not node._attributes + node._fields:
        return node
    inner = node.value if isinstance(node, ast.Expr) else node
    part = parts.get(inner.id) if isinstance(inner, ast.Name) else None
    if isinstance(part, list) or (inner is node and isinstance(part, ast.AST)):
        return part
    fields = {name: _fill(value, parts, place) for name, value in ast.iter_fields(node)}
    if inner is node and part is not None:
        fields["id"] = part
    return type(node)(**fields, **(place if node._attributes else {}))
