"""A user's source file: its scopes, and the statements in them that make each name."""

import ast
import contextlib
import functools
import linecache
from collections import defaultdict
from typing import Any

from component_sdk._bundle import syntax
from component_sdk._bundle.syntax import Definition, Function


class Scope:
    """A module, or a function that has definitions inside it."""

    def __init__(self, node: ast.Module | Function, parent: "Scope | None") -> None:
        self.node = node
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.statements: list[ast.stmt] = []
        self.script_only: set[ast.stmt] = set()  # under `if __name__ == "__main__":`
        for statement in node.body:
            if isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test):
                self.statements += statement.body + statement.orelse
                self.script_only.update(statement.body)
            else:
                self.statements.append(statement)

    @functools.cached_property
    def bindings(self) -> dict[str, list[ast.stmt]]:
        """The statements that bind each name; a function's arguments have none."""
        found: dict[str, list[ast.stmt]] = {}
        if not isinstance(self.node, ast.Module):
            found = {a.arg: [] for a in ast.walk(self.node.args) if isinstance(a, ast.arg)}
        for statement in self.statements:
            for name in syntax.bound_names(statement):
                found.setdefault(name, []).append(statement)
        return found

    @functools.cached_property
    def changers(self) -> dict[str, set[str]]:
        """For each name, this scope's functions that rebind it or change its object."""
        found = defaultdict(set)
        for function in self.statements:
            if isinstance(function, Function):
                for statement in ast.walk(function):
                    if isinstance(statement, ast.stmt):
                        for name in syntax.changed_names(statement, any_method=False):
                            found[name].add(function.name)
        return dict(found)

    def changes(self, name: str, *, any_method: bool) -> list[ast.stmt]:
        """The statements that change the name's object, registering decorators among them."""
        through = self.changers.get(name, set())
        found = []
        for statement in self.statements:
            if isinstance(statement, Definition):
                decorators = statement.decorator_list
                changing = any(
                    syntax.root_name(d) in through
                    or (syntax.root_name(d) == name and _is_method(d))
                    for d in decorators
                )
            else:
                called = statement.value if isinstance(statement, ast.Expr) else statement
                changing = name in syntax.changed_names(statement, any_method=any_method) or (
                    syntax.root_name(called) in through and statement not in self.script_only
                )
            if changing:
                found.append(statement)
        return found

    def owner(self, name: str) -> "Scope":
        """The scope whose variable the name is, seen from here."""
        return self if self.parent is None or name in self.bindings else self.parent.owner(name)


def _is_method(decorator: ast.expr) -> bool:
    called = decorator.func if isinstance(decorator, ast.Call) else decorator
    return isinstance(called, ast.Attribute)


class SourceFile:
    """One file, or one notebook cell."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.lines = text.split("\n")
        tree = ast.parse(text, path)
        self.module = Scope(tree, None)
        self.definitions: dict[int, tuple[Definition, Scope]] = {}
        self._index(tree, self.module)

    def _index(self, node: ast.AST, scope: Scope) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, Definition):
                start = syntax.first_line(child)
                self.definitions.update(dict.fromkeys((start, child.lineno), (child, scope)))
            if not isinstance(child, ast.expr):
                self._index(child, Scope(child, scope) if isinstance(child, Function) else scope)

    def text(self, node: ast.stmt, *, after_line: int = 0) -> tuple[str, int]:
        """A statement as code that stands alone, and the line that it then starts on.

        Decorators that end by `after_line` are left out.
        """
        start = node.lineno
        for decorator in reversed(getattr(node, "decorator_list", ())):
            if (decorator.end_lineno or 0) > after_line:
                start = decorator.lineno
                while not self.lines[start - 1].lstrip().startswith("@"):
                    start -= 1
        lines = self.lines[start - 1 : node.end_lineno]
        if not hasattr(node, "body") and not isinstance(node, ast.Match):
            lines[-1] = lines[-1].encode()[: node.end_col_offset].decode()
            lines[0] = lines[0].encode()[node.col_offset :].decode()
        elif node.col_offset:
            # Dedenting would change the strings that span lines.
            return "\n".join(["if True:", *lines]), start - 1
        return "\n".join(lines), start


def snapshot(path: str, namespace: dict[str, Any]) -> list[str]:
    """The file's lines as they are now, which a later edit does not change."""
    linecache.checkcache(path)
    return linecache.getlines(path, namespace)


@functools.lru_cache(maxsize=64)
def parse(path: str, text: str) -> SourceFile:
    return SourceFile(path, text)


def cell_number(path: str) -> int | None:
    """Where a source that exists only in memory, as a notebook's cell does, came in turn."""
    cells = _cells()
    return cells.index(path) if path in cells else None


def cell_binding(name: str, near: SourceFile) -> SourceFile | None:
    """If `near` is a notebook's cell, the latest cell that binds the name."""
    cells = _cells()
    for path in reversed(cells) if near.path in cells else ():
        with contextlib.suppress(SyntaxError):
            cell = parse(path, "".join(linecache.getlines(path)))
            if name in cell.module.bindings:
                return cell
    return None


def _cells() -> list[str]:
    return [path for path, entry in linecache.cache.items() if entry[1:2] == (None,)]
