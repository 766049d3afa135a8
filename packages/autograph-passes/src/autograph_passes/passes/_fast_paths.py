"""Give arithmetic and logic on variables a copy that runs as it is, while they hold plain numbers.

A call of an operator costs several times what the arithmetic does. Only expressions made of
variables and numbers are copied, so the code at most doubles.
"""

import ast
from collections.abc import Iterator

from autograph_passes._analysis.scopes import parameters
from autograph_passes._source.nodes import copy_tree
from autograph_passes.passes._function import Function, ScopeTransformer
from autograph_passes.passes._values import ARITHMETIC

_OPERATIONS = ast.BinOp | ast.BoolOp | ast.UnaryOp | ast.Compare | ast.IfExp
_OPERATORS = ast.operator | ast.boolop | ast.unaryop | ast.cmpop | ast.expr_context
# Each costs a test of its type.
_MOST_VARIABLES = 6


def rewrite(function: Function) -> None:
    """Run this pass."""
    _FastPaths(function).run()


class _FastPaths(ScopeTransformer):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        own = {each.arg for each in parameters(function.node)}
        assigned = function.names.writes - function.live.at_entry
        foreign = function.names.globals | function.names.nonlocals
        # The variables that have a value wherever they are read.
        self._bound = (own | assigned | set(function.flags)) - function.names.deleted - foreign

    def visit_Lambda(self, node: ast.Lambda | ast.GeneratorExp) -> ast.AST:
        # It runs at another time.
        bound, self._bound = self._bound, set()
        self.generic_visit(node)
        self._bound = bound
        return node

    visit_GeneratorExp = visit_Lambda

    def visit_BinOp(self, node: ast.expr) -> ast.AST:
        is_lone_test = isinstance(node, ast.Compare) and len(node.ops) == 1
        is_lone_test = is_lone_test and not any(map(_is_operation, ast.iter_child_nodes(node)))
        variables = None if is_lone_test else self._variables(node)
        if not variables:
            return self.generic_visit(node)
        return self.function.fast_path(variables, copy_tree(node), node)

    visit_BoolOp = visit_UnaryOp = visit_Compare = visit_IfExp = visit_BinOp

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST | list[ast.stmt]:
        function, name = self.function, ARITHMETIC.get(type(node.op))
        if not (name and isinstance(node.target, ast.Name)):
            return self.generic_visit(node)
        old = function.expression("X", node, X=node.target.id)
        plain = ast.copy_location(ast.BinOp(copy_tree(old), node.op, copy_tree(node.value)), node)
        if not (variables := self._variables(plain)):
            return self.generic_visit(node)
        value = function.fast_path(
            variables, plain, function.call(f"i{name}", node, old, node.value)
        )
        return function.statements("X = VALUE", node, X=node.target, VALUE=value)

    def _variables(self, node: ast.expr) -> list[str] | None:
        """The variables of a simple expression, if all of them may be read before it runs."""
        names: dict[str, None] = {}
        for part in ast.walk(node):
            is_number = isinstance(part, ast.Constant) and type(part.value) in (bool, int, float)
            if isinstance(part, ast.Name):
                names[part.id] = None
            elif not (is_number or isinstance(part, _OPERATIONS | _OPERATORS)):
                return None
        readable = self._bound | set(_always_read(node))
        return list(names) if readable >= names.keys() and len(names) <= _MOST_VARIABLES else None


def _is_operation(node: ast.AST) -> bool:
    return isinstance(node, _OPERATIONS)


def _always_read(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    parts = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.BoolOp | ast.IfExp):
        parts = [node.test] if isinstance(node, ast.IfExp) else [node.values[0]]
    elif isinstance(node, ast.Compare):
        parts = [node.left, node.comparators[0]]
    for part in parts:
        yield from _always_read(part)
