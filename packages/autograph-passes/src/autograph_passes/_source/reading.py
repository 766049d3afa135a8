"""Find the definition that a code object was compiled from."""

import ast
import functools
import linecache
from collections.abc import Iterator
from types import CodeType
from typing import Any

from autograph_passes._errors import ConversionError

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def read_definition(code: CodeType, module_globals: dict[str, Any]) -> Definition:
    """The `def` or `lambda` of `code`. The tree is shared: do not change it."""
    source = "".join(linecache.getlines(code.co_filename, module_globals))
    try:
        candidates = list(_definitions_at(_parse(source), code.co_firstlineno, code.co_name))
    except (SyntaxError, ValueError):
        candidates = []
    if len(candidates) > 1:
        candidates = _narrow_by_columns(candidates, code)
    if not candidates:
        raise ConversionError(
            f"{code.co_filename}:{code.co_firstlineno}: the source of `{code.co_name}` cannot be "
            "found. Define the function in a file or a notebook cell."
        )
    return candidates[0]


@functools.lru_cache(maxsize=32)
def _parse(source: str) -> ast.Module:
    return ast.parse(source)


def _definitions_at(tree: ast.AST, line: int, name: str) -> Iterator[Definition]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.stmt) and not _first_line(node) <= line <= (node.end_lineno or 0):
            continue
        if (
            isinstance(node, Definition)
            and _first_line(node) == line
            and getattr(node, "name", "<lambda>") == name
        ):
            yield node
            if name != "<lambda>":
                return
        pending.extend(ast.iter_child_nodes(node))


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])


def _narrow_by_columns(lambdas: list[Definition], code: CodeType) -> list[Definition]:
    """Of the lambdas on one line, those whose body holds all of `code`, innermost first."""
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]
    if not spans:
        return []

    def holds_code(body: Any) -> bool:
        first, last = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
        return all(first <= start and end <= last for start, end in spans)

    found = [node for node in lambdas if holds_code(node.body)]
    return sorted(found, key=lambda node: node.col_offset, reverse=True)
