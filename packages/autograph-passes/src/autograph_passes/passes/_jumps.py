"""The rewriting that `return`, `continue` and `break` share: a jump becomes a flag."""

import ast

from autograph_passes._analysis.blocks import always_jumps, blocks, has_jump, walk_statements
from autograph_passes._analysis.liveness import Live
from autograph_passes._source.nodes import Block, Jump, Located, Loop, Try, With
from autograph_passes.passes._function import Function

# What follows `if ...: jump` moves into its `else`, but only so deep: a long function with
# many such statements would otherwise outgrow Python's limit on indentation.
_DEEPEST_ELSE = 4


class JumpLowering:
    """Replaces the jumps of one kind by a flag, and guards the code that they would skip."""

    def __init__(self, function: Function, kind: type, flag: str) -> None:
        self.function = function
        self.kind = kind
        self.flag = flag
        self.flag_is_set = False
        self.jumps = 0
        self._jumps_through_cleanup = 0
        self._depth = 0
        function.flags[flag] = frozenset()

    def initialise(self, at: Located) -> Block:
        if not self.flag_is_set:
            return []
        (statement,) = self.assign("False", at)
        self.function.initialisers[statement] = self.flag
        return [statement]

    def assign(self, value: str, at: Located) -> Block:
        self.flag_is_set = True
        return self.function.statements(f"FLAG = {value}", at, FLAG=self.flag)

    def guard(self, block: Block, live_after: Live) -> Block:
        (guard,) = self.function.statements(
            "if not FLAG: BODY", block[0], FLAG=self.flag, BODY=block
        )
        self.function.live.after[guard], self.function.guards[guard] = live_after, self.flag
        return [guard]

    def block(self, block: Block, *, last: bool) -> Block:
        """Lower `block`. With `last`, a jump from its end lands where the block ends anyway."""
        groups: list[tuple[Block, Live]] = []
        group: Block = []
        for position, statement in enumerate(block, 1):
            ends = position == len(block) or self._takes_the_rest(statement, block, position)
            before = self.jumps
            group += self.statement(statement, last=last and ends)
            if ends or (self.jumps > before and self.needs_guards()):
                groups.append((group, self.function.live.after[statement]))
                group = []
            if ends:
                break
        lowered = groups[0][0] if groups else []
        for group, live_after in groups[1:]:
            lowered += self.guard(group, live_after)
        return lowered

    def needs_guards(self) -> bool:
        return True

    def _takes_the_rest(self, statement: ast.stmt, block: Block, position: int) -> bool:
        if not (isinstance(statement, ast.If) and self.needs_guards()):
            return False
        if self._depth >= _DEEPEST_ELSE or not always_jumps(statement.body, self.kind):
            return False
        if statement in self.function.guards:
            return False
        statement.orelse += block[position:]
        self.function.live.after[statement] = self.function.live.after[block[-1]]
        return True

    def statement(self, node: ast.stmt, *, last: bool) -> Block:
        if type(node) is self.kind:
            self.jumps += 1
            self.function.flags[self.flag] |= self.function.live.at_target[node]
            return self.jump(node, last=last)
        if isinstance(node, Loop):
            return self.loop(node)
        if isinstance(node, Try):
            return self.try_(node)
        if isinstance(node, With):
            return self._with(node)
        self._depth += 1
        for block in blocks(node):
            block[:] = self.block(block, last=last)
        self._depth -= 1
        return [node]

    def jump(self, node: ast.stmt, *, last: bool) -> Block:
        return self.function.statements("pass", node) if last else self.assign("True", node)

    def loop(self, node: Loop) -> Block:
        node.orelse = self.block(node.orelse, last=False)
        return [node]

    def try_(self, node: Try) -> Block:
        jumps, through_cleanup = self.jumps, self._jumps_through_cleanup
        node.body = self.block(node.body, last=False)
        skips_else = self.jumps > jumps and self.needs_guards()
        # A jump is called off if a `finally` or an `__exit__` on its way raises.
        may_be_called_off = self._jumps_through_cleanup > through_cleanup
        for handler in node.handlers:
            reset = self.assign("False", handler) if may_be_called_off else []
            handler.body = reset + self.block(handler.body, last=False)
        if node.orelse:
            live_after = self.function.live.after[node.orelse[-1]]
            node.orelse = self.block(node.orelse, last=False)
            if skips_else:
                node.orelse = self.guard(node.orelse, live_after)
        node.finalbody = self.finally_(node.finalbody)
        self._jumps_through_cleanup += bool(node.finalbody) and self.jumps > jumps
        return [node]

    def finally_(self, block: Block) -> Block:
        return block

    def _with(self, node: With) -> Block:
        if len(node.items) > 1 and has_jump(node.body, self.kind):
            # The first manager may swallow what the second one's `__exit__` raises.
            inner = ast.copy_location(type(node)(node.items[1:], node.body, None), node)
            self.function.live.after[inner] = self.function.live.after[node]
            node.items, node.body = node.items[:1], [inner]
        jumps, through_cleanup = self.jumps, self._jumps_through_cleanup
        node.body = self.block(node.body, last=False)
        if self._jumps_through_cleanup > through_cleanup:
            node.body = self.function.statements(
                "try: BODY\nexcept: RESET; raise",
                node,
                BODY=node.body,
                RESET=self.assign("False", node),
            )
        self._jumps_through_cleanup += self.jumps > jumps
        return [node]


def can_lower(loop: Loop, kind: type) -> bool:
    """Whether `loop` has jumps of this kind, and no `finally` whose jump overrides another."""
    return has_jump(loop.body, kind) and not any(
        isinstance(statement, Try) and has_jump(statement.finalbody, Jump)
        for statement in walk_statements(loop.body)
    )
