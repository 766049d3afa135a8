"""Send each callee through `callee`, which converts it when it is reached."""

from autograph_passes._analysis.scopes import reads_frame
from autograph_passes._source.nodes import Node, gast
from autograph_passes.passes._function import Function, ScopeTransformer

_LEFT_ALONE = {"super", "breakpoint", "pdb", "ipdb"}
_LOGGING = {"debug", "info", "warn", "warning", "error"}


def rewrite(function: Function) -> None:
    _Calls(function).run()


class _Calls(ScopeTransformer):
    """Formatting a value is a call too, and a traced number has no text to give."""

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self._printed: set[Node] = set()
        self._messages: set[Node] = set()

    def visit_JoinedStr(self, node: Node) -> Node:
        self.generic_visit(node)
        template = "ag.printed(X)" if node in self._printed else "ag.in_text(X)"
        for part in node.values:
            if isinstance(part, gast.FormattedValue) and node not in self._messages:
                part.value = self.function.expression(template, part.value, X=part.value)
        return node

    def visit_BinOp(self, node: Node) -> Node:
        self.generic_visit(node)
        is_format = isinstance(node.op, gast.Mod) and isinstance(node.left, gast.Constant)
        if is_format and isinstance(node.left.value, str) and node not in self._messages:
            node.right = self.function.expression("ag.in_text(X)", node.right, X=node.right)
        return node

    def visit_Raise(self, node: Node) -> Node:
        self._messages.update(getattr(node.exc, "args", ()))
        return self.generic_visit(node)

    def visit_Call(self, node: Node) -> Node:
        if getattr(node.func, "id", None) == "print":
            self._printed.update(node.args)
        elif getattr(node.func, "attr", None) in _LOGGING:
            self._messages.update(node.args)
        self.generic_visit(node)
        callee = node.func
        root = callee.value if isinstance(callee, gast.Attribute) else callee
        if getattr(root, "id", None) in _LEFT_ALONE or reads_frame(node):
            return node
        template = "ag.callee(F)" if self.function.recursive else "ag.callee(F, recursive=False)"
        node.func = self.function.expression(template, callee, F=callee)
        return node

    def visit_withitem(self, node: Node) -> Node:
        if isinstance(node.context_expr, gast.Call):
            self.generic_visit(node.context_expr)
            return node
        return self.generic_visit(node)
