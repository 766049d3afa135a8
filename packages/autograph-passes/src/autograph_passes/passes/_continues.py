"""Replace `continue` by a flag that guards the rest of the loop's body."""

import ast

from autograph_passes._analysis.blocks import walk_statements
from autograph_passes._source.nodes import Loop
from autograph_passes.passes._function import Function
from autograph_passes.passes._jumps import JumpLowering, can_lower


def rewrite(function: Function) -> None:
    """Run this pass."""
    for loop in list(walk_statements(function.node.body)):
        if isinstance(loop, Loop) and can_lower(loop, ast.Continue):
            lowering = JumpLowering(function, ast.Continue, function.namer.new("skipped"))
            body = lowering.block(loop.body, last=True)
            loop.body = [*lowering.initialise(loop), *body]
