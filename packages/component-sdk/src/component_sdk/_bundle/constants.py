"""Chooses between a variable's value and its definition.

The value goes, with two exceptions. What was read from the environment, or asked of the machine,
is read again where the task runs, provided that running its definition here gives the script's
value. And an object that cannot be written as code, or is large, goes as its definition.
"""

import ast
import os
import re
import sys
import types
from collections import Counter
from collections.abc import Iterator
from typing import Any

from component_sdk._bundle.literals import plain_literal
from component_sdk._bundle.source import Scope
from component_sdk._bundle.syntax import Function, bound_names, root_name
from component_sdk._ir.object_digest import object_digest

LONG_LITERAL = 16_000
_ENVIRONMENT_OBJECTS = (
    os.environ,
    os.getenv,
    os.path.expandvars,
    getattr(os, "environb", os.environ),
)
_ENVIRONMENT = frozenset({"environ", "getenv"})
_COMMAND_LINE = frozenset({"argv", "parse_args", "parse_known_args"})
_IMPORTS = "import"  # as a word among the ingredients; no name can be spelled so
_MACHINE = frozenset(
    {"is_available", "is_bf16_supported", "device_count", "devices", "local_devices", "cpu_count"}
    | {"default_backend", "list_physical_devices", "get_available_providers", "sched_getaffinity"}
    | {"platform", "gethostname", "version_info", "__version__", "find_spec", "ImportError"}
    | {"ModuleNotFoundError"}
)
_FOLDERS = frozenset({"__file__", "cwd", "getcwd", "home", "expanduser", "gettempdir", "which"})
_PURE_MODULES = ("math", "itertools", "functools", "operator", "string", "collections", "re")
# A longer function does real work, which must not be repeated to find out what it gives.
_MAX_HELPER_LINES = 15
_SECRET_NAME = re.compile("TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)(KEY|APIKEY|PAT|AUTH)($|_)", re.I)
_SHORTEST_SECRET = 8


def ingredients(scope: Scope, statements: list[ast.stmt], values: dict[str, Any]) -> set[str]:
    """The names and attributes that go into these statements, with aliases resolved."""
    words: set[str] = set()
    pending = list(statements)
    while pending:
        for node in ast.walk(pending.pop()):
            if isinstance(node, ast.Attribute):
                words.add(node.attr)
            elif isinstance(node, ast.Name) and node.id not in words:
                words.update([node.id], _words_for(values.get(node.id)))
                for binding in scope.owner(node.id).bindings.get(node.id, []):
                    length = (binding.end_lineno or 0) - binding.lineno
                    if isinstance(binding, ast.Import | ast.ImportFrom):
                        module = getattr(binding, "module", None) or binding.names[0].name
                        words.update([] if module in _PURE_MODULES else [_IMPORTS])
                    elif not isinstance(binding, Function) or length <= _MAX_HELPER_LINES:
                        pending.append(binding)
    return words


def _words_for(value: Any) -> set[str]:
    """What a name stands for, however it was imported or assigned."""
    if any(known is one for known in _ENVIRONMENT_OBJECTS for one in (value, _owner(value))):
        return {"environ"}
    if value is sys.argv:
        return {"argv"}
    if isinstance(value, types.FunctionType):
        is_short = len({line for *_, line in value.__code__.co_lines()}) <= _MAX_HELPER_LINES
        return {value.__name__, *(_ENVIRONMENT & set(value.__code__.co_names) if is_short else ())}
    return (
        {value.__name__}
        if isinstance(value, types.ModuleType | types.BuiltinFunctionType)
        else set()
    )


def _owner(value: Any) -> Any:
    return value.__self__ if isinstance(value, types.MethodType) else None


def depends_on_machine(words: set[str], value: Any) -> bool:
    """As `"cuda" if torch.cuda.is_available() else "cpu"` and `os.environ["TOKEN"]` do."""
    if words & _COMMAND_LINE:
        return False
    is_path = isinstance(value, str | os.PathLike) and os.path.isabs(value)
    return bool(words & (_ENVIRONMENT | _MACHINE) or (is_path and words & _FOLDERS))


def mentions_machine(text: str) -> bool:
    return not (_ENVIRONMENT | _MACHINE).isdisjoint(re.findall(r"\w+", text))


def is_pure(words: set[str]) -> bool:
    """Whether the ingredients are the file's own constants and arithmetic."""
    return words.isdisjoint({_IMPORTS, "open", "input", "hash", "id", "set"})


def reproduces(name: str, value: Any, statements: list[ast.stmt], values: dict[str, Any]) -> bool:
    """Whether the statements, run again on a copy of the script's variables, give this value."""
    if not all(_only_assigns(statement, name) for statement in statements):
        return False
    scratch = {key: item for key, item in values.items() if key != name}
    ordered = sorted(set(statements), key=lambda node: (node.lineno, node.col_offset))
    try:
        exec(compile(ast.Module(ordered, []), "<definition>", "exec"), scratch)
    except (Exception, SystemExit):
        return False
    return name in scratch and object_digest(scratch[name]) == object_digest(value)


def _only_assigns(statement: ast.stmt, name: str) -> bool:
    """Whether running it again can change no object of the script's but through a called value."""
    for node in ast.walk(statement):
        if isinstance(node, ast.With | ast.Delete | ast.Global):
            return False
        stores = isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store)
        if stores and root_name(node) != name:
            return False
        if isinstance(node, ast.Expr | ast.AugAssign):
            target = node.value if isinstance(node, ast.Expr) else node.target
            if root_name(target) not in (name, "print", ""):
                return False
    return True


def secret_in(code: str) -> str | None:
    """The environment variable whose secret is in this code, if there is one."""
    for name in filter(_SECRET_NAME.search, os.environ):
        secret = os.environ[name]
        if (
            len(secret) >= _SHORTEST_SECRET
            and repr(secret)[1:-1] in code
            and not os.path.exists(secret)
        ):
            return name
    return None


def class_constants(
    node: ast.ClassDef, kind: type, scope: Scope, values: dict[str, Any]
) -> Iterator[tuple[str, str]]:
    """The class's plain attributes that its body may not make again, with their code."""
    if type(kind).__name__ not in ("type", "ABCMeta"):
        return
    times_bound = Counter(name for statement in node.body for name in bound_names(statement))
    for name, value in vars(kind).items():
        statements = [statement for statement in node.body if name in bound_names(statement)]
        code = None if name.startswith("__") or not name.isidentifier() else plain_literal(value)
        if code is None or len(code) > LONG_LITERAL or (name.startswith("_") and not statements):
            continue
        if times_bound[name] == 1 and _spelled(statements[0]) == code:
            continue
        if not secret_in(code) and not depends_on_machine(
            ingredients(scope, statements, values), value
        ):
            yield name, code


def _spelled(statement: ast.stmt) -> str | None:
    try:
        return plain_literal(ast.literal_eval(getattr(statement, "value", "")))
    except (ValueError, TypeError, SyntaxError):
        return None
