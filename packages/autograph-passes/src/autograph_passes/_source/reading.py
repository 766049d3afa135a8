"""Find the definition that a code object was compiled from."""

import ast
import difflib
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


def find_definition(module: ast.Module, path: str, name: str) -> tuple[Definition, str]:
    """The function with this dotted name, and the name of the class that it stands in."""
    definitions = dict(_named_definitions(module, "", ""))
    found = definitions.get(name.replace(".<locals>", ""))
    if found is None:
        close = difflib.get_close_matches(name, definitions, cutoff=0.3)
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise ConversionError(f"{path} defines no function `{name}`.{hint}")
    return found


def _named_definitions(
    parent: ast.AST, prefix: str, owner: str
) -> Iterator[tuple[str, tuple[Definition, str]]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.ClassDef):
            yield from _named_definitions(node, f"{prefix}{node.name}.", node.name)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield prefix + node.name, (node, owner)
            yield from _named_definitions(node, f"{prefix}{node.name}.", owner)
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda):
            yield prefix + ast.unparse(node.targets[0]), (node.value, owner)
        elif not isinstance(node, ast.expr):
            yield from _named_definitions(node, prefix, owner)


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
