"""Which of a function's variables a piece of its code reads and writes."""

from dataclasses import dataclass, field

from autograph_passes._source.nodes import FUNCTIONS, Node, gast

_BLOCK_FIELDS = {"body", "orelse", "finalbody", "handlers", "cases"}
_FRAME_READERS = {"locals", "vars", "dir", "eval", "exec"}


@dataclass
class Names:
    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    # Written on some paths only: by a walrus that may be skipped, or by a nested function.
    maybe_writes: set[str] = field(default_factory=set)
    # Used by a nested function, at a time that is not known.
    captured: set[str] = field(default_factory=set)
    globals: set[str] = field(default_factory=set)
    nonlocals: set[str] = field(default_factory=set)
    reads_frame: bool = False

    @property
    def assigned(self) -> set[str]:
        return self.writes | self.maybe_writes


def names_in(*nodes: Node) -> Names:
    """The names that `nodes` use, the statements under them included."""
    collector = _Collector()
    for node in nodes:
        collector.visit(node)
    return collector.names


def header_names(statement: Node) -> Names:
    """The names that `statement` uses, apart from the statements under it."""
    if isinstance(statement, (*FUNCTIONS, gast.ClassDef)) or _BLOCK_FIELDS.isdisjoint(
        statement._fields
    ):
        return names_in(statement)
    parts = [value for name, value in gast.iter_fields(statement) if name not in _BLOCK_FIELDS]
    flat = [item for part in parts for item in (part if isinstance(part, list) else [part])]
    return names_in(*(item for item in flat if isinstance(item, gast.AST)))


def parameters(function: Node) -> list[Node]:
    args = function.args
    starred = [arg for arg in (args.vararg, args.kwarg) if arg]
    return [*args.posonlyargs, *args.args, *args.kwonlyargs, *starred]


def defaults(function: Node) -> list[Node]:
    return [value for value in (*function.args.defaults, *function.args.kw_defaults) if value]


def reads_frame(call: Node) -> bool:
    """Whether `call` looks at its caller's variables, as `locals()` does."""
    name = getattr(call.func, "id", None)
    return name in _FRAME_READERS and len(call.args) <= (name in ("eval", "exec"))


class _Collector(gast.NodeVisitor):  # type: ignore[misc]
    def __init__(self) -> None:
        self.names = Names()
        self.may_be_skipped = False

    def visit_all(self, nodes: list[Node]) -> None:
        for node in nodes:
            if node is not None:
                self.visit(node)

    def visit_optional(self, nodes: list[Node]) -> None:
        before, self.may_be_skipped = self.may_be_skipped, True
        self.visit_all(nodes)
        self.may_be_skipped = before

    def visit_Name(self, node: Node) -> None:
        if not isinstance(node.ctx, gast.Load):
            self.names.writes.add(node.id)
        if not isinstance(node.ctx, gast.Store):
            self.names.reads.add(node.id)

    def visit_Constant(self, node: Node) -> None:
        pass

    def visit_Call(self, node: Node) -> None:
        self.names.reads_frame |= reads_frame(node)
        self.generic_visit(node)

    def visit_AugAssign(self, node: Node) -> None:
        if isinstance(node.target, gast.Name):
            self.names.reads.add(node.target.id)
        self.generic_visit(node)

    def visit_Assign(self, node: Node) -> None:
        if isinstance(node.value, gast.GeneratorExp):
            # Kept for later, it reads its variables when it is run.
            self.names.captured |= names_in(node.value).reads
        self.generic_visit(node)

    def visit_AnnAssign(self, node: Node) -> None:
        if node.value is not None or not isinstance(node.target, gast.Name):
            self.visit_all([node.value, node.target])

    def visit_NamedExpr(self, node: Node) -> None:
        self.visit(node.value)
        if self.may_be_skipped:
            self.names.maybe_writes.add(node.target.id)
        else:
            self.names.writes.add(node.target.id)

    def visit_BoolOp(self, node: Node) -> None:
        self.visit(node.values[0])
        self.visit_optional(node.values[1:])

    def visit_IfExp(self, node: Node) -> None:
        self.visit(node.test)
        self.visit_optional([node.body, node.orelse])

    def visit_Compare(self, node: Node) -> None:
        self.visit_all([node.left, node.comparators[0]])
        self.visit_optional(node.comparators[1:])

    def visit_Assert(self, node: Node) -> None:
        self.visit_optional([node.test, node.msg])

    def visit_alias(self, node: Node) -> None:
        self.names.writes.add(node.asname or node.name.partition(".")[0])

    def visit_Global(self, node: Node) -> None:
        self.names.globals.update(node.names)

    def visit_Nonlocal(self, node: Node) -> None:
        self.names.nonlocals.update(node.names)

    def visit_MatchAs(self, node: Node) -> None:
        if name := getattr(node, "name", None) or getattr(node, "rest", None):
            self.names.writes.add(name)
        self.generic_visit(node)

    visit_MatchStar = visit_MatchMapping = visit_MatchAs

    def visit_FunctionDef(self, node: Node) -> None:
        self.visit_all([*node.decorator_list, *defaults(node), node.returns])
        self.visit_all([parameter.annotation for parameter in parameters(node)])
        self.names.writes.add(node.name)
        self.capture(node, names_in(*node.body))

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Lambda(self, node: Node) -> None:
        self.visit_all(defaults(node))
        self.capture(node, names_in(node.body))

    def capture(self, function: Node, inner: Names) -> None:
        own = (inner.writes - inner.nonlocals) | inner.globals
        own.update(parameter.id for parameter in parameters(function))
        self.names.captured |= (inner.reads | inner.captured | inner.nonlocals) - own
        self.names.maybe_writes |= (inner.nonlocals | inner.maybe_writes) - own

    def visit_ClassDef(self, node: Node) -> None:
        self.visit_all([*node.decorator_list, *node.bases, *node.keywords])
        self.names.writes.add(node.name)
        self.absorb(inner := names_in(*node.body), hidden=set())
        self.names.maybe_writes |= inner.nonlocals

    def visit_ListComp(self, node: Node) -> None:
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
