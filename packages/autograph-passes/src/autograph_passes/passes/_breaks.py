"""Replace `break` by a flag that guards the rest of the loop's body, and its `else`."""

import ast

from autograph_passes._analysis.blocks import blocks
from autograph_passes._source.nodes import Block, Loop
from autograph_passes.passes._function import Function
from autograph_passes.passes._jumps import JumpLowering, can_lower


def rewrite(function: Function) -> None:
    """Run this pass."""
    _rewrite_block(function, function.node.body)


def _rewrite_block(function: Function, block: Block) -> None:
    rewritten: Block = []
    for statement in block:
        for inner in blocks(statement):
            _rewrite_block(function, inner)
        if isinstance(statement, Loop) and can_lower(statement, ast.Break):
            rewritten += _rewrite_loop(function, statement)
        else:
            rewritten.append(statement)
    block[:] = rewritten


def _rewrite_loop(function: Function, loop: Loop) -> Block:
    flag = function.stop_flags[loop] = function.namer.new("broke")
    lowering = JumpLowering(function, ast.Break, flag)
    loop.body = lowering.block(loop.body, last=False)
    if isinstance(loop, ast.While):
        loop.test = function.expression("not FLAG and TEST", loop.test, FLAG=flag, TEST=loop.test)
    else:
        # A `for` has no test to extend, and must not take one more item.
        loop.body += function.statements("if FLAG: break", loop, FLAG=flag)
    orelse, loop.orelse = loop.orelse, []
    after = lowering.guard(orelse, function.live.after[loop]) if orelse else []
    if orelse:
        function.live.after[loop] = function.live.on_exit[loop]
    return [*lowering.initialise(loop), loop, *after]
