"""Questions about the live objects that a function's names refer to."""

import ast
import inspect
import io
import sys
import types
import typing
from typing import Any

from component_sdk._bundle import syntax
from component_sdk._bundle.source import Scope
from component_sdk._ir.imports import absolute_module
from component_sdk._runtime.loading import GIVEN_NAMES

_OPEN_TYPES = (io.IOBase, types.GeneratorType, types.CoroutineType)
_OPEN_MODULES = ("socket", "subprocess", "sqlite3")


def is_open(value: Any) -> bool:
    """Whether it is a handle on something in this process, which no other can take over."""
    if any(value is stream for stream in (sys.stdout, sys.stderr, sys.stdin)):
        return False
    return isinstance(value, _OPEN_TYPES) or type(value).__module__ in _OPEN_MODULES


def is_code(value: Any) -> bool:
    """Whether it is a function, class, module or annotation: a thing that source makes."""
    kinds = (type, types.FunctionType, types.BuiltinFunctionType, types.ModuleType)
    is_annotation = isinstance(value, types.GenericAlias | types.UnionType)
    return is_annotation or isinstance(value, kinds) or type(value).__module__.startswith("typing")


def descendants(kind: type) -> list[type]:
    """The class's subclasses in its own module, at any depth."""
    children: list[type] = type.__subclasses__(kind)
    own = [child for child in children if child.__module__ == kind.__module__]
    return own + [descendant for child in own for descendant in descendants(child)]


def is_authored(value: Any) -> bool:
    return type(value).__module__.startswith(
        ("component_sdk._authoring", "component_sdk._components")
    )


def is_component(value: Any) -> bool:
    return "python_func" in getattr(value, "__dict__", ()) and not isinstance(value, type)


def function_in(value: Any) -> Any:
    """The plain function inside a component or a wrapper; any other value as it is."""
    if is_component(value):
        value = value.python_func
    is_wrapper = callable(value) and "__wrapped__" in getattr(value, "__dict__", ())
    return inspect.unwrap(value) if is_wrapper else value


def import_of(value: Any, name: str, scope: Scope, namespace: dict[str, Any]) -> str | None:
    """An import for a name that has none of its own: from a `*`, another cell or an argument."""
    package = namespace.get("__package__") or ""
    if scope.parent is None:
        for node in (n for b in scope.bindings.get("*", []) for n in syntax.walk_scope(b)):
            module = absolute_module(node, package) if isinstance(node, ast.ImportFrom) else ""
            if getattr(sys.modules.get(module), name, NotImplemented) is value:
                return f"from {module} import {name}"
    if isinstance(value, types.ModuleType):
        return f"import {value.__name__} as {name}"
    if GIVEN_NAMES.get(name) is value:
        return f"from {'typing' if hasattr(typing, name) else 'component_sdk.dsl'} import {name}"
    home, own_name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    if isinstance(home, str) and isinstance(own_name, str) and home != namespace["__name__"]:
        # The shortest public path, for `pathlib._local.Path` exists only in some versions.
        for module in (home.partition(".")[0], home):
            if getattr(sys.modules.get(module), own_name, None) is value:
                return f"from {module} import {own_name} as {name}"
    return None
