"""Rewrite the operations on which a traced value would not act as Python's own value does.

Those are arithmetic on bools, division by zero, `is`, and subscripts of lists and dicts.
"""

import ast

from autograph_passes._analysis.blocks import suspends
from autograph_passes._source.nodes import copy_tree, is_variable
from autograph_passes.passes._function import Function, ScopeTransformer

ARITHMETIC: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
}
_LOGICAL: dict[type, str] = {ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor"}
_COMPARISONS: dict[type, str] = {
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
_NO_PLACEHOLDERS = "not ag.placeholders"
_DIVISIONS = ast.Div | ast.FloorDiv | ast.Mod | ast.Pow


def rewrite(function: Function) -> None:
    """Run this pass."""
    _Values(function).run()


class _Values(ScopeTransformer):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        # Expressions that cannot give a bool.
        self._numeric: set[ast.expr] = set()
        # The variables and attributes that the function compares with None, as source text.
        self._optional = {
            _dotted(node.left)
            for node in ast.walk(function.node)
            if isinstance(node, ast.Compare) and _is_constant(node.comparators[0], type(None))
        } - {None}

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        is_negated = _is_negated(node.right)
        self.generic_visit(node)
        function, kind = self.function, type(node.op)
        if kind is ast.Pow and is_negated:
            node.right = function.through("negative_exponent", node.right)
        if kind in _LOGICAL:
            return function.call(f"bit_{_LOGICAL[kind]}", node, node.left, node.right)
        if kind not in ARITHMETIC or _is_constant(node.left, str, bytes):
            return node
        result: ast.expr = node
        may_fail = isinstance(node.op, _DIVISIONS) and not _is_number(node.right)
        if not may_fail and (_is_number(node.left) or _is_number(node.right)):
            node.left, node.right = self._as_number(node.left), self._as_number(node.right)
        elif may_fail or not self._numeric >= {node.left, node.right}:
            result = function.call(ARITHMETIC[kind], node, node.left, node.right)
        self._numeric.add(result)
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Not):
            node.operand = self._as_number(node.operand)
        return node

    def _as_number(self, node: ast.expr) -> ast.expr:
        general = (
            node.orelse
            if isinstance(node, ast.IfExp) and node in self.function.fast_paths
            else node
        )
        is_known = _is_number(node) or general in self._numeric
        return node if is_known else self.function.through("number", node)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST | list[ast.stmt]:
        function, target = self.function, node.target
        name = ARITHMETIC.get(type(node.op)) or _LOGICAL.get(type(node.op))
        if (
            name is None
            or suspends(node)
            or (isinstance(target, ast.Subscript) and _slices(target))
        ):
            return self.generic_visit(node)
        # The target's parts are evaluated once, so all but constants go into temporaries.
        temporaries: list[str] = []
        before: list[ast.stmt] = []
        for field in {ast.Attribute: ["value"], ast.Subscript: ["value", "slice"]}.get(
            type(target), []
        ):
            part = getattr(target, field)
            is_stable = isinstance(part, ast.Name) and part.id not in function.names.maybe_writes
            if not (isinstance(part, ast.Constant) or (is_stable and not _has_walrus(node))):
                temporaries.append(temporary := function.namer.new("target"))
                before += function.statements("X = Y", node, X=temporary, Y=self.visit(part))
                setattr(target, field, function.expression("X", node, X=temporary))
        read = copy_tree(target)
        read.ctx = ast.Load()
        value = function.call(f"i{name}", node, self.visit(read), self.visit(node.value))
        store = function.statements("X = Y", node, X=self.visit(target), Y=value)
        forget = [each for x in temporaries for each in function.statements("del X", node, X=x)]
        return [*before, *store, *forget]

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        function, operator, right = self.function, node.ops[0], node.comparators[0]
        self.generic_visit(node)
        if len(node.ops) > 1:
            return node
        operands = node.left, node.comparators[0]
        if isinstance(operator, ast.Is | ast.IsNot):
            return function.call(
                "is_" if isinstance(operator, ast.Is) else "is_not", node, *operands
            )
        # In a test it matters only for two lists or tuples, which may hold traced values.
        has_constant = _is_constant(right, int, float, str) or _is_number(right)
        may_be_lists = isinstance(operator, ast.Eq | ast.NotEq) and not has_constant
        may_be_lists |= any(isinstance(each, ast.Tuple | ast.List) for each in operands)
        if type(operator) in _COMPARISONS and (node not in function.tests or may_be_lists):
            return function.call(_COMPARISONS[type(operator)], node, *operands)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        function, slices = self.function, _slices(node)
        if slices and isinstance(node.slice, ast.Tuple):
            return node
        if isinstance(node.ctx, ast.Load) and not slices:
            general = function.call("item", node, node.value, node.slice)
            if not (_dotted(node.value) and isinstance(node.slice, ast.Name | ast.Constant)):
                return general
            index = [node.slice.id] if isinstance(node.slice, ast.Name) else []
            return function.fast_path(index, copy_tree(node), general, _NO_PLACEHOLDERS)
        plain, node.value = node.value, function.through("subscripted", node.value)
        if _dotted(plain):
            node.value = function.fast_path([], copy_tree(plain), node.value, _NO_PLACEHOLDERS)
        if not slices:
            node.slice = self._as_key(node.slice)
        return node

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        self.generic_visit(node)
        node.keys = [key and self._as_key(key) for key in node.keys]
        return node

    def visit_Set(self, node: ast.Set) -> ast.expr:
        self.generic_visit(node)
        node.elts = [self._as_key(element) for element in node.elts]
        return node

    def _as_key(self, node: ast.expr) -> ast.expr:
        is_plain = isinstance(node, ast.Constant | ast.Starred) or node in self._numeric
        if is_plain or _is_number(node):
            return node
        checked = self.function.through("key", node)
        if not isinstance(node, ast.Name):
            return checked
        return self.function.fast_path([node.id], copy_tree(node), checked)

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        unpacks = any(isinstance(target, ast.Tuple | ast.List) for target in node.targets)
        is_display = isinstance(node.value, ast.Tuple | ast.List)
        self.generic_visit(node)
        if unpacks and not is_display:
            node.value = self.function.through("fixed_length", node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        function = self.function
        is_zip = len(node.args) == 1 and is_variable(function.called(node), "zip")
        for argument in node.args:
            if isinstance(argument, ast.Starred) and is_zip:
                name = function.expression("zip", argument)
                argument.value = function.call("unzipped", argument, name, argument.value)
            elif isinstance(argument, ast.Starred):
                argument.value = function.through("fixed_length", argument.value)
        return node

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.expr:
        node.value = self.function.through("fixed_length", self.visit(node.value))
        return node

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.expr:
        is_optional = isinstance(node.ctx, ast.Load) and _dotted(node) in self._optional
        if isinstance(node, ast.Attribute):
            node.value = self.visit(node.value)
        return self.function.through("narrowed", node) if is_optional else node

    visit_Attribute = visit_Name


def _dotted(node: ast.expr) -> str | None:
    """`a.b.c` as text; None for any other expression."""
    if isinstance(node, ast.Attribute):
        owner = _dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _is_constant(node: ast.expr, *types: type) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in types


def _is_number(node: ast.expr) -> bool:
    return _is_constant(
        node.operand if isinstance(node, ast.UnaryOp) else node, int, float, complex
    )


def _slices(node: ast.Subscript) -> bool:
    items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    return any(isinstance(item, ast.Slice) for item in items)


def _has_walrus(node: ast.AST) -> bool:
    return any(isinstance(part, ast.NamedExpr) for part in ast.walk(node))


def _is_negated(exponent: ast.expr) -> bool:
    """Whether it opens with a minus sign, and is more than a literal."""
    first = exponent
    while isinstance(first, ast.BinOp):
        first = first.left
    return (
        isinstance(first, ast.UnaryOp)
        and isinstance(first.op, ast.USub)
        and not _is_number(exponent)
    )
