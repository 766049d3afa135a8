"""Constants: writing a value as code, and choosing between the value and its definition."""

import ast
import dataclasses
import datetime
import enum
import math
import pathlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from component_sdk._bundle.source import Scope
from component_sdk._bundle.syntax import bound_names

# A constant made with one of these is read where the task runs, so no secret enters the YAML.
_ENVIRONMENT = frozenset({"environ", "getenv"})
_COMMAND_LINE = frozenset({"argv", "parse_args", "parse_known_args"})
# A constant made with one of these could not be made again, or not alike, by each task.
_AUTHOR_ONLY = _COMMAND_LINE | frozenset(
    {"open", "read_text", "read_bytes", "listdir", "glob", "input"}
    | {"check_output", "uuid1", "uuid4", "now", "utcnow", "today", "time"}
    | {"strftime", "random", "token_hex", "mkdtemp"}
)
_OUTSIDE = "__file__"
_LONG_LITERAL = 16_000


class NoLiteral(Exception):
    """The value cannot be written as code."""


def _refuse(kind: type) -> str:
    raise NoLiteral


def literal(value: Any, name_of: Callable[[type], str] = _refuse) -> str:
    """Code that makes an equal value. `name_of` names the classes that it needs."""

    def each(values: Any) -> list[str]:
        return [literal(item, name_of) for item in values]

    def keywords(fields: dict[str, Any]) -> str:
        return f"{name_of(kind)}(**{literal(fields, name_of)})"

    kind = type(value)
    if kind is float and not math.isfinite(value):
        return f"float('{value}')"
    if value is None or kind in (bool, int, float, complex, str, bytes, range):
        return repr(value)
    if kind is list:
        return f"[{', '.join(each(value))}]"
    if kind is tuple:
        return f"({', '.join(each(value))}{',' * (len(value) == 1)})"
    if kind in (set, frozenset):
        return f"{kind.__name__}([{', '.join(sorted(each(value)))}])"
    if kind is dict:
        return "{" + ", ".join(": ".join(each(pair)) for pair in value.items()) + "}"
    if _is_moment(value):
        return f"__import__('datetime').{kind.__name__}.fromisoformat({value.isoformat()!r})"
    if (kind.__module__, kind.__name__) == ("uuid", "UUID"):
        return f"__import__('uuid').UUID({str(value)!r})"
    if isinstance(value, pathlib.PurePath):
        return f"{name_of(pathlib.Path)}({value.as_posix()!r})"
    if isinstance(value, enum.Enum):
        return f"{name_of(kind)}({literal(value.value, name_of)})"
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return keywords(value._asdict())
    if dataclasses.is_dataclass(kind):
        return keywords(
            {f.name: getattr(value, f.name) for f in dataclasses.fields(kind) if f.init}
        )
    if kind.__name__ in ("Namespace", "SimpleNamespace"):
        return keywords(vars(value))
    raise NoLiteral


def _is_moment(value: Any) -> bool:
    """A date or a time that its ISO text brings back whole, which a named zone prevents."""
    kinds = (datetime.date, datetime.datetime)
    zone = getattr(value, "tzinfo", None) if type(value) in kinds else False
    return zone is None or isinstance(zone, datetime.timezone)


def plain_literal(value: Any, name_of: Callable[[type], str] = _refuse) -> str | None:
    """Code for a value, if there is any; by default, for one made of Python's own types alone."""
    try:
        return literal(value, name_of)
    except (NoLiteral, RecursionError, ValueError):
        return None


def state_of(value: Any) -> str | None:
    """Text that changes with a value that each task makes again, for the cache's key."""
    is_model = hasattr(type(value), "model_dump")
    return plain_literal(vars(value) if is_model else value, lambda kind: kind.__name__)


def changed_attributes(node: ast.ClassDef, kind: type) -> Iterator[tuple[str, str]]:
    """The class's constants that no longer have the value that its body spells, with their code."""
    bound = Counter(name for statement in node.body for name in bound_names(statement))
    for statement in node.body:
        if not isinstance(statement, ast.Assign | ast.AnnAssign) or statement.value is None:
            continue
        try:
            written = plain_literal(ast.literal_eval(statement.value))
        except (ValueError, TypeError):
            continue
        for name in sorted(bound_names(statement) & vars(kind).keys()):
            code = plain_literal(vars(kind)[name])
            if bound[name] == 1 and code not in (None, written):
                yield name, str(code)


def _ingredients(scope: Scope, name: str) -> set[str]:
    """Every name and attribute that goes into making the name; an import counts as `_OUTSIDE`."""
    words, pending = {name}, [name]
    statements = list(scope.changes(name, any_method=False))
    while pending:
        word = pending.pop()
        statements += scope.owner(word).bindings.get(word, [])
        for node in (node for statement in statements for node in ast.walk(statement)):
            if isinstance(node, ast.Name) and node.id not in words:
                words.add(node.id)
                pending.append(node.id)
            elif isinstance(node, ast.Attribute):
                words.add(node.attr)
            elif isinstance(node, ast.alias):
                words.add(_OUTSIDE)
        statements = []
    return words


def prefers_value(scope: Scope, name: str, code: str | None) -> bool:
    """Whether a name should go as its present value. `code` is its plain literal, if any.

    Its definition goes instead when the answer depends on the machine, as that of
    `DEVICE = "cuda" if torch.cuda.is_available() else "cpu"` does.
    """
    bindings = scope.bindings.get(name)
    if not bindings:
        return True
    words = _ingredients(scope, name)
    statements = bindings + scope.changes(name, any_method=False)
    in_script = not scope.script_only.isdisjoint(statements)
    if words & _ENVIRONMENT:
        return bool(words & _COMMAND_LINE)  # an option whose default is read from there
    if words & _AUTHOR_ONLY or in_script or scope.parent or name in scope.changers:
        return True
    return code is not None and _OUTSIDE not in words and len(code) < _LONG_LITERAL
