"""What a script did to the objects of the user's other modules, which each task imports afresh."""

import ast
import linecache
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

from component_sdk._bundle import constants, syntax
from component_sdk._bundle.capture import IMPORTED_AT

MISSING = object()


def is_fixed(module: str) -> bool:
    """Whether importing the module again should give the values that it gave the script."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or not os.path.exists(file) or os.stat(file).st_ctime > IMPORTED_AT:
        return False  # after an edit, the script's copy is the outdated one
    return not constants.mentions_machine("".join(linecache.getlines(file)))


def assigned_attributes(tree: ast.AST, name: str) -> list[str]:
    """Each `name.a.b` that the file assigns to, anywhere."""
    targets = (n for n in ast.walk(tree) if isinstance(n, ast.Attribute | ast.Subscript))
    stored = (node for node in targets if isinstance(node.ctx, ast.Store))
    return sorted({path for node in stored if (path := _dotted(node)).startswith(f"{name}.")})


def data_read(statements: set[ast.stmt], name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The imported value itself, or those of a module's variables that the statements name."""
    paths = {name}
    if isinstance(value, types.ModuleType):
        nodes = (node for statement in statements for node in ast.walk(statement))
        named = (n for n in nodes if isinstance(n, ast.Attribute) and syntax.root_name(n) == name)
        paths = set(map(_dotted, named)) - {""}
    for path in sorted(paths):
        parent, found = resolve(path.rpartition(".")[0], value), resolve(path, value)
        is_data = (
            found is not MISSING and not callable(found) and not isinstance(found, types.ModuleType)
        )
        if is_data and (path == name or isinstance(parent, types.ModuleType)) and "__" not in path:
            yield path, found


def resolve(path: str, root: Any) -> Any:
    """The value of a dotted path whose first name stands for `root`."""
    for attribute in path.split(".")[1:]:
        root = getattr(root, attribute, MISSING)
    return root


def _dotted(node: ast.expr) -> str:
    """`a.b` for `a.b` and `a.b[key].c`; empty if it does not start with a name."""
    parts: list[str] = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        parts = [node.attr, *parts] if isinstance(node, ast.Attribute) else []
        node = node.value
    return ".".join([node.id, *parts]) if isinstance(node, ast.Name) else ""
