"""Send each callee through `callee`, which converts it when it is reached."""

import ast

from autograph_passes._analysis.scopes import reads_frame
from autograph_passes._source.nodes import copy_tree, is_variable, name_of
from autograph_passes.passes._function import Function, ScopeTransformer

_LEFT_ALONE = ("super", "breakpoint", "pdb", "ipdb")
_NEVER_REPLACED = ("abs", "chr", "ord")
_LOGGING = {"debug", "info", "warn", "warning", "error"}


def rewrite(function: Function) -> None:
    """Run this pass."""
    _Calls(function).run()


class _Calls(ScopeTransformer):
    """Formatting a value is a call too, and a traced number has no text to give."""

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        # The arguments of `print`, and those of exceptions and logging calls.
        self._printed: set[ast.expr] = set()
        self._messages: set[ast.expr] = set()

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        self.generic_visit(node)
        operator = "printed" if node in self._printed else "in_text"
        for part in node.values:
            if isinstance(part, ast.FormattedValue) and node not in self._messages:
                part.value = self.function.through(operator, part.value)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not (isinstance(node.op, ast.Mod) and _is_text(node.left)) or node in self._messages:
            return node
        if node in self._printed:
            method = self.function.expression("X.__mod__", node, X=node.left)
            return self.function.call("printed_with", node, method, node.right)
        node.right = self.function.through("in_text", node.right)
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        self._messages.update(node.exc.args if isinstance(node.exc, ast.Call) else ())
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if is_variable(node.func, "print"):
            self._printed.update(node.args)
        elif isinstance(node.func, ast.Attribute) and node.func.attr in _LOGGING:
            self._messages.update(node.args)
        self.generic_visit(node)
        function, callee = self.function, node.func
        root = callee.value if isinstance(callee, ast.Attribute) else callee
        if is_variable(root, *_LEFT_ALONE) or reads_frame(node) or function.is_operator_call(node):
            return node
        if name_of(callee) == "format" and _is_text(root) and node in self._printed:
            node.func, node.args = (
                function.expression("ag.printed_with", node),
                [callee, *node.args],
            )
        elif not (name_of(callee) == "format" and node in self._messages):
            node.func = function.call("callee", callee, callee, *[False] * (not function.recursive))
            if is_variable(callee, *_NEVER_REPLACED):
                test = f"{name_of(callee)} is ag.builtins.{name_of(callee)}"
                node.func = function.fast_path([], copy_tree(callee), node.func, test)
            elif (
                isinstance(root, ast.Name) and root is not callee and _is_plain_lookup(node, callee)
            ):
                keys = [key.id for key in node.args[:1] if isinstance(key, ast.Name)]
                test = f"ag.type({root.id}) is ag.builtins.dict"
                node.func = function.fast_path(keys, copy_tree(callee), node.func, test)
            elif isinstance(root, ast.Name) and root is not callee and name_of(callee) == "append":
                test = f"ag.type({root.id}) is ag.builtins.list"
                node.func = function.fast_path([], copy_tree(callee), node.func, test)
        return node


def _is_plain_lookup(call: ast.Call, callee: ast.expr) -> bool:
    """Whether it is `x.get(key, ...)`, with a variable or a literal for the key."""
    key = call.args[0] if call.args else None
    return name_of(callee) == "get" and isinstance(key, ast.Name | ast.Constant)


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
