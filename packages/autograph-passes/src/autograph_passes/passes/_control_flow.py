"""Put `if`, `while` and `for` under the operators, which run them natively or stage them.

No block becomes a function: under a traced test, the operator steers the function's own frame
through both branches, or through a loop's body, while the back end records.
"""

import ast
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from autograph_passes._analysis.blocks import blocks, is_check, suspends, walk_statements
from autograph_passes._analysis.liveness import Live
from autograph_passes._analysis.scopes import header_names
from autograph_passes._source.nodes import LITERALS, Block, Jump, Loop, Try, With
from autograph_passes._source.templates import Argument
from autograph_passes.passes._function import Function

# CPython refuses more than 20 nested blocks. The exceptions pass needs one of them.
_MOST_BLOCKS = 18

# With a plain test, no operator is called: plain Python in a trace has to stay fast.
_IF = """
IF = TEST
if IF is True or IF is not False and (IF := START): THEN
"""
_ELSE = "if IF is False or IF is not True and IF.otherwise(): ELSE\n"
_END = "if IF is not True and IF is not False: IF.end()"


def rewrite(function: Function) -> None:
    """Run this pass."""
    _ControlFlow(function).block(function.node.body, depth=0)


@dataclass
class _Summary:
    """What a stretch of code does, as far as the statement around it cares."""

    assigned: set[str] = field(default_factory=set)
    initialised_flags: set[str] = field(default_factory=set)
    # Why the code cannot run under a traced test: `yield`, or a jump that was left as it is.
    obstacles: set[str] = field(default_factory=set)
    # How deep it nests the blocks that CPython counts.
    height: int = 0
    has_raise: bool = False

    def add(self, other: "_Summary") -> None:
        self.assigned |= other.assigned
        self.initialised_flags |= other.initialised_flags
        self.obstacles |= other.obstacles
        self.height = max(self.height, other.height)
        self.has_raise |= other.has_raise


class _ControlFlow:
    def __init__(self, function: Function) -> None:
        self.function = function
        self._may_suspend = any(map(suspends, function.node.body))
        # The stop flag, or None, of each loop around the statement being rewritten.
        self._loops: list[str | None] = []

    def block(self, block: Block, depth: int) -> _Summary:
        summary = _Summary()
        block[:] = [new for old in block for new in self._statement(old, summary, depth)]
        return summary

    def _statement(self, node: ast.stmt, outer: _Summary, depth: int) -> Block:
        own = _Summary(header_names(node).assigned, has_raise=isinstance(node, ast.Raise))
        if flag := self.function.initialisers.get(node):
            own.initialised_flags.add(flag)
        if isinstance(node, Jump):
            own.obstacles.add(type(node).__name__.lower())
        if self._may_suspend and suspends(node):
            own.obstacles.add("yield")
        if isinstance(node, Try | ast.Match):
            for clause in node.cases if isinstance(node, ast.Match) else node.handlers:
                own.assigned |= header_names(clause).assigned

        nesting, rewritten = _blocks_opened_by(node), [node]
        if isinstance(node, ast.For | ast.While):
            rewritten = self._loop(node, own, depth + nesting)
        elif isinstance(node, ast.If):
            rewritten = self._if(node, own, depth)
        else:
            for block in blocks(node):
                own.add(self.block(block, depth + nesting))
        own.height += nesting
        outer.add(own)
        return rewritten

    def _if(self, node: ast.If, own: _Summary, depth: int) -> Block:
        function, raises = self.function, is_check(node)
        branches = [self.block(block, depth) for block in blocks(node)]
        inner = _Summary(obstacles=set(own.obstacles))
        for branch in branches:
            inner.add(branch)
        if inner.obstacles:
            own.add(inner)
            node.test = self._must_be_plain(node.test, inner)
            return [node]
        name, guard = function.namer.new("if"), function.guards.get(node)
        for block, branch in zip(blocks(node), branches, strict=True):
            if branch.has_raise and depth + branch.height < _MOST_BLOCKS:
                block[:] = function.statements(
                    "with ag.failing(IF): BODY", node, IF=name, BODY=list(block)
                )
                inner.height = max(inner.height, branch.height + 1)
        own.add(inner)
        closure, options = self._variables(node, inner, function.live.after[node], guard)
        if self._loops and (stop := self._loops[-1]) and stop in {guard, *inner.assigned}:
            options["stop"] = stop
        test_value = function.expression("X", node, X=name)
        options |= {"guards": guard or "", "raises": raises}
        return function.statements(
            _IF + _ELSE * bool(node.orelse) + _END,
            node,
            IF=name,
            TEST=node.test,
            START=function.call("branch", node, test_value, *closure, **options),
            THEN=node.body,
            ELSE=node.orelse,
        )

    def _loop(self, node: ast.For | ast.While, own: _Summary, depth: int) -> Block:
        function = self.function
        stop = function.stop_flags.get(node)
        final_break = [node.body.pop()] if stop and isinstance(node, ast.For) else []
        appended = _only_appended_to(node.body) if isinstance(node, ast.For) else set()
        self._loops.append(stop)
        body = self.block(node.body, depth)
        self._loops.pop()
        orelse = self.block(node.orelse, depth)
        body.obstacles |= own.obstacles
        own.add(body)
        own.obstacles -= {"break", "continue"}
        stageable = _Summary(set(own.assigned), set(body.initialised_flags))
        own.add(orelse)
        if body.obstacles:
            node.body += final_break
            if isinstance(node, ast.While):
                node.test = self._must_be_plain(node.test, body)
            else:
                node.iter = function.through("fixed_length", node.iter)
            return [node]

        between = function.live.between[node]
        closure, options = self._variables(node, stageable, between, stop)
        only_inside = (between - function.live.on_exit[node]) & stageable.assigned
        options |= {"dead_on_exit": self._listed(only_inside), "stop": stop or ""}
        name = function.namer.new("loop")
        # The `with` lets the operator start over when the body cannot be staged as it is.
        wanted = stop or not (isinstance(node, ast.For) and isinstance(node.iter, LITERALS))
        retries = bool(wanted) and depth + body.height + 2 < _MOST_BLOCKS
        own.height += 2 * retries
        if isinstance(node, ast.For):
            options |= {
                "appends": self._listed(appended - stageable.assigned - function.namer.generated),
                "too_deep": not retries,
            }
            start = function.call("For", node, node.iter, *closure, **options)
            node.iter = function.expression("X", node, X=name)
        else:
            start = function.call("While", node, *closure, **options)
            node.test = function.expression(
                "(GO := X.failed or TEST) is True and X.is_plain or X.again(GO)",
                node,
                X=name,
                GO=function.namer.new("test"),
                TEST=node.test,
            )
        template = "X = START\n" + ("while X.pending:\n with X: LOOP" if retries else "LOOP")
        # No `break` is left in the body, so the `else` always follows.
        after, node.orelse = node.orelse, []
        return [*function.statements(template, node, X=name, START=start, LOOP=[node]), *after]

    def _must_be_plain(self, test: ast.expr, summary: _Summary) -> ast.expr:
        return self.function.call("plain", test, test, min(summary.obstacles))

    def _variables(
        self, at: ast.stmt, summary: _Summary, live: Live, flag: str | None
    ) -> tuple[list[ast.expr], dict[str, Argument]]:
        """The arguments that tell an operator what the code under it assigns, and what for."""
        function = self.function
        assigned = (summary.assigned | ({flag} if flag else set())) - function.names.globals
        flags = (assigned & function.flags.keys()) - summary.initialised_flags
        result = {name for name in assigned if name == function.result}
        users = assigned - function.namer.generated
        if not (names := users | flags | result):
            return [], {}
        # Read only by a nested function, or only after a jump: may be unset on other paths.
        optional = users & function.names.captured
        optional = optional.union(*(users & function.flags[flag] for flag in flags)) - live
        optional |= users & function.names.maybe_writes
        carried = (users & live) | optional
        dead_after = {
            flag: self._listed(dead)
            for flag in sorted(flags)
            if (dead := carried - function.flags[flag] - function.names.captured)
        }
        return [function.closure_over(names, at)], {
            "dead": self._listed(users - carried),
            "optional": self._listed(optional),
            "result": "".join(result),
            "dead_after": dead_after,
        }

    def _listed(self, names: Iterable[str]) -> str:
        return " ".join(sorted(map(self.function.mangled, names)))


def _blocks_opened_by(node: ast.stmt) -> int:
    if isinstance(node, Try):
        return 2 * bool(node.handlers) + bool(node.finalbody)
    return len(node.items) if isinstance(node, With) else int(isinstance(node, Loop))


def _only_appended_to(body: Block) -> set[str]:
    """The variables whose only use in `body` is to call their `append`."""
    methods = [
        statement.value.func
        for statement in walk_statements(body)
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    ]
    appends: Counter[str] = Counter()
    for method in methods:
        # The calls pass puts the method into a fast path.
        plain = method.body if isinstance(method, ast.IfExp) else method
        if isinstance(plain, ast.Attribute) and plain.attr == "append":
            appends += _uses([method]) if isinstance(plain.value, ast.Name) else Counter()
    uses = _uses(body) if appends else appends
    return {name for name, count in appends.items() if uses[name] == count}


def _uses(trees: Iterable[ast.AST]) -> Counter[str]:
    nodes = (node for tree in trees for node in ast.walk(tree))
    return Counter(node.id for node in nodes if isinstance(node, ast.Name))
