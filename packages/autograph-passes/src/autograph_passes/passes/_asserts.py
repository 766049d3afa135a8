"""Hand a traced `assert` to the back end."""

from autograph_passes._analysis.blocks import walk_statements
from autograph_passes._source.nodes import gast
from autograph_passes.passes._function import Function


def rewrite(function: Function) -> None:
    for node in walk_statements(function.node.body):
        if isinstance(node, gast.Assert):
            # Any other message is code, which must not run unless the assertion fails.
            message = [node.msg] if isinstance(node.msg, gast.Constant) else []
            node.test = function.expression(
                "ag.holds(TEST, MESSAGE)", node.test, TEST=node.test, MESSAGE=message
            )
