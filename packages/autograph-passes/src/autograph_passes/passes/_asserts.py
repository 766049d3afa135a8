"""Hand a traced `assert` to the back end."""

import ast

from autograph_passes._analysis.blocks import walk_statements
from autograph_passes.passes._function import Function


def rewrite(function: Function) -> None:
    """Run this pass."""
    for node in walk_statements(function.node.body):
        if isinstance(node, ast.Assert):
            # Any other message is code, which must not run unless the assertion fails.
            message = [node.msg] if isinstance(node.msg, ast.Constant) else []
            node.test = function.call("holds", node.test, node.test, *message)
