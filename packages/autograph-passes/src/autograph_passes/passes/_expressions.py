"""Rewrite `and`, `or`, `not`, `in` and conditional expressions, which arrays cannot overload.

The operands stay in the function's own frame, behind Python's own `and`, so that they are
evaluated lazily and a walrus, `super()` or deep recursion in them works as before.
"""

import ast

from autograph_passes._analysis.blocks import is_check, suspends
from autograph_passes._analysis.scopes import names_in
from autograph_passes.passes._function import Function, ScopeTransformer


def rewrite(function: Function) -> None:
    """Run this pass."""
    _Expressions(function).run()


class _Expressions(ScopeTransformer):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        # Python asks each operand of these for its truth only once.
        self._tests = function.tests
        # The parts of a test that decides whether to `raise`.
        self._checks: set[ast.AST] = set()
        self._walrus_allowed = True

    def visit_If(self, node: ast.If | ast.While | ast.Assert) -> ast.AST:
        self._tests.add(node.test)
        if isinstance(node, ast.If) and is_check(node):
            self._checks.update(ast.walk(node.test))
        return self.generic_visit(node)

    visit_Assert = visit_If

    def visit_While(self, node: ast.While) -> ast.AST:
        node.test = self._with_opaque_sizes(node.test)
        return self.visit_If(node)

    def _with_opaque_sizes(self, test: ast.expr) -> ast.expr:
        if isinstance(test, ast.BoolOp):
            test.values = [*map(self._with_opaque_sizes, test.values)]
        elif isinstance(test, ast.Compare) and not isinstance(test.ops[0], ast.In | ast.NotIn):
            test.left, *test.comparators = map(
                self._with_opaque_sizes, [test.left, *test.comparators]
            )
        elif isinstance(test, ast.Call | ast.Subscript):
            return self.function.through("opaque", test)
        return test

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        self.generic_visit(node)
        patterns = (part for case in node.cases for part in ast.walk(case.pattern))
        by_type = any(isinstance(part, ast.MatchClass) or _is_bool(part) for part in patterns)
        node.subject = self.function.call("matched", node.subject, node.subject, by_type=by_type)
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        if node.guard:
            self._tests.add(node.guard)
            node.guard = self.visit(node.guard)
        node.body = self.visit_each(node.body)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self._tests.update(node.ifs)
        node.ifs = self.visit_each(node.ifs)
        before, self._walrus_allowed = self._walrus_allowed, False
        node.iter = self.visit(node.iter)
        self._walrus_allowed = before
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        if node in self._tests:
            self._tests.add(node.operand)
        return self.function.call("not_", node, self.visit(node.operand))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        if suspends(node):
            return self.generic_visit(node)
        function, as_test = self.function, node in self._tests
        if as_test:
            self._tests.update(node.values)
        operator = "and_" if isinstance(node.op, ast.And) else "or_"
        options = self._assigned_by(node.values[1:], node)
        *earlier, right = self.visit_each(node.values)
        for left in reversed(earlier):
            number = function.namer.number()
            raises = node in self._checks
            start = function.call(operator, node, number, left, as_test, raises=raises, **options)
            both = function.expression("X and Y", node, X=start, Y=right)
            right = function.call("pick", node, number, both)
        result: ast.expr = right
        return result

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if suspends(node):
            return self.generic_visit(node)
        function = self.function
        self._tests.add(node.test)
        if node in self._tests:
            self._tests.update([node.body, node.orelse])
        options = self._assigned_by([node.body, node.orelse], node)
        self.generic_visit(node)
        number = function.namer.number()
        value = function.call("if_", node, number, node.test, **options)
        for operator, operand in [("else_", node.body), ("pick", node.orelse)]:
            both = function.expression("X and Y", node, X=value, Y=operand)
            value = function.call(operator, node, number, both)
        return value

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) == 1:
            self.generic_visit(node)
            return self._comparison(node)
        if not self._walrus_allowed or suspends(node):
            return self.generic_visit(node)
        links: list[ast.expr] = []
        left = node.left
        for operator, right in zip(node.ops, node.comparators, strict=True):
            again = right
            if right is not node.comparators[-1] and not isinstance(right, ast.Constant):
                name = right.id if isinstance(right, ast.Name) else self.function.namer.new("link")
                again = self.function.expression("X", right, X=name)
                if not isinstance(right, ast.Name):
                    right = self.function.expression("(X := VALUE)", right, X=name, VALUE=right)
            links.append(ast.copy_location(ast.Compare(left, [operator], [right]), node))
            left = again
        chain = ast.copy_location(ast.BoolOp(ast.And(), links), node)
        if node in self._tests:
            self._tests.add(chain)
        if node in self._checks:
            self._checks.add(chain)
        return self.visit_BoolOp(chain)

    def _comparison(self, node: ast.Compare) -> ast.expr:
        (operator,), (right,) = node.ops, node.comparators
        if isinstance(operator, ast.In | ast.NotIn):
            found = self.function.call("contains", node, node.left, right)
            return found if isinstance(operator, ast.In) else self.function.through("not_", found)
        return node

    def _assigned_by(self, operands: list[ast.expr], at: ast.expr) -> dict[str, ast.expr]:
        function = self.function
        names = names_in(*operands).assigned - function.namer.generated - function.names.globals
        return {"assigns": function.closure_over(names, at)} if names else {}


def _is_bool(pattern: ast.AST) -> bool:
    return isinstance(pattern, ast.MatchSingleton) and type(pattern.value) is bool
