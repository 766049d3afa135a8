"""Replace `continue` by a flag that guards the rest of the loop's body."""

from autograph_passes._analysis.blocks import walk_statements
from autograph_passes._source.nodes import LOOPS, gast
from autograph_passes.passes._function import Function
from autograph_passes.passes._jumps import JumpLowering, can_lower


def rewrite(function: Function) -> None:
    for loop in list(walk_statements(function.node.body)):
        if isinstance(loop, LOOPS) and can_lower(loop, gast.Continue):
            lowering = JumpLowering(function, gast.Continue, function.namer.new("skipped"))
            body = lowering.block(loop.body, last=True)
            loop.body = [*lowering.initialise(loop), *body]
