"""Follow a function's names to everything in its file that it needs."""

import __future__

import ast
import builtins
import contextlib
import hashlib
import math
import os
import sys
import types
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

from component_sdk._bundle import constants, imported, objects, source, syntax
from component_sdk._bundle.capture import Capture, closure
from component_sdk._bundle.literals import NoLiteral, Writer, plain_literal
from component_sdk._bundle.site import UNSET, Site
from component_sdk._errors import DefinitionError
from component_sdk._ir.imports import absolute_module
from component_sdk._ir.object_digest import is_library, object_digest
from component_sdk._ir.spec import Expected
from component_sdk._runtime.loading import GIVEN_NAMES

_MODULE_NAMES = frozenset({"__name__", "__file__", "__doc__", "__package__", "__annotations__"})
# Definitions run in the order of their scopes' depths, with these before and after.
_IMPORTS, _CONSTANTS, _LAST = -2, -1, sys.maxsize


class Piece(NamedTuple):
    text: str
    line: int
    file: str  # empty for the component's own


class Bundle(NamedTuple):
    pieces: list[Piece]
    postponed: bool
    salt: str  # a digest of the constants that go as their definitions
    expected_values: tuple[Expected, ...]
    secrets: tuple[tuple[str, str], ...]


class _Literal(NamedTuple):
    code: str
    classes: list[type]  # of the user's file, which the code names


class _SharedObject(Exception):
    """These names share a mutable object, which their values would make two of."""


def gather(main: Capture, extras: Sequence[Capture] = ()) -> Bundle:
    """The code that defines the function `main`, and `extras`, where nothing else is defined."""
    by_definition: set[str] = set()
    while True:
        try:
            return _Gatherer(main, by_definition).bundle([*extras, main])
        except _SharedObject as shared:
            by_definition.update(shared.args)


class _Gatherer:
    def __init__(self, main: Capture, by_definition: set[str]) -> None:
        self.main, self.by_definition = main, by_definition
        flags = main.function.__code__.co_flags
        self.postponed = bool(flags & __future__.annotations.compiler_flag)
        self.pieces: dict[tuple[int | str, ...], Piece] = {}  # by the order that they run in
        self.carried: dict[str, Any] = {}
        self.statements: set[ast.stmt] = set()
        self.undefined: dict[str, str] = {}
        self.assigned: set[str] = set()
        self.values: dict[str, tuple[str, Site, int]] = {}
        self.salt: dict[str, str] = {}
        self.expected: dict[str, Any] = {}  # what the task's process must find, by dotted name
        self.machine_dependent: set[str] = set()
        self.secrets: dict[str, str] = {}
        self.owners: dict[int, tuple[str, Any]] = {}  # of each mutable object that went by value
        self.own_imports: dict[str, Any] = {}

    def bundle(self, roots: list[Capture]) -> Bundle:
        self.carried.update({root.function.__name__: root.function for root in roots})
        for root in roots:
            self._add_root(root)
        for name, where in self.undefined.items():
            if name not in self.assigned and name not in self.carried:
                self._fail(name, f"it is not defined (used at {where})")
        # A statement that went for another of its names must not have the last word.
        rebound = {name for node in self.statements for name in syntax.bound_names(node)}
        for name in rebound & self.values.keys():
            self._add(*self.values[name], _LAST)
        pieces = [piece for _, piece in sorted(self.pieces.items())]
        salt = hashlib.sha256(repr(self.salt).encode()).hexdigest() if self.salt else ""
        for name, value in self.own_imports.items():
            self.expected.update(imported.data_read(self.statements, name, value))
        expected = tuple(
            Expected(
                name, self.salt.get(name) or object_digest(value), name in self.machine_dependent
            )
            for name, value in self.expected.items()
        )
        return Bundle(pieces, self.postponed, salt, expected, tuple(self.secrets.items()))

    def _fail(self, name: str, reason: str) -> NoReturn:
        raise DefinitionError(
            f"{self.main.place}: {name!r} cannot go with the component "
            f"{self.main.function.__name__!r}: {reason}"
        )

    def _add_root(self, root: Capture) -> None:
        node, site = self._locate(root.function, root.text, root.variables())
        applying = [n for n in root.caller_lines if syntax.first_line(node) <= n < node.lineno]
        # The decorators below @dsl.component made the function that it was given.
        ours = next((d for d in node.decorator_list for n in applying if _holds(d, n)), None)
        after_line = (ours.end_lineno or 0) if ours else 0
        if root.wrapped and all(d.lineno <= after_line for d in node.decorator_list):
            warnings.warn(
                f"{root.place}: the wrapper around {node.name!r} does not go with it; "
                "apply it as a decorator below @dsl.component",
                stacklevel=2,
            )
        after_line = after_line if root.wrapped else node.lineno
        self._add_statement(node, site, after_line=after_line, signature=root is self.main)

    def _locate(
        self, function: types.FunctionType, text: str, variables: dict[str, Any]
    ) -> tuple[syntax.Definition, Site]:
        code = function.__code__
        if code.co_name == "<lambda>":
            self._fail(code.co_name, "write it with def")
        if not text:
            self._fail(code.co_name, f"Python has no source for {code.co_filename}; use a file")
        file = source.parse(code.co_filename, text, function.__module__ == "__main__")
        node, scope = file.definitions.get(code.co_firstlineno, (None, None))
        if node is None or scope is None or node.name != code.co_name:
            self._fail(code.co_name, f"{code.co_filename} has changed since it was imported")
        return node, Site(
            file,
            scope,
            variables,
            function.__globals__,
            (self.main.path, self.main.function.__code__.co_firstlineno),
        )

    def _add_statement(
        self, node: ast.stmt, site: Site, *, after_line: int = 0, signature: bool = False
    ) -> None:
        if node in self.statements:
            return
        self.statements.add(node)
        text, line = site.file.text(node, after_line=after_line)
        self._add(text, site, line, site.scope.depth, node.col_offset)
        try:
            header = "from __future__ import annotations\n" if self.postponed else ""
            read, assigned = syntax.global_names(header + text)
        except SyntaxError as error:
            self._fail(getattr(node, "name", text), f"it cannot stand alone ({error.msg})")
        if isinstance(node, syntax.Definition):
            self.assigned |= assigned
        for name in sorted(read | syntax.annotation_names(node, signature=signature)):
            if not self._need(name, site) and name in read - assigned:
                self.undefined.setdefault(name, f"{site.file.path}:{node.lineno}")
            if not isinstance(node, syntax.Function) or name in syntax.default_names(node):
                for earlier in site.scope.superseded(name, node):
                    self._add_statement(earlier, site)

    def _add(self, text: str, site: Site, line: int, rank: int, column: int = 0) -> None:
        own = site.file.path == self.main.path
        file = "" if own else os.path.basename(site.file.path)
        position = (0, 0) if rank < 0 else (source.cell_number(site.file.path) or 0, line)
        self.pieces[rank, *position, column, text] = Piece(text, line, file)

    def _need(self, name: str, user: Site) -> bool:
        """Carry whatever defines the name; false if nothing does."""
        if name in _MODULE_NAMES:
            return True
        site = replace(user, scope=user.scope.owner(name))
        value = site.value(name)
        is_global = value is not UNSET and site.scope.parent is None
        if is_global and (cell := source.cell_binding(name, site.file)):
            site = replace(site, file=cell, scope=cell.module)
        bindings = site.bindings(name)
        if name in self.carried:
            self._check_same(name, value, site)
            return True
        if objects.is_authored(value) and hasattr(builtins, name):
            return True  # as in kfp: a body that calls `sum` does not mean the component `sum`
        if value is UNSET and not bindings:
            return name in GIVEN_NAMES or hasattr(builtins, name)
        self.carried[name] = value
        if bindings and all(isinstance(b, ast.Import | ast.ImportFrom) for b in bindings):
            self._add_imports(name, bindings, site)
        elif not self._add_definition(name, value, site):
            self._add_variable(name, value, bindings, site)
        return True

    def _check_same(self, name: str, value: Any, site: Site) -> None:
        known = self.carried[name]
        if (
            value is UNSET
            or known is UNSET
            or objects.function_in(value) is objects.function_in(known)
        ):
            if objects.is_component(value):
                self._add_python_func(name, site)
            return
        code = plain_literal(value)
        if code is None or code != plain_literal(known):
            self._fail(name, "the name means two different things to its functions; rename one")

    def _add_python_func(self, name: str, site: Site) -> None:
        self._add(f"{name}.python_func = {name}", site, 1, _LAST)

    def _add_imports(self, name: str, statements: list[ast.stmt], site: Site) -> None:
        package = site.namespace.get("__package__") or ""
        for node in statements:
            assert isinstance(node, ast.Import | ast.ImportFrom)
            for alias in (a for a in node.names if syntax.alias_name(a) == name):
                text = f"import {ast.unparse(alias)}"
                if isinstance(node, ast.ImportFrom):
                    text = f"from {absolute_module(node, package)} {text}"
                self._add(text, site, node.lineno, site.scope.depth)
                home = (
                    absolute_module(node, package)
                    if isinstance(node, ast.ImportFrom)
                    else alias.name
                )
                self._add_changes_to_import(name, home, site)

    def _add_changes_to_import(self, name: str, home: str, site: Site) -> None:
        """Repeat the script's `config.RATE = ...`; the task checks for any other change."""
        value = site.value(name)
        home = value.__name__ if isinstance(value, types.ModuleType) and "." not in home else home
        if value is UNSET or is_library(home):
            return
        for path in imported.assigned_attributes(site.file.module.node, name):
            present = imported.resolve(path, value)
            with contextlib.suppress(NoLiteral):
                classes: list[type] = []
                code = Writer(self._namer(site, classes)).write(present)
                for kind in classes:
                    self._need(kind.__name__, site)
                self._note_secret(path, code)
                self._add(f"{path} = {code}", site, 1, _LAST)
        if imported.is_fixed(home):
            self.own_imports[name] = value

    def _add_definition(self, name: str, value: Any, site: Site) -> bool:
        """Carry a function or class that a `def` or `class` in the user's module made."""
        found = self._find_definition(value, site)
        if found is None:
            return False
        node, home = found
        bindings = site.bindings(name)
        if bindings and not any(node in syntax.walk_scope(b) for b in bindings):
            return False  # an assignment made it, as in `double = multiplier(2)`
        if node.name != name:
            if node.name in self.carried:
                self._check_same(node.name, value, site)
            self.carried[node.name] = value
            self._add(f"{name} = {node.name}", site, node.lineno + 1, home.scope.depth, -1)
        is_component = objects.is_component(value)
        self._add_statement(node, home, after_line=node.lineno if is_component else 0)
        if is_component:
            self._add_python_func(name, site)
        elif bindings and bindings[-1].lineno > node.lineno:  # `f = cache(f)`
            for statement in (b for b in bindings if b.lineno > node.lineno):
                self._add_statement(statement, site)
        changes = site.changes(name, any_method=False)
        for statement in changes:
            self._add_statement(statement, site)
        if isinstance(node, ast.ClassDef) and isinstance(value, type):
            for attribute, code in constants.class_constants(node, value, home.scope, home.values):
                self._add(f"{name}.{attribute} = {code}", site, node.lineno, _LAST)
        elif isinstance(node, syntax.Function) and syntax.default_names(node) and not is_component:
            self._add_defaults(name, value, node, home)
        if isinstance(value, type) and "__init_subclass__" in vars(value):  # a registry
            for subclass in objects.descendants(value):
                self._need(subclass.__name__, site)
        return True

    def _find_definition(self, value: Any, site: Site) -> tuple[syntax.Definition, Site] | None:
        function = objects.function_in(value)
        if isinstance(function, types.FunctionType):
            code = function.__code__
            if function.__globals__ is not site.namespace or code.co_name == "<lambda>":
                return None
            same_file = code.co_filename == site.file.path
            if same_file and (found := site.file.definitions.get(code.co_firstlineno)):
                variables = {**site.variables, **closure(function)}
                return found[0], replace(site, scope=found[1], variables=variables)
            text = source.snapshot(code.co_filename, site.namespace)
            return self._locate(function, text, closure(function))
        if not isinstance(value, type) or value.__module__ != site.namespace.get("__name__"):
            return None
        classes = {
            node: scope
            for node, scope in site.file.definitions.values()
            if isinstance(node, ast.ClassDef) and node.name == value.__name__
            if scope is site.scope or (scope.parent is None and "." not in value.__qualname__)
        }
        if not classes:
            return None
        node, scope = classes.popitem()
        # One of several in an `if` or `try` goes with that whole statement instead.
        return (
            (node, replace(site, scope=scope)) if node in scope.statements or not classes else None
        )

    def _add_variable(self, name: str, value: Any, bindings: list[ast.stmt], site: Site) -> None:
        kind = type(value)
        if objects.is_open(value):
            self._fail(name, f"it is an open {kind.__name__}; open it inside the function")
        if objects.is_authored(value):
            self._fail(name, f"it is a {kind.__name__}, which belongs to a pipeline's definition")
        line = bindings[-1].lineno if bindings else getattr(site.scope.node, "lineno", 1)
        if not bindings and (text := objects.import_of(value, name, site.scope, site.namespace)):
            self._add(text, site, line, _IMPORTS)
            return
        if value is UNSET or (bindings and objects.is_code(value)):
            self._add_statements_of(name, value, bindings, site)
            if isinstance(value, types.FunctionType):
                self.salt[name], self.expected[name] = object_digest(value), value
            return
        statements = bindings + site.changes(name, any_method=False)
        words = constants.ingredients(site.scope, statements, site.values)
        can_replay = site.can_replay(bindings)
        literal = self._literal(name, value, site, words, can_replay=can_replay)
        local = can_replay and constants.depends_on_machine(words, value)
        if literal is not None:
            local = local or (can_replay and bool(constants.secret_in(literal.code)))
            if not (local and constants.reproduces(name, value, statements, site.values)):
                self._add_value(name, value, literal, site, line)
                return
        self._add_statements_of(name, value, bindings, site)
        self.salt[name] = object_digest(value)
        # A task's module has another name, and a literal was shown to come out the same.
        if "__name__" not in words and literal is None:
            self.expected[name] = value
            self.machine_dependent.update([name] if local else [])

    def _literal(
        self, name: str, value: Any, site: Site, words: set[str], *, can_replay: bool
    ) -> _Literal | None:
        """None if the value cannot be written, or if its definition is the better way."""
        if can_replay and name in self.by_definition:
            return None
        # Large data that was read or drawn could not be made again by each task.
        must_copy = not can_replay or (not constants.is_pure(words) and plain_literal(value))
        classes: list[type] = []
        writer = Writer(
            self._namer(site, classes), math.inf if must_copy else constants.LONG_LITERAL
        )
        try:
            code = writer.write(value)
        except NoLiteral:
            return None
        others = {self.owners[key][0] for key in writer.mutables.keys() & self.owners.keys()}
        if sharing := ({name, *others} - self.by_definition if others else set()):
            raise _SharedObject(*sharing)
        if others or (writer.has_shared_parts and can_replay and constants.is_pure(words)):
            return None
        self.owners.update({key: (name, item) for key, item in writer.mutables.items()})
        return _Literal(code, classes)

    def _namer(self, site: Site, classes: list[type]) -> Callable[[Any], str | None]:
        def name_of_own(found: Any) -> str | None:
            if getattr(found, "__module__", None) != site.namespace.get("__name__"):
                return None
            # A registry of functions is filled by their decorators, which run again in the task.
            if not isinstance(found, type):
                raise NoLiteral
            is_local = "<locals>" in found.__qualname__
            if not is_local and site.namespace.get(found.__name__) is not found:
                raise NoLiteral  # it was defined again, or lives inside another class
            classes.append(found)
            return found.__name__

        return name_of_own

    def _add_value(self, name: str, value: Any, literal: _Literal, site: Site, line: int) -> None:
        for kind in literal.classes:
            if site.values.get(kind.__name__) is kind:
                self._need(kind.__name__, site)
            elif kind.__name__ not in self.carried:
                self.carried[kind.__name__] = kind
                if not self._add_definition(kind.__name__, kind, site):
                    self._fail(
                        name, f"its class {kind.__name__} is defined inside another function"
                    )
            if found := self._find_definition(kind, site):
                line = max(line, found[0].end_lineno or 0)
        self._note_secret(name, literal.code)
        self.values[name] = (f"{name} = {literal.code}", site, line)
        self._add(*self.values[name], site.scope.depth if literal.classes else _CONSTANTS, _LAST)
        if type(value) in (list, dict, set) and name in site.scope.changers:
            # A decorator that runs again in the task would add its entry a second time.
            self._add(*self.values[name], _LAST)

    def _add_defaults(self, name: str, function: Any, node: syntax.Definition, site: Site) -> None:
        """In a notebook, the names in a default may have had other values when it was read."""
        if source.cell_number(site.file.path) is None or node.decorator_list:
            return
        for attribute in ("__defaults__", "__kwdefaults__"):
            code = plain_literal(getattr(function, attribute, None))
            if code not in (None, "None") and not constants.secret_in(str(code)):
                self._add(f"{name}.{attribute} = {code}", site, node.lineno, _LAST)

    def _note_secret(self, name: str, code: str) -> None:
        if variable := constants.secret_in(code):
            self.secrets[name] = variable

    def _add_statements_of(
        self, name: str, value: Any, bindings: list[ast.stmt], site: Site
    ) -> None:
        scope = site.scope
        if not site.can_replay(bindings):
            self._fail(
                name,
                f"it is a {type(value).__name__} that no assignment in the file makes again; "
                "pass it as an input, or make it inside the function",
            )
        changes = site.changes(name, any_method=not isinstance(value, types.ModuleType))
        for statement in bindings + changes:
            self._add_statement(statement, site)
        placeholder = isinstance(getattr(bindings[-1], "value", None), ast.Constant)
        if placeholder and value is not UNSET and name not in self.assigned:
            setters = scope.changers.get(name, set())
            if plain_literal(value) is None and setters.isdisjoint(self.carried):
                self._fail(name, f"it was set to a {type(value).__name__} after its definition")


def _holds(node: ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or 0)
