"""Rewrite `and`, `or`, `not`, conditional expressions, and what else arrays cannot overload.

The operands stay in the function's own frame, behind Python's own `and`, so that they are
evaluated lazily and a walrus, `super()` or deep recursion in them works as before.
"""

from autograph_passes._analysis.blocks import is_check, suspends
from autograph_passes._analysis.scopes import names_in
from autograph_passes._source.nodes import Node, gast
from autograph_passes.passes._function import Function, ScopeTransformer


def rewrite(function: Function) -> None:
    _Expressions(function).run()


class _Expressions(ScopeTransformer):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        # Expressions of which only the truth is used. Python asks each operand for it once.
        self._tests: set[Node] = set()
        # The parts of a test that decides whether to `raise`.
        self._checks: set[Node] = set()
        self._walrus_allowed = True

    def visit_If(self, node: Node) -> Node:
        self._tests.add(node.test)
        if isinstance(node, gast.If) and is_check(node):
            self._checks.update(gast.walk(node.test))
        return self.generic_visit(node)

    visit_While = visit_Assert = visit_If

    def visit_Match(self, node: Node) -> Node:
        self.generic_visit(node)
        patterns = (part for case in node.cases for part in gast.walk(case.pattern))
        if any(isinstance(part, gast.MatchClass) or _is_bool(part) for part in patterns):
            node.subject = self._through("matched", node.subject)
        return node

    def visit_match_case(self, node: Node) -> Node:
        self._tests.add(node.guard)
        node.guard = node.guard and self.visit(node.guard)
        node.body = self.visit_each(node.body)
        return node

    def visit_comprehension(self, node: Node) -> Node:
        self._tests.update(node.ifs)
        node.ifs = self.visit_each(node.ifs)
        before, self._walrus_allowed = self._walrus_allowed, False
        node.iter = self.visit(node.iter)
        self._walrus_allowed = before
        return node

    def visit_UnaryOp(self, node: Node) -> Node:
        if not isinstance(node.op, gast.Not):
            return self.generic_visit(node)
        if node in self._tests:
            self._tests.add(node.operand)
        return self.function.expression("ag.not_(X)", node, X=self.visit(node.operand))

    def visit_BinOp(self, node: Node) -> Node:
        self.generic_visit(node)
        if isinstance(node.op, gast.Pow) and _is_negated(node.right):
            node.right = self._through("negative_exponent", node.right)
        return node

    def visit_BoolOp(self, node: Node) -> Node:
        if suspends(node):
            return self.generic_visit(node)
        as_test = node in self._tests
        if as_test:
            self._tests.update(node.values)
        operator = "and_" if isinstance(node.op, gast.And) else "or_"
        options = ", as_test=True" * as_test + ", raises=True" * (node in self._checks)
        options += self._assigned_by(node.values[1:])
        *earlier, right = self.visit_each(node.values)
        for left in reversed(earlier):
            right = self.function.expression(
                f"ag.pick(N, ag.{operator}(N, LEFT{options}) and RIGHT)",
                node,
                N=self._number(node),
                LEFT=left,
                RIGHT=right,
            )
        return right

    def visit_IfExp(self, node: Node) -> Node:
        if suspends(node):
            return self.generic_visit(node)
        self._tests.add(node.test)
        if node in self._tests:
            self._tests.update([node.body, node.orelse])
        options = self._assigned_by([node.body, node.orelse])
        self.generic_visit(node)
        return self.function.expression(
            f"ag.pick(N, ag.else_(N, ag.if_(N, TEST{options}) and THEN) and ELSE)",
            node,
            N=self._number(node),
            TEST=node.test,
            THEN=node.body,
            ELSE=node.orelse,
        )

    def visit_Compare(self, node: Node) -> Node:
        if len(node.ops) == 1:
            return self._comparison(self.generic_visit(node))
        if not self._walrus_allowed or suspends(node):
            return self.generic_visit(node)
        links, left = [], node.left
        for operator, right in zip(node.ops, node.comparators, strict=True):
            again = right
            if right is not node.comparators[-1] and not isinstance(right, gast.Constant):
                name = right.id if isinstance(right, gast.Name) else self.function.namer.new("link")
                again = self.function.expression("X", right, X=name)
                if not isinstance(right, gast.Name):
                    right = self.function.expression("(X := VALUE)", right, X=name, VALUE=right)
            links.append(gast.copy_location(gast.Compare(left, [operator], [right]), node))
            left = again
        chain = gast.copy_location(gast.BoolOp(gast.And(), links), node)
        if node in self._tests:
            self._tests.add(chain)
        if node in self._checks:
            self._checks.add(chain)
        return self.visit(chain)

    def _comparison(self, node: Node) -> Node:
        (operator,), (right,) = node.ops, node.comparators
        if isinstance(operator, (gast.In, gast.NotIn)):
            template = "ag.contains(X, Y)"
            template = template if isinstance(operator, gast.In) else f"ag.not_({template})"
            return self.function.expression(template, node, X=node.left, Y=right)
        if isinstance(operator, (gast.Is, gast.IsNot)) and _is_bool(right):
            node.left = self._through("identified", node.left)
        return node

    def _through(self, operator: str, value: Node) -> Node:
        return self.function.expression(f"ag.{operator}(X)", value, X=value)

    def _number(self, at: Node) -> Node:
        return gast.copy_location(gast.Constant(self.function.namer.number(), None), at)

    def _assigned_by(self, operands: list[Node]) -> str:
        function = self.function
        names = names_in(*operands).assigned - function.namer.generated - function.names.globals
        return f", assigns=lambda: [{', '.join(sorted(names))}]" if names else ""


def _is_bool(node: Node) -> bool:
    return isinstance(node, (gast.Constant, gast.MatchSingleton)) and type(node.value) is bool


def _is_negated(exponent: Node) -> bool:
    """Whether it opens with a minus sign, and is more than a literal."""
    first = exponent
    while isinstance(first, gast.BinOp):
        first = first.left
    is_minus = isinstance(first, gast.UnaryOp) and isinstance(first.op, gast.USub)
    return is_minus and not isinstance(getattr(exponent, "operand", None), gast.Constant)
