"""Which variables may still be read, at each statement of a function as it was written."""

import ast
from dataclasses import dataclass, field, replace

from autograph_passes._analysis.blocks import is_endless
from autograph_passes._analysis.scopes import Names, header_names, names_in
from autograph_passes._source.nodes import Block, Function, Loop, Try, With

Live = frozenset[str]
_NOTHING: Live = frozenset()


@dataclass
class Liveness:
    """The live variables by statement. A pass adds the statements that it creates."""

    # As the function is entered.
    at_entry: Live = _NOTHING
    # Once a statement completes normally.
    after: dict[ast.AST, Live] = field(default_factory=dict)
    # Where a jump lands.
    at_target: dict[ast.AST, Live] = field(default_factory=dict)
    # Between two iterations of a loop.
    between: dict[ast.AST, Live] = field(default_factory=dict)
    # Once a loop ends, by a `break` or not.
    on_exit: dict[ast.AST, Live] = field(default_factory=dict)


@dataclass(frozen=True)
class _Targets:
    """What is live where an exception or a `return`, a `break` and a `continue` land."""

    always: Live = _NOTHING
    on_break: Live = _NOTHING
    on_continue: Live = _NOTHING


def analyse_liveness(function: Function, always_live: Live, variables: Live) -> Liveness:
    """Find the live variables. A statement that calls `locals()` reads all the `variables`."""
    analysis = _Analysis(variables)
    analysis.result.at_entry = analysis.block(function.body, always_live, _Targets(always_live))
    return analysis.result


class _Analysis:
    def __init__(self, variables: Live) -> None:
        self.result = Liveness()
        self.variables = variables
        self.exposed: dict[Loop, Live] = {}
        self.summarising = False

    def block(self, block: Block, live: Live, targets: _Targets) -> Live:
        for statement in reversed(block):
            self.result.after[statement] = live
            live = self.statement(statement, live, targets)
            if not targets.always <= live:
                live |= targets.always
        return live

    def statement(self, node: ast.stmt, live: Live, targets: _Targets) -> Live:
        if isinstance(node, Loop):
            return self.loop(node, live, targets)
        if isinstance(node, Try):
            return self.try_(node, live, targets)
        if isinstance(node, ast.Return | ast.Raise):
            live = self.result.at_target[node] = targets.always
        elif isinstance(node, ast.Break):
            live = self.result.at_target[node] = targets.on_break | targets.always
        elif isinstance(node, ast.Continue):
            live = self.result.at_target[node] = targets.on_continue | targets.always
        elif isinstance(node, ast.If):
            live = self.block(node.body, live, targets) | self.block(node.orelse, live, targets)
        elif isinstance(node, With):
            live = self.block(node.body, live, targets)
        elif isinstance(node, ast.Match):
            live = live.union(*(self.clause(case, live, targets) for case in node.cases))
        return self.before(header_names(node), live)

    def clause(
        self, node: ast.match_case | ast.ExceptHandler, live: Live, targets: _Targets
    ) -> Live:
        return self.before(header_names(node), self.block(node.body, live, targets))

    def try_(self, node: Try, live: Live, targets: _Targets) -> Live:
        if node.finalbody:
            used = names_in(*node.finalbody)
            cleanup = targets.always.union(self.variables if used.reads_frame else (), used.reads)
            passing = live | targets.on_break | targets.on_continue
            self.block(node.finalbody, passing, targets)
            targets, live = replace(targets, always=cleanup), live | cleanup
        handled = targets.always.union(*(self.clause(h, live, targets) for h in node.handlers))
        live = self.block(node.orelse, live, targets) | handled
        return self.block(node.body, live, replace(targets, always=handled))

    def loop(self, node: Loop, live: Live, targets: _Targets) -> Live:
        orelse = self.block(node.orelse, live, targets)
        finished = _NOTHING if is_endless(node) else orelse
        # An `else` may set what is read after the loop. Then only the paths to a `break` need it.
        breaking = self.read_at_breaks(node, live) if node.orelse else live
        needed = self.read_before_written(node) | breaking
        if isinstance(node, ast.While):
            between = needed | finished | targets.always
            head = entry = self.before(names_in(node.test), between)
        else:
            head = self.before(names_in(node.target), needed) | finished | targets.always
            between, entry = head, self.before(names_in(node.iter), head)
        self.result.between[node], self.result.on_exit[node] = between, finished | live
        if not self.summarising:
            self.block(node.body, head, _Targets(targets.always, live, head))
        return entry

    def read_before_written(self, loop: Loop) -> Live:
        """Kept for each loop, so that nested loops need no iteration to a fixed point."""
        if loop not in self.exposed:
            before, self.summarising = self.summarising, True
            self.exposed[loop] = self.block(loop.body, _NOTHING, _Targets())
            self.summarising = before
        return self.exposed[loop]

    def read_at_breaks(self, loop: Loop, live: Live) -> Live:
        """Those of `live` that some path from the top of the body to a `break` does not set."""
        summary = _Analysis(self.variables)
        summary.exposed, summary.summarising = self.exposed, True
        return summary.block(loop.body, _NOTHING, _Targets(on_break=live))

    def before(self, names: Names, live: Live) -> Live:
        if names.reads_frame:
            return live | self.variables | names.reads
        if names.reads <= live and live.isdisjoint(names.writes - names.reads):
            return live
        return (live - names.writes) | names.reads
