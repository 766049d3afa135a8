"""Finds the libraries that a fork server can import ahead of a task without changing its result.

Those are the ones that the task would import before it does anything to its process. An import
after `os.environ[...] = ...`, `sys.path.insert(...)` or `load_dotenv()` must see that change.
"""

import ast
import sys
from collections.abc import Iterable

from component_sdk._ir.imports import absolute_module
from component_sdk._runner.disk import modules
from component_sdk._runner.model.jobs import Code, KfpFunction, OurFunction, Preload

_PROCESS_STATE = frozenset({"putenv", "setdefault", "chdir", "load_dotenv"})


def find_preload(code: Code, search_path: list[str]) -> Preload:
    scan = _Scan(search_path)
    if isinstance(code, KfpFunction):
        scan.entries["kfp.dsl.executor"] = None
        scan.component(code.source, code.name, "")
    elif isinstance(code, OurFunction) and not code.program.asset:  # that may hold any module
        program = code.program
        if program.source is None:
            scan.module(program.module)
        else:
            scan.component(program.source, program.function, program.package)
    standard = tuple(entry for entry in scan.entries if _is_standard(entry.partition(":")[0]))
    return Preload(tuple(entry for entry in scan.entries if entry not in standard), standard)


def _is_standard(module: str) -> bool:
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or top == "component_sdk"


class _Scan:
    """Follows imports in the order they would run. Each method tells whether to go on."""

    def __init__(self, search_path: list[str]) -> None:
        self.entries: dict[str, None] = {}
        self._search_path = search_path
        self._seen: set[str] = set()

    def component(self, source: str, function: str, package: str) -> None:
        if "import" not in source:
            return
        tree = ast.parse(source)
        named = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef) and n.name == function]
        if self._statements(tree.body, package) and named:
            self._statements(named[0].body, package)

    def module(self, name: str, member: str = "") -> bool:
        top = name.partition(".")[0]
        file = modules.find_file(top, self._search_path) or modules.find_file(
            name, self._search_path
        )
        if file is None or not modules.is_own(file):
            if file or _is_standard(name):
                self.entries[f"{name}:{member}" if member else name] = None
            return True
        parts = [*name.split("."), *filter(None, [member])]
        return all(self._own_module(".".join(parts[: i + 1])) for i in range(len(parts)))

    def _own_module(self, name: str) -> bool:
        if name in self._seen:
            return True
        self._seen.add(name)
        file = modules.find_file(name, self._search_path)
        if file is None:
            return True
        try:
            with open(file, "rb") as opened:
                tree = ast.parse(opened.read())
        except (OSError, SyntaxError, ValueError):
            return False
        package = name if file.endswith("__init__.py") else name.rpartition(".")[0]
        return self._statements(tree.body, package)

    def _statements(self, statements: Iterable[ast.stmt], package: str) -> bool:
        for node in statements:
            if isinstance(node, ast.Import):
                goes_on = all(self.module(alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and (name := absolute_module(node, package)):
                goes_on = all(self.module(name, alias.name) for alias in node.names)
            else:
                goes_on = not _may_change_the_process(node)
            if not goes_on:
                return False
        return True


def _may_change_the_process(node: ast.AST) -> bool:
    """A call made for its effect, a store into another object, or an import that may not run."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        return False
    if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test):
        return False
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return getattr(node.value.func, "id", "") != "print"
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return True
    if (
        isinstance(node, ast.alias)
        or getattr(node, "attr", getattr(node, "id", "")) in _PROCESS_STATE
    ):
        return True
    return any(map(_may_change_the_process, ast.iter_child_nodes(node)))
