"""Which variables may still be read, at each statement of a function as it was written.

The results are left on the nodes, so that they survive the passes that move statements:

- `live_after`, on every statement: live once it completes normally;
- `live_at_target`, on a jump: live where it lands;
- `live_between`, on a loop: live between two iterations;
- `live_on_exit`, on a loop: live once it ends, by a `break` or not.
"""

from dataclasses import dataclass, replace

from autograph_passes._analysis.blocks import is_endless
from autograph_passes._analysis.scopes import Names, header_names, names_in
from autograph_passes._source.nodes import LOOPS, TRIES, Node, gast

Live = frozenset[str]
_NOTHING: Live = frozenset()


@dataclass(frozen=True)
class _Targets:
    """What is live where an exception or a `return`, a `break` and a `continue` land."""

    always: Live = _NOTHING
    on_break: Live = _NOTHING
    on_continue: Live = _NOTHING


def annotate_liveness(function: Node, always_live: Live) -> None:
    _Liveness().block(function.body, always_live, _Targets(always_live))


class _Liveness:
    def __init__(self) -> None:
        self.exposed: dict[Node, Live] = {}
        self.summarising = False

    def block(self, block: list[Node], live: Live, targets: _Targets) -> Live:
        for statement in reversed(block):
            statement.live_after = live
            live = self.statement(statement, live, targets)
            if not targets.always <= live:
                live |= targets.always
        return live

    def statement(self, node: Node, live: Live, targets: _Targets) -> Live:
        if isinstance(node, LOOPS):
            return self.loop(node, live, targets)
        if isinstance(node, TRIES):
            return self.try_(node, live, targets)
        if isinstance(node, (gast.Return, gast.Raise)):
            live = node.live_at_target = targets.always
        elif isinstance(node, gast.Break):
            live = node.live_at_target = targets.on_break | targets.always
        elif isinstance(node, gast.Continue):
            live = node.live_at_target = targets.on_continue | targets.always
        elif isinstance(node, gast.If):
            live = self.block(node.body, live, targets) | self.block(node.orelse, live, targets)
        elif isinstance(node, (gast.With, gast.AsyncWith)):
            live = self.block(node.body, live, targets)
        elif isinstance(node, gast.Match):
            live = live.union(*(self.clause(case, live, targets) for case in node.cases))
        return _before(header_names(node), live)

    def clause(self, node: Node, live: Live, targets: _Targets) -> Live:
        return _before(header_names(node), self.block(node.body, live, targets))

    def try_(self, node: Node, live: Live, targets: _Targets) -> Live:
        if node.finalbody:
            cleanup = _NOTHING.union(names_in(*node.finalbody).reads, targets.always)
            passing = live | targets.on_break | targets.on_continue
            self.block(node.finalbody, passing, targets)
            targets, live = replace(targets, always=cleanup), live | cleanup
        handled = targets.always.union(*(self.clause(h, live, targets) for h in node.handlers))
        live = self.block(node.orelse, live, targets) | handled
        return self.block(node.body, live, replace(targets, always=handled))

    def loop(self, node: Node, live: Live, targets: _Targets) -> Live:
        orelse = self.block(node.orelse, live, targets)
        finished = _NOTHING if is_endless(node) else orelse
        body_reads = self.read_before_written(node)
        if isinstance(node, gast.While):
            node.live_between = body_reads | finished | live | targets.always
            head = entry = _before(names_in(node.test), node.live_between)
        else:
            head = _before(names_in(node.target), body_reads) | finished | live | targets.always
            node.live_between, entry = head, _before(names_in(node.iter), head)
        node.live_on_exit = finished | live
        if not self.summarising:
            self.block(node.body, head, _Targets(targets.always, live, head))
        return entry

    def read_before_written(self, loop: Node) -> Live:
        """Kept for each loop, so that nested loops need no iteration to a fixed point."""
        if loop not in self.exposed:
            before, self.summarising = self.summarising, True
            self.exposed[loop] = self.block(loop.body, _NOTHING, _Targets())
            self.summarising = before
        return self.exposed[loop]


def _before(names: Names, live: Live) -> Live:
    if names.reads <= live and live.isdisjoint(names.writes - names.reads):
        return live
    return (live - names.writes) | names.reads
