"""Questions about statements: which names they bind, read and change."""

import ast
import contextlib
import dis
import types
import warnings
from collections.abc import Iterable, Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef

_READS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_WRITES = ("STORE_GLOBAL", "STORE_NAME")
_CHANGING_METHODS = frozenset(
    {"add", "append", "clear", "discard", "extend", "insert", "pop", "remove", "reverse"}
    | {"setdefault", "sort", "update"}
)


def first_line(node: ast.stmt) -> int:
    """Where a statement starts, its decorators included."""
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def walk_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but not into the definitions and expressions that have their own scope."""
    yield node
    if not isinstance(node, Definition | ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from walk_scope(child)


def alias_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def bound_names(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.AnnAssign) and statement.value is None:
        return set()
    names = set()
    for node in walk_scope(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, Definition):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(alias_name(node))
    return names


def root_name(node: ast.AST) -> str:
    """`a`, for `a.b[c].d()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def changed_names(nodes: Iterable[ast.AST], *, any_method: bool) -> set[str]:
    """The names whose objects the nodes store into, or call a changing method of."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            names.add(root_name(node))
        elif isinstance(node, ast.Global):
            names.update(node.names)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            method = getattr(node.value.func, "attr", None)
            if method and (any_method or method in _CHANGING_METHODS):
                names.add(root_name(node.value))
    return names


def global_names(text: str) -> tuple[set[str], set[str]]:
    """The names that the code may read as globals, and those that it assigns itself."""
    read, assigned = set(), set()
    with warnings.catch_warnings(action="ignore"):  # the user saw them on import
        pending = [compile(text, "<piece>", "exec", dont_inherit=True)]
    while pending:
        code = pending.pop()
        pending.extend(inner for inner in code.co_consts if isinstance(inner, types.CodeType))
        for instruction in dis.get_instructions(code) if code.co_names else ():
            if instruction.opname in _READS:
                read.add(instruction.argval)
            elif instruction.opname in _WRITES:
                assigned.add(instruction.argval)
    return read, assigned


def default_names(function: Function) -> set[str]:
    """The names in a function's defaults, which are read when it is defined and not when called."""
    defaults = filter(None, [*function.args.defaults, *function.args.kw_defaults])
    return {node.id for part in defaults for node in ast.walk(part) if isinstance(node, ast.Name)}


def annotation_names(node: ast.stmt, *, signature: bool) -> set[str]:
    """The names in a class's field annotations, or a function's own; quoted ones too."""
    pending: list[ast.AST | None] = []
    if isinstance(node, ast.ClassDef):
        pending = [field.annotation for field in node.body if isinstance(field, ast.AnnAssign)]
    elif signature and isinstance(node, Function):
        pending = [node.returns, *(a.annotation for a in (*node.args.args, *node.args.kwonlyargs))]
    names = set()
    while pending:
        part = pending.pop()
        if isinstance(part, ast.Name):
            names.add(part.id)
        elif isinstance(part, ast.Constant) and isinstance(part.value, str):
            with contextlib.suppress(SyntaxError, ValueError):
                pending.append(ast.parse(part.value, mode="eval").body)
        elif isinstance(part, ast.Subscript) and ast.unparse(part.value).endswith("Literal"):
            pending.append(part.value)
        elif isinstance(part, ast.Call):  # NamedTuple("Name", ...): its strings are no types
            names.update(name.id for name in ast.walk(part) if isinstance(name, ast.Name))
        elif part is not None:
            pending.extend(ast.iter_child_nodes(part))
    return names


def block_with_line(node: ast.stmt, line: int) -> list[ast.stmt] | None:
    """The statements of a `try`, `with` or `if` that ran to reach the line, if it is inside."""
    if isinstance(node, ast.Try | ast.With | ast.If) and node.lineno < line <= (
        node.end_lineno or 0
    ):
        handlers = [handler.body for handler in getattr(node, "handlers", [])]
        for block in (node.body, *handlers, getattr(node, "orelse", [])):
            if block and first_line(block[0]) <= line <= (block[-1].end_lineno or 0):
                after_body = isinstance(node, ast.Try) and block is node.orelse
                return node.body + block if after_body else block
    return None
