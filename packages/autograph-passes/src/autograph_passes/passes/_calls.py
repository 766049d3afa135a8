"""Send each callee through `callee`, which converts it when it is reached."""

from autograph_passes._analysis.scopes import reads_frame
from autograph_passes._source.nodes import Node, gast
from autograph_passes.passes._function import Function, ScopeTransformer

_LEFT_ALONE = {"super", "breakpoint", "pdb", "ipdb"}


def rewrite(function: Function) -> None:
    _Calls(function).run()


class _Calls(ScopeTransformer):
    def visit_Call(self, node: Node) -> Node:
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
