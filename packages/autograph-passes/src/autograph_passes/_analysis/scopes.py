"""Which of a function's variables a piece of its code reads and writes."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field

from autograph_passes._source.nodes import Comprehension, Function

_BLOCK_FIELDS = {"body", "orelse", "finalbody", "handlers", "cases"}
_FRAME_READERS = {"locals", "vars", "dir", "eval", "exec"}


@dataclass
class Names:
    """How a piece of code uses variables."""

    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    # Written on some paths only: by a walrus that may be skipped, or by a nested function.
    maybe_writes: set[str] = field(default_factory=set)
    # Used by a nested function, at a time that is not known.
    captured: set[str] = field(default_factory=set)
    # By `del`, or at the end of an `except ... as` clause.
    deleted: set[str] = field(default_factory=set)
    globals: set[str] = field(default_factory=set)
    nonlocals: set[str] = field(default_factory=set)
    reads_frame: bool = False

    @property
    def assigned(self) -> set[str]:
        """The variables that it may write."""
        return self.writes | self.maybe_writes


def names_in(*nodes: ast.AST) -> Names:
    """The names that `nodes` use, the statements under them included."""
    collector = _Collector()
    for node in nodes:
        collector.visit(node)
    return collector.names


def header_names(statement: ast.stmt | ast.match_case | ast.ExceptHandler) -> Names:
    """The names that `statement` uses, apart from the statements under it."""
    if isinstance(statement, Function | ast.ClassDef) or _BLOCK_FIELDS.isdisjoint(
        statement._fields
    ):
        return names_in(statement)
    parts = [value for name, value in ast.iter_fields(statement) if name not in _BLOCK_FIELDS]
    flat = [item for part in parts for item in (part if isinstance(part, list) else [part])]
    names = names_in(*(item for item in flat if isinstance(item, ast.AST)))
    if isinstance(statement, ast.ExceptHandler) and statement.name:
        names.writes.add(statement.name)
    return names


def parameters(function: Function | ast.Lambda) -> list[ast.arg]:
    """All the parameters, of any kind."""
    args = function.args
    starred = [arg for arg in (args.vararg, args.kwarg) if arg]
    return [*args.posonlyargs, *args.args, *args.kwonlyargs, *starred]


def defaults(function: Function | ast.Lambda) -> list[ast.expr]:
    """The default values of the parameters."""
    return [value for value in (*function.args.defaults, *function.args.kw_defaults) if value]


def reads_frame(call: ast.Call) -> bool:
    """Whether `call` looks at its caller's variables, as `locals()` does."""
    name = call.func.id if isinstance(call.func, ast.Name) else None
    return name in _FRAME_READERS and len(call.args) <= (name in ("eval", "exec"))


class _Collector(ast.NodeVisitor):
    def __init__(self) -> None:
        self.names = Names()
        self.may_be_skipped = False

    def visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in nodes:
            if node is not None:
                self.visit(node)

    def visit_optional(self, nodes: Iterable[ast.AST | None]) -> None:
        before, self.may_be_skipped = self.may_be_skipped, True
        self.visit_all(nodes)
        self.may_be_skipped = before

    def visit_Name(self, node: ast.Name) -> None:
        if not isinstance(node.ctx, ast.Load):
            self.names.writes.add(node.id)
        if not isinstance(node.ctx, ast.Store):
            self.names.reads.add(node.id)
        if isinstance(node.ctx, ast.Del):
            self.names.deleted.add(node.id)

    def visit_Constant(self, node: ast.Constant) -> None:
        pass

    def visit_Call(self, node: ast.Call) -> None:
        self.names.reads_frame |= reads_frame(node)
        self.generic_visit(node)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name):
            self.names.reads.add(node.target.id)
        self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> None:
        if isinstance(node.value, ast.GeneratorExp):
            # Kept for later, it reads its variables when it is run.
            self.names.captured |= names_in(node.value).reads
        self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None or not isinstance(node.target, ast.Name):
            self.visit_all([node.value, node.target])

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        self.visit(node.value)
        if self.may_be_skipped:
            self.names.maybe_writes.add(node.target.id)
        else:
            self.names.writes.add(node.target.id)

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        self.visit(node.values[0])
        self.visit_optional(node.values[1:])

    def visit_IfExp(self, node: ast.IfExp) -> None:
        self.visit(node.test)
        self.visit_optional([node.body, node.orelse])

    def visit_Compare(self, node: ast.Compare) -> None:
        self.visit_all([node.left, node.comparators[0]])
        self.visit_optional(node.comparators[1:])

    def visit_Assert(self, node: ast.Assert) -> None:
        self.visit_optional([node.test, node.msg])

    def visit_alias(self, node: ast.alias) -> None:
        self.names.writes.add(node.asname or node.name.partition(".")[0])

    def visit_Global(self, node: ast.Global) -> None:
        self.names.globals.update(node.names)

    def visit_Nonlocal(self, node: ast.Nonlocal) -> None:
        self.names.nonlocals.update(node.names)

    def visit_MatchAs(
        self, node: ast.MatchAs | ast.MatchStar | ast.MatchMapping | ast.ExceptHandler
    ) -> None:
        if name := node.rest if isinstance(node, ast.MatchMapping) else node.name:
            self.names.writes.add(name)
            self.names.deleted.update([name] if isinstance(node, ast.ExceptHandler) else [])
        self.generic_visit(node)

    visit_MatchStar = visit_MatchMapping = visit_ExceptHandler = visit_MatchAs

    def visit_FunctionDef(self, node: Function) -> None:
        self.visit_all([*node.decorator_list, *defaults(node), node.returns])
        self.visit_all([parameter.annotation for parameter in parameters(node)])
        self.names.writes.add(node.name)
        self.capture(node, names_in(*node.body))

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self.visit_all(defaults(node))
        self.capture(node, names_in(node.body))

    def capture(self, function: Function | ast.Lambda, inner: Names) -> None:
        own = (inner.writes - inner.nonlocals) | inner.globals
        own.update(parameter.arg for parameter in parameters(function))
        self.names.captured |= (inner.reads | inner.captured | inner.nonlocals) - own
        self.names.deleted |= inner.deleted - own
        self.names.maybe_writes |= (inner.nonlocals | inner.maybe_writes) - own

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self.visit_all([*node.decorator_list, *node.bases, *node.keywords])
        self.names.writes.add(node.name)
        self.absorb(inner := names_in(*node.body), hidden=set())
        self.names.maybe_writes |= inner.nonlocals

    def visit_ListComp(self, node: Comprehension) -> None:
        self.visit(node.generators[0].iter)
        inner = _Collector()
        inner.may_be_skipped = True
        inner.generic_visit(node)
        self.absorb(inner.names, hidden=inner.names.writes)

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def absorb(self, inner: Names, hidden: set[str]) -> None:
        self.names.reads |= inner.reads - hidden
        self.names.captured |= inner.captured - hidden
        self.names.maybe_writes |= inner.maybe_writes
        self.names.reads_frame |= inner.reads_frame
