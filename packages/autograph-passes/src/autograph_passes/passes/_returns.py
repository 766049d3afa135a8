"""Leave a function with one `return`, at its end."""

import ast

from autograph_passes._analysis.blocks import (
    always_jumps,
    has_jump,
    is_endless,
    leaving_jumps,
    suspends,
)
from autograph_passes._source.nodes import Block, Jump, Loop, Try
from autograph_passes.passes._function import Function
from autograph_passes.passes._jumps import JumpLowering


def rewrite(function: Function) -> None:
    """Run this pass."""
    node = function.node
    # An asynchronous generator may not return a value, not even None.
    valueless = isinstance(node, ast.AsyncFunctionDef) and _yields(node.body)
    if not always_jumps(node.body, ast.Return):
        (end,) = function.statements("return" if valueless else "return None", node.body[-1])
        function.live.at_target[end] = function.live.after[end]
        node.body.append(end)
    last = node.body[-1]
    if list(leaving_jumps(node.body, ast.Return)) == [last]:
        return

    if not valueless:
        function.result = function.namer.new("result", numbered=False)
    lowering = _ReturnLowering(function)
    start = function.preamble_length()
    body = lowering.block(node.body[start:], last=True)
    final = function.statements("return" if valueless else "return X", last, X=function.result)
    node.body[start:] = [*lowering.initialise(body[0]), *body, *final]


def _yields(body: Block) -> bool:
    return any(suspends(statement, (ast.Yield,)) for statement in body)


class _ReturnLowering(JumpLowering):
    """Inside a loop, a `return` also becomes a `break`, which needs no guards after it."""

    def __init__(self, function: Function) -> None:
        super().__init__(function, ast.Return, function.namer.new("returned", numbered=False))
        self._loops = 0

    def needs_guards(self) -> bool:
        return not self._loops

    def jump(self, node: ast.stmt, *, last: bool) -> Block:
        if self.function.result is None:
            return self._leave(node) if self._loops else super().jump(node, last=last)
        assert isinstance(node, ast.Return)
        value = node.value or self.function.expression("None", node)
        store = self.function.statements("X = VALUE", node, X=self.function.result, VALUE=value)
        return store if last else store + self._leave(node)

    def _leave(self, node: ast.stmt) -> Block:
        return self.assign("True", node) + (self._break(node) if self._loops else [])

    def _break(self, at: ast.stmt) -> Block:
        (jump,) = self.function.statements("break", at)
        self.function.live.at_target[jump] = self.function.flags[self.flag]
        return [jump]

    def loop(self, node: Loop) -> Block:
        only_returns = not has_jump(node.body, ast.Break) and (
            is_endless(node) or always_jumps(node.orelse, ast.Return)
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

    def try_(self, node: Try) -> Block:
        if self._loops or not has_jump(node.finalbody, ast.Return):
            return super().try_(node)
        # A `return` in `finally` drops the exception in flight, and so does a `break`.
        (once,) = self.function.statements(
            "while True: BODY", node, BODY=[node, *self._break(node)]
        )
        assert isinstance(once, ast.While)
        self.function.live.between[once] = self.function.live.on_exit[once] = frozenset()
        return self.loop(once)

    def finally_(self, block: Block) -> Block:
        """A jump out of `finally` overrides the `return` that may be under way."""
        if not has_jump(block, Jump):
            return block
        function = self.function
        names = {"FLAG": self.flag, "WAS": function.namer.new("was_returning")}
        save, restore = "WAS, FLAG = FLAG, False", "FLAG = WAS"
        if function.result and has_jump(block, ast.Return):
            names |= {"X": function.result, "KEPT": function.namer.new("kept_result")}
            save += "\nif WAS: KEPT = X"
            restore += "\nif WAS: X = KEPT"
        self.flag_is_set = True
        return [
            *function.statements(save, block[0], **names),
            *self.block(block, last=False),
            *function.statements(restore, block[-1], **names),
        ]
