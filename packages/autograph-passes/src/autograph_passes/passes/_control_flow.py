"""Put `if`, `while` and `for` under the operators, which run them natively or stage them.

No block becomes a function: under a traced test, the operator steers the function's own frame
through both branches, or through a loop's body, while the back end records.
"""

from collections import Counter
from dataclasses import dataclass, field

from autograph_passes._analysis.blocks import blocks, is_check, suspends, walk_statements
from autograph_passes._analysis.scopes import header_names
from autograph_passes._source.nodes import LOOPS, TRIES, WITHS, Node, gast
from autograph_passes.passes._function import Function

# CPython refuses more than 20 nested blocks; the exceptions pass needs one of them.
_MOST_BLOCKS = 18


def rewrite(function: Function) -> None:
    _ControlFlow(function).block(function.node.body, depth=0)


@dataclass
class _Summary:
    """What a stretch of code does, as far as the statement around it cares."""

    assigned: set[str] = field(default_factory=set)
    initialised_flags: set[str] = field(default_factory=set)
    # Why the code cannot run under a traced test: `yield`, or a jump that was left as it is.
    obstacles: set[str] = field(default_factory=set)
    height: int = 0

    def add(self, other: "_Summary") -> None:
        self.assigned |= other.assigned
        self.initialised_flags |= other.initialised_flags
        self.obstacles |= other.obstacles
        self.height = max(self.height, other.height)


class _ControlFlow:
    def __init__(self, function: Function) -> None:
        self.function = function
        self._may_suspend = any(map(suspends, function.node.body))
        # The stop flag, or None, of each loop around the statement being rewritten.
        self._loops: list[str | None] = []

    def block(self, block: list[Node], depth: int) -> _Summary:
        summary, rewritten = _Summary(), []
        for statement in block:
            rewritten += self._statement(statement, summary, depth)
        block[:] = rewritten
        return summary

    def _statement(self, node: Node, outer: _Summary, depth: int) -> list[Node]:
        own = _Summary(assigned=header_names(node).assigned)
        if hasattr(node, "initialises"):
            own.initialised_flags.add(node.initialises)
        if isinstance(node, (gast.Return, gast.Break, gast.Continue)):
            own.obstacles.add(type(node).__name__.lower())
        if self._may_suspend and suspends(node):
            own.obstacles.add("yield")
        for clause in [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]:
            own.assigned |= header_names(clause).assigned

        nesting = _blocks_opened_by(node)
        if isinstance(node, (gast.For, gast.While)):
            rewritten = self._loop(node, own, depth + nesting)
        else:
            inner = _Summary(obstacles=set(own.obstacles))
            raises = isinstance(node, gast.If) and is_check(node)
            for block in blocks(node):
                inner.add(self.block(block, depth + nesting))
            rewritten = self._if(node, inner, raises) if isinstance(node, gast.If) else [node]
            own.add(inner)
        own.height += nesting
        outer.add(own)
        return rewritten

    def _if(self, node: Node, inner: _Summary, raises: bool) -> list[Node]:
        if inner.obstacles:
            node.test = self._must_be_plain(node.test, inner)
            return [node]
        guard = getattr(node, "guards", None)
        options = self._variables(inner, node.live_after, guard)
        if options and self._loops:
            stop = self._loops[-1]
            options += f", stop={stop!r}" if stop in {guard, *inner.assigned} - {None} else ""
            options += ", in_loop=True"
        options += f", guards={guard!r}" * bool(guard) + ", raises=True" * raises
        template = f"IF = ag.If(TEST{options})\nif IF.then(): THEN\n"
        template += "if IF.otherwise(): ELSE\n" * bool(node.orelse) + "IF.end()"
        name = self.function.namer.new("if")
        return self.function.statements(
            template, node, IF=name, TEST=node.test, THEN=node.body, ELSE=node.orelse
        )

    def _loop(self, node: Node, own: _Summary, depth: int) -> list[Node]:
        stop = getattr(node, "stop_flag", None)
        is_for = isinstance(node, gast.For)
        final_break = [node.body.pop()] if stop and is_for else []
        appended = _only_appended_to(node.body) if is_for else set()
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
            if not is_for:
                node.test = self._must_be_plain(node.test, body)
            return [node]

        options = self._variables(stageable, node.live_between, stop)
        if inner := (node.live_between - node.live_on_exit) & stageable.assigned:
            options += f", dead_on_exit={self._listed(inner)!r}"
        options += f", stop={stop!r}" * bool(stop)
        # The `with` lets the operator start over when the body cannot take a traced index.
        wanted = stop or (is_for and not _is_literal(node.iter))
        retries = bool(wanted) and depth + body.height < _MOST_BLOCKS
        own.height += retries
        if is_for:
            if appended := appended - stageable.assigned:
                options += f", appends={self._listed(appended)!r}"
            options += ", retries=False" * (not retries)
            template = f"LOOP = ag.For(HEAD{options})\nfor TARGET in LOOP:\n"
        else:
            test = "LOOP.failed() or (HEAD)" if retries else "HEAD"
            template = f"LOOP = ag.While({options[2:]})\nwhile LOOP.again({test}):\n"
        template += " with LOOP: BODY" if retries else " BODY"
        start, loop = self.function.statements(
            template,
            node,
            LOOP=self.function.namer.new("loop"),
            HEAD=node.iter if is_for else node.test,
            TARGET=getattr(node, "target", None),
            BODY=node.body,
        )
        loop.orelse = node.orelse
        return [start, loop]

    def _must_be_plain(self, test: Node, summary: _Summary) -> Node:
        return self.function.expression(f"ag.plain(X, {min(summary.obstacles)!r})", test, X=test)

    def _variables(self, summary: _Summary, live: frozenset[str], flag: str | None) -> str:
        """The arguments that tell an operator what the code under it assigns, and what for."""
        function = self.function
        assigned = (summary.assigned | ({flag} if flag else set())) - function.names.globals
        flags = (assigned & function.flags.keys()) - summary.initialised_flags
        result = assigned & {function.result}
        users = assigned - function.namer.generated
        if not (names := users | flags | result):
            return ""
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
        options = {
            "dead": self._listed(users - carried),
            "optional": self._listed(optional),
            "result": "".join(result),
            "dead_after": dead_after,
        }
        keywords = "".join(f", {name}={value!r}" for name, value in options.items() if value)
        return f", lambda: [{', '.join(sorted(names))}]{keywords}"

    def _listed(self, names: set[str] | frozenset[str]) -> str:
        return " ".join(sorted(map(self.function.mangled, names)))


def _blocks_opened_by(node: Node) -> int:
    if isinstance(node, TRIES):
        return 2 * bool(node.handlers) + bool(node.finalbody)
    return len(node.items) if isinstance(node, WITHS) else int(isinstance(node, LOOPS))


def _is_literal(iterable: Node) -> bool:
    return isinstance(iterable, (gast.List, gast.Tuple, gast.Set, gast.Dict, gast.Constant))


def _only_appended_to(body: list[Node]) -> set[str]:
    """The variables whose only use in `body` is to call their `append`."""
    calls = [
        statement.value.func
        for statement in walk_statements(body)
        if isinstance(statement, gast.Expr) and isinstance(statement.value, gast.Call)
    ]
    # The calls pass may have wrapped the method.
    methods = [call.args[0] if getattr(call, "args", None) else call for call in calls]
    appends = Counter(
        method.value.id
        for method in methods
        if getattr(method, "attr", None) == "append" and isinstance(method.value, gast.Name)
    )
    if not appends:
        return set()
    uses = Counter(getattr(node, "id", None) for each in body for node in gast.walk(each))
    return {name for name, count in appends.items() if uses[name] == count}
