"""Let a comprehension have a traced filter, or go through a sequence of traced length."""

import ast

from autograph_passes._analysis.blocks import suspends
from autograph_passes._analysis.scopes import names_in
from autograph_passes._source.nodes import LITERALS, Comprehension, is_variable
from autograph_passes.passes._function import Function, ScopeTransformer

# These take a generator whose items are traced in number, as they take such a list.
_CONSUMERS = ("sum", "list", "tuple", "min", "max", "any", "all")


def rewrite(function: Function) -> None:
    """Run this pass."""
    _Comprehensions(function).run()


class _Comprehensions(ScopeTransformer):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self._consumed: set[ast.expr] = set()
        self._searched: set[ast.expr] = set()

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_search = is_variable(node.func, "next") and not node.keywords and 0 < len(node.args) < 3
        if is_search and isinstance(node.args[0], ast.GeneratorExp):
            return self._search(node, node.args[0])
        if is_variable(node.func, *_CONSUMERS):
            self._consumed.update(node.args[:1])
        return self.generic_visit(node)

    def _search(self, node: ast.Call, generator: ast.GeneratorExp) -> ast.expr:
        """`next(... for ...)`."""
        is_temporary = isinstance(generator.generators[0].iter, ast.Call)
        self._consumed.add(generator)
        self._searched.add(generator)
        self.generic_visit(node)
        mapped, *default = node.args
        if not isinstance(mapped, ast.Call):
            return node
        return self.function.call("first", node, node.func, *mapped.args, is_temporary, *default)

    def visit_ListComp(self, node: Comprehension) -> ast.expr:
        function, names = self.function, names_in(node)
        self.generic_visit(node)
        if suspends(node) or suspends(node.generators[-1]):
            return node
        is_sequence = isinstance(node, ast.ListComp) or node in self._consumed
        # A lambda would give these another frame.
        needs_its_frame = names.maybe_writes or names.reads_frame or "super" in names.reads
        is_staged = is_sequence and not needs_its_frame
        for generator in node.generators[is_staged:]:
            if not isinstance(generator.iter, LITERALS):
                generator.iter = function.through("fixed_length", generator.iter)
        if not is_staged or isinstance(node, ast.DictComp):
            return node
        first, last = node.generators[0], node.generators[-1]
        if last.ifs:
            number = function.namer.number()
            test = last.ifs[0] if len(last.ifs) == 1 else ast.BoolOp(ast.And(), last.ifs)
            function.tests.add(ast.copy_location(test, last.ifs[0]))
            last.ifs = [self._through("keeps", number, test)]
            node.elt = self._through("kept", number, node.elt)
        if isinstance(first.iter, LITERALS) and node not in self._searched:
            return node
        name = function.namer.new("items")
        items, first.iter = first.iter, function.expression("X", first.iter, X=name)
        comprehension = function.expression(f"lambda {name}: X", node, X=node)
        return function.call("mapped", node, comprehension, items)

    def _through(self, operator: str, number: int, value: ast.expr) -> ast.expr:
        """The operator around `value`. A fast path needs none, while nothing is being staged."""
        function = self.function
        if not (isinstance(value, ast.IfExp) and value in function.fast_paths):
            return function.call(operator, value, number, value)
        function.tests.update([value.orelse] if value in function.tests else [])
        value.test = function.expression("X and not ag.open_regions", value, X=value.test)
        value.orelse = function.call(operator, value, number, value.orelse)
        return value

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp
