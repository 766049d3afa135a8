"""Which modules a piece of code imports."""

import ast
import importlib.util


def absolute_module(node: ast.ImportFrom, package: str) -> str:
    """The module of a `from` import; empty if it is relative and leads out of `package`."""
    try:
        return importlib.util.resolve_name("." * node.level + (node.module or ""), package)
    except ImportError:
        return ""


def imports_in(tree: ast.AST, package: str) -> set[str]:
    """Absolute dotted names. `from a import b` gives `a` and `a.b`, which may be no module."""
    found: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (module := absolute_module(node, package)):
            found.add(module)
            found.update(f"{module}.{alias.name}" for alias in node.names if alias.name != "*")
        elif isinstance(node, ast.Call) and node.args and _is_dynamic_import(node.func):
            name = node.args[0]
            if isinstance(name, ast.Constant) and isinstance(name.value, str):
                found.add(package + name.value if name.value.startswith(".") else name.value)
    return found


def _is_dynamic_import(function: ast.expr) -> bool:
    name = getattr(function, "attr", None) or getattr(function, "id", None)
    return name in ("import_module", "__import__")
