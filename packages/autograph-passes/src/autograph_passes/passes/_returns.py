"""Leave a function with one `return`, at its end."""

from autograph_passes._analysis.blocks import (
    always_jumps,
    has_jump,
    is_endless,
    leaving_jumps,
    suspends,
)
from autograph_passes._source.nodes import Node, gast
from autograph_passes.passes._function import Function
from autograph_passes.passes._jumps import JUMPS, JumpLowering


def rewrite(function: Function) -> None:
    node = function.node
    # An asynchronous generator may not return a value, not even None.
    valueless = isinstance(node, gast.AsyncFunctionDef) and _yields(node)
    if not always_jumps(node.body, gast.Return):
        (end,) = function.statements("return" if valueless else "return None", node.body[-1])
        end.live_at_target = end.live_after
        node.body.append(end)
    last = node.body[-1]
    if list(leaving_jumps(node.body, gast.Return)) == [last]:
        return

    if not valueless:
        function.result = function.namer.new("result", numbered=False)
    lowering = _ReturnLowering(function)
    start = function.preamble_length()
    body = lowering.block(node.body[start:], last=True)
    end = function.statements("return" if valueless else "return X", last, X=function.result)
    node.body[start:] = [*lowering.initialise(body[0]), *body, *end]


def _yields(function: Node) -> bool:
    return any(suspends(statement, (gast.Yield,)) for statement in function.body)


class _ReturnLowering(JumpLowering):
    """Inside a loop, a `return` also becomes a `break`, which needs no guards after it."""

    def __init__(self, function: Function) -> None:
        super().__init__(function, gast.Return, function.namer.new("returned", numbered=False))
        self._loops = 0

    def needs_guards(self) -> bool:
        return not self._loops

    def jump(self, node: Node, *, last: bool) -> list[Node]:
        if self.function.result is None:
            return self._leave(node) if self._loops else super().jump(node, last=last)
        value = node.value or self.function.expression("None", node)
        store = self.function.statements("X = VALUE", node, X=self.function.result, VALUE=value)
        return store if last else store + self._leave(node)

    def _leave(self, node: Node) -> list[Node]:
        return self.assign("True", node) + (self._break(node) if self._loops else [])

    def _break(self, at: Node) -> list[Node]:
        jump = gast.copy_location(gast.Break(), at)
        jump.live_after, jump.live_at_target = at.live_after, self.function.flags[self.flag]
        return [jump]

    def loop(self, node: Node) -> list[Node]:
        only_returns = not has_jump(node.body, gast.Break) and (
            is_endless(node) or always_jumps(node.orelse, gast.Return)
        )
        before = self.jumps
        self._loops += 1
        node.body = self.block(node.body, last=False)
        self._loops -= 1
        returns_inside = self.jumps > before
        super().loop(node)
        if not returns_inside:
            return [node]
        if only_returns:
            # Saying so keeps the flag plain after a traced loop.
            return [node, *self._leave(node)]
        if not self._loops:
            return [node]
        leave = self.function.statements(
            "if FLAG: BREAK", node, FLAG=self.flag, BREAK=self._break(node)
        )
        return [node, *leave]

    def try_(self, node: Node) -> list[Node]:
        if self._loops or not has_jump(node.finalbody, gast.Return):
            return super().try_(node)
        # A `return` in `finally` drops the exception in flight, and so does a `break`.
        (once,) = self.function.statements(
            "while True: BODY", node, BODY=[node, *self._break(node)]
        )
        return self.loop(once)

    def finally_(self, block: list[Node]) -> list[Node]:
        """A jump out of `finally` overrides the `return` that may be under way."""
        if not has_jump(block, JUMPS):
            return block
        function = self.function
        names = {"FLAG": self.flag, "WAS": function.namer.new("was_returning")}
        save, restore = "WAS, FLAG = FLAG, False", "FLAG = WAS"
        if function.result and has_jump(block, gast.Return):
            names |= {"X": function.result, "KEPT": function.namer.new("kept_result")}
            save += "\nif WAS: KEPT = X"
            restore += "\nif WAS: X = KEPT"
        self.flag_is_set = True
        return [
            *function.statements(save, block[0], **names),
            *self.block(block, last=False),
            *function.statements(restore, block[-1], **names),
        ]
