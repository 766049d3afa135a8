"""Replace `break` by a flag that guards the rest of the loop's body, and its `else`."""

from autograph_passes._analysis.blocks import blocks
from autograph_passes._source.nodes import LOOPS, Node, gast
from autograph_passes.passes._function import Function
from autograph_passes.passes._jumps import JumpLowering, can_lower


def rewrite(function: Function) -> None:
    _rewrite_block(function, function.node.body)


def _rewrite_block(function: Function, block: list[Node]) -> None:
    rewritten = []
    for statement in block:
        for inner in blocks(statement):
            _rewrite_block(function, inner)
        if isinstance(statement, LOOPS) and can_lower(statement, gast.Break):
            rewritten += _rewrite_loop(function, statement)
        else:
            rewritten.append(statement)
    block[:] = rewritten


def _rewrite_loop(function: Function, loop: Node) -> list[Node]:
    flag = loop.stop_flag = function.namer.new("broke")
    lowering = JumpLowering(function, gast.Break, flag)
    loop.body = lowering.block(loop.body, last=False)
    if isinstance(loop, gast.While):
        loop.test = function.expression("not FLAG and TEST", loop.test, FLAG=flag, TEST=loop.test)
    else:
        # A `for` has no test to extend, and must not take one more item.
        loop.body += function.statements("if FLAG: break", loop, FLAG=flag)
    orelse, loop.orelse = loop.orelse, []
    after = lowering.guard(orelse, loop.live_after) if orelse else []
    if orelse:
        loop.live_after = loop.live_on_exit
    return [*lowering.initialise(loop), loop, *after]
