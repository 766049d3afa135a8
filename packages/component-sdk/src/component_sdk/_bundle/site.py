"""A place in the user's code: what its names hold, and which statements made them."""

import ast
from dataclasses import dataclass
from typing import Any

from component_sdk._bundle import syntax
from component_sdk._bundle.source import Scope, SourceFile

UNSET = object()


@dataclass(frozen=True)
class Site:
    """A place in the user's code, with the values that names have there."""

    file: SourceFile
    scope: Scope
    variables: dict[str, Any]
    namespace: dict[str, Any]
    component_at: tuple[str, int]  # the file and line of the component that is being bundled

    def value(self, name: str) -> Any:
        return (self.variables if self.scope.parent else self.namespace).get(name, UNSET)

    @property
    def values(self) -> dict[str, Any]:
        return self.namespace | self.variables if self.scope.parent else self.namespace

    def bindings(self, name: str) -> list[ast.stmt]:
        found = self._beside_component(self.scope.bindings.get(name, []))
        return [statement for statement in found if name in syntax.bound_names(statement)]

    def changes(self, name: str, *, any_method: bool) -> list[ast.stmt]:
        found = self._beside_component(self.scope.changes(name, any_method=any_method))
        return [node for node in found if self.scope.is_change(node, name, any_method)]

    def can_replay(self, bindings: list[ast.stmt]) -> bool:
        """Whether these statements, run by themselves, would bind their name as they did here."""
        repeated = self.scope.parent and any(isinstance(b, ast.For | ast.While) for b in bindings)
        return (
            bool(bindings) and not repeated and not any(isinstance(b, ast.With) for b in bindings)
        )

    def _beside_component(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        """A `try`, `with` or `if` around the component itself stands for the block that ran."""
        path, line = self.component_at
        found = []
        for node in statements:
            block = syntax.block_with_line(node, line) if self.file.path == path else None
            found += [node] if block is None else self._beside_component(block)
        return found
