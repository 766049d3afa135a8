"""A user's source file: its scopes, and the statements in them that make each name."""

import ast
import contextlib
import functools
import linecache
from collections import defaultdict
from typing import Any

from component_sdk._bundle import syntax
from component_sdk._bundle.syntax import Definition, Function

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_JOINED: dict[str, tuple[list[str], str]] = {}
_SCRIPT_TESTS = ("__name__ == '__main__'", "'__main__' == __name__")


class Scope:
    """A module, or a function that has definitions inside it."""

    def __init__(
        self, node: ast.Module | Function, parent: "Scope | None", *, is_script: bool = False
    ) -> None:
        self.node = node
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.statements: list[ast.stmt] = []
        self.script_only: set[ast.stmt] = set()  # under `if __name__ == "__main__":`
        self._changes: dict[tuple[str, bool], list[ast.stmt]] = {}
        for statement in node.body:
            if isinstance(statement, ast.If) and ast.unparse(statement.test) in _SCRIPT_TESTS:
                self.statements += statement.body if is_script else statement.orelse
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
        for function in (node for node in self.statements if isinstance(node, Function)):
            inner = list(ast.walk(function))
            if changed := syntax.changed_names(inner, any_method=False):
                declared = {name for n in inner if isinstance(n, ast.Global) for name in n.names}
                for name in changed - (Scope(function, self).bindings.keys() - declared):
                    found[name].add(function.name)
        return dict(found)

    def changes(self, name: str, *, any_method: bool) -> list[ast.stmt]:
        """The statements that change the name's object, registering decorators among them."""
        if (name, any_method) not in self._changes:
            found = [s for s in self.statements if self.is_change(s, name, any_method)]
            self._changes[name, any_method] = found
        return self._changes[name, any_method]

    def is_change(self, statement: ast.stmt, name: str, any_method: bool) -> bool:
        through = self.changers.get(name, ())
        if isinstance(statement, Definition):
            return any(
                syntax.root_name(decorator) in through
                or (syntax.root_name(decorator) == name and _is_method(decorator))
                for decorator in statement.decorator_list
            )
        # What a script does with an object is mostly no part of making it.
        in_script = statement in self.script_only
        parts = syntax.walk_scope(statement)
        if name in syntax.changed_names(parts, any_method=any_method and not in_script):
            return True
        called = statement.value if isinstance(statement, ast.Expr) else statement
        return not in_script and syntax.root_name(called) in through

    def superseded(self, name: str, reader: ast.stmt) -> list[ast.stmt]:
        """The bindings that a statement saw, if the name was bound again after it."""
        bindings = self.bindings.get(name, [])
        if not bindings or bindings[-1].lineno <= (reader.end_lineno or 0):
            return []
        return [binding for binding in bindings if binding.lineno < reader.lineno]

    def owner(self, name: str) -> "Scope":
        """The scope whose variable the name is, seen from here."""
        return self if self.parent is None or name in self.bindings else self.parent.owner(name)


def _is_method(decorator: ast.expr) -> bool:
    called = decorator.func if isinstance(decorator, ast.Call) else decorator
    return isinstance(called, ast.Attribute)


class SourceFile:
    """One file, or one notebook cell."""

    def __init__(self, path: str, text: str, is_script: bool) -> None:
        self.path = path
        self.lines = text.split("\n")
        tree = ast.parse(text, path)
        self.module = Scope(tree, None, is_script=is_script)
        self.definitions: dict[int, tuple[Definition, Scope]] = {}
        self._index(tree, self.module)

    def _index(self, node: ast.AST, scope: Scope) -> None:
        for child in (child for block in _BLOCKS for child in getattr(node, block, ())):
            if isinstance(child, Definition):
                start = syntax.first_line(child)
                self.definitions.update(dict.fromkeys((start, child.lineno), (child, scope)))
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


def snapshot(path: str, namespace: dict[str, Any]) -> str:
    """The file's text as it is now; one string for all of its components."""
    linecache.checkcache(path)
    lines = linecache.getlines(path, namespace)
    if path not in _JOINED or _JOINED[path][0] is not lines:
        _JOINED[path] = lines, "".join(lines)
    return _JOINED[path][1]


@functools.lru_cache(maxsize=64)
def parse(path: str, text: str, is_script: bool) -> SourceFile:
    return SourceFile(path, text, is_script)


def cell_number(path: str) -> int | None:
    """Where a source that exists only in memory, as a notebook's cell does, came in turn."""
    cells = _cells()
    return cells.index(path) if path in cells else None


def cell_binding(name: str, near: SourceFile) -> SourceFile | None:
    """If `near` is a notebook's cell, the latest cell that binds the name."""
    cells = _cells()
    for path in reversed(cells) if near.path in cells else ():
        with contextlib.suppress(SyntaxError):
            cell = parse(path, snapshot(path, {}), True)
            if name in cell.module.bindings:
                return cell
    return None


def _cells() -> list[str]:
    return [path for path, entry in linecache.cache.items() if entry[1:2] == (None,)]
