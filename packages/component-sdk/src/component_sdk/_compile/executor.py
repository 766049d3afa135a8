"""Trims the embedded executor to the part that one component needs.

A cluster stores each task's command whole, so the executor's size limits a pipeline's. Statements
under a `# feature: NAME` comment go if the component lacks every feature named there; then the
definitions, methods and imports that nothing refers to, and all annotations and docstrings.
"""

import ast
import builtins
import functools
import importlib.util
import re
import string
import sys
from collections import Counter
from dataclasses import replace
from typing import Any

from component_sdk._compile.checks import is_own_module
from component_sdk._ir.command import (
    imported_modules,
    launcher_arguments,
    pack_executor,
    read_program,
    runtime_sources,
)
from component_sdk._ir.spec import IR, Origin
from component_sdk._runtime import names
from component_sdk._runtime.program import Program

_MARKER = re.compile(r"\s*# feature: (.*)")
_WORD = re.compile(r"\w+")
_DSL_NAMES = frozenset(names.__all__)
# Words of a component's source that call for a feature.
_FEATURE_WORDS = {"async": "async", "set_path": "custom-path", "custom_path": "custom-path"}


def with_trimmed_executors(ir: IR) -> IR:
    executors = dict(ir.spec.get("deploymentSpec", {}).get("executors", {}))
    whole, commands = launcher_arguments()[1], dict[tuple[str, ...], list[str]]()
    for label, origin in ir.origins.items():
        container = executors[label]["container"]
        command = tuple(container["command"])
        if command not in commands:
            program = read_program(command)
            assert program is not None
            needs = _needs(program, origin)
            commands[command] = [_trimmed(needs) if word == whole else word for word in command]
        executors[label] = {"container": {**container, "command": commands[command]}}
    return (
        replace(ir, spec={**ir.spec, "deploymentSpec": {"executors": executors}})
        if commands
        else ir
    )


def _needs(program: Program, origin: Origin) -> frozenset[str] | None:
    """Features, and the names of `dsl` that the code uses; None if it may use anything."""
    tops = {module.partition(".")[0] for module in imported_modules(program)}
    tops -= {"component_sdk", *sys.stdlib_module_names}
    # The user's own modules may import `dsl`, and one that only the image has may be theirs.
    unknown = not program.packages and not all(map(_is_installed, tops))
    if (
        program.source is None
        or program.asset
        or unknown
        or any(is_own_module(top, origin) for top in tops)
    ):
        return None
    words = set(_WORD.findall(program.source))
    uses_dsl = words & {"dsl", "component_sdk", *_DSL_NAMES}
    if uses_dsl and words & {"getattr", "vars", "eval", "globals"}:
        return None
    needs = {*origin.features, *(words & _DSL_NAMES)}
    needs.update(feature for word, feature in _FEATURE_WORDS.items() if word in words)
    needs.update(["dsl"] if uses_dsl else [], ["sdk"] if "component_sdk" in words else [])
    if tops or "dataclasses" in words:
        needs.update(["objects"] if "containers" in needs else [], ["async", "custom-path"])
    return frozenset(needs)


def _is_installed(module: str) -> bool:
    return module in sys.modules or importlib.util.find_spec(module) is not None


@functools.cache
def _trimmed(needs: frozenset[str] | None) -> str:
    trees = {name: _selected(text, needs) for name, text in runtime_sources().items()}
    roots = {"main", *(_DSL_NAMES if needs is None else needs & _DSL_NAMES)}
    while _drop_unused(list(trees.values()), roots):
        pass
    _shorten_names(list(trees.values()))
    sources = {name: ast.unparse(tree) for name, tree in trees.items()}
    return pack_executor({name: _compact(text) for name, text in sources.items()})


def _selected(text: str, needs: frozenset[str] | None) -> ast.Module:
    lines = text.split("\n")

    def is_wanted(node: ast.stmt) -> bool:
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        marker = _MARKER.fullmatch(lines[first - 2])
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if marker and needs is not None:
            return not needs.isdisjoint(marker[1].split(", "))
        return not is_docstring

    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            node.body = list(filter(is_wanted, body)) or [ast.Pass()]  # type: ignore[attr-defined]
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.AnnAssign):  # a dataclass's fields need one, of any kind
            node.annotation = ast.Name("int")
        elif isinstance(node, ast.Assign) and _name_of(node) == "__all__" and needs is not None:
            node.value = ast.List([ast.Constant(name) for name in sorted(needs & _DSL_NAMES)])
    return tree


def _drop_unused(trees: list[ast.Module], roots: set[str]) -> bool:
    """One round of removal; whether anything went."""
    used_in = {tree: _references(tree) for tree in trees}
    used = roots.union(*used_in.values())
    dropped = False
    for tree in trees:
        # What `names` imports is the user's to call.
        wanted_here = used_in[tree] | (roots if "__all__" in _defined(tree) else set())
        for owner in (tree, *(n for n in tree.body if getattr(n, "name", "") == "_Call")):
            body: Any = owner.body  # type: ignore[attr-defined]
            for node in list(body):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    kept = [a for a in node.names if a.name.partition(".")[0] in wanted_here]
                    dropped |= len(kept) < len(node.names)
                    node.names, is_needed = kept, bool(kept)
                else:
                    name = _name_of(node)
                    is_needed = not name or name in used or name == "__init__"
                if not is_needed:
                    body.remove(node)
                    dropped = True
    return dropped


def _references(tree: ast.Module) -> set[str]:
    """The names and attributes that the statements read, apart from a definition's own name."""
    found: set[str] = set()
    for statement in tree.body:
        nodes = [n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", None), ast.Load)]
        words = {getattr(node, "id", None) or getattr(node, "attr", "") for node in nodes}
        found |= words - {_name_of(statement)}
    return found


def _defined(tree: ast.Module) -> set[str]:
    return set(map(_name_of, tree.body))


def _name_of(node: ast.stmt) -> str:
    target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", node)
    return str(getattr(target, "id", None) or getattr(node, "name", ""))


def _shorten_names(trees: list[ast.Module]) -> None:
    """Rename the variables and functions that only the executor's own code can name."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    fixed = {"main", *_DSL_NAMES, *dir(builtins)}
    for node in nodes:
        if isinstance(node, ast.ClassDef):  # with its fields, methods and their arguments
            is_private = node.name.startswith("_")
            fixed.update([node.name], map(_name_of, node.body))
            fixed.update(a.arg for a in ast.walk(node) if isinstance(a, ast.arg) and not is_private)
        elif isinstance(node, ast.keyword) and node.arg:
            fixed.add(node.arg)
        elif isinstance(node, ast.FunctionDef) and node.name in _DSL_NAMES:
            fixed.update(argument.arg for argument in node.args.args)
        elif isinstance(node, ast.Import) or (
            isinstance(node, ast.ImportFrom) and not (node.level and node.module)
        ):
            fixed.update(alias.name.partition(".")[0] for alias in node.names)
    fields = {
        ast.Name: "id",
        ast.arg: "arg",
        ast.FunctionDef: "name",
        ast.alias: "name",
        ast.ExceptHandler: "name",
    }
    places = [(node, fields[type(node)]) for node in nodes if type(node) in fields]
    counts = Counter(getattr(node, field) for node, field in places)
    short = (a + b for a in ("", *"_ABCDE") for b in string.ascii_letters if a + b not in fixed)
    renamed = {
        name: next(short)
        for name, _ in counts.most_common()
        if name and name.isidentifier() and name not in fixed - {"self"} and "__" not in name
    }
    for node, field in places:
        setattr(node, field, renamed.get(getattr(node, field), getattr(node, field)))


def _compact(text: str) -> str:
    """One space a level, and no empty lines."""
    return re.sub(
        "(?m)^(?:    )+", lambda found: " " * (len(found[0]) // 4), re.sub("\n+", "\n", text)
    )
