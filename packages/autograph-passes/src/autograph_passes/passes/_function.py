"""What the passes share while they rewrite one function."""

from collections import Counter
from typing import Any

from autograph_passes._analysis.liveness import Live, annotate_liveness
from autograph_passes._analysis.scopes import defaults, names_in, parameters
from autograph_passes._source import templates
from autograph_passes._source.nodes import Node, gast


class Namer:
    """Makes up names that the user's code does not use."""

    def __init__(self, tree: Node) -> None:
        self.generated: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._taken = {
            text
            for node in gast.walk(tree)
            for value in vars(node).values()
            for text in (value if isinstance(value, list) else [value])
            if isinstance(text, str)
        }
        self.operators = self.new("ag", numbered=False)

    def new(self, stem: str, *, numbered: bool = True) -> str:
        name = stem
        while numbered or name in self._taken:
            numbered = False
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        self.generated.add(name)
        return name

    def number(self) -> int:
        self._counts[""] += 1
        return self._counts[""]


class Function:
    """A `def` being rewritten. The functions nested in it each have their own."""

    def __init__(self, node: Node, namer: Namer, owner: str, recursive: bool) -> None:
        self.node = node
        self.namer = namer
        self.recursive = recursive
        self.names = names_in(*node.body)
        self.uses_operators = False
        # The flags that stand for jumps, each with the variables live where its jumps land.
        self.flags: dict[str, Live] = {}
        self.result: str | None = None
        self._owner = owner.lstrip("_")
        always_live = set(self.names.nonlocals)
        if self.names.reads_frame:
            always_live |= self.names.assigned | {name.id for name in parameters(node)}
        annotate_liveness(node, frozenset(always_live))

    def statements(self, template: str, at: Node, **parts: Any) -> list[Node]:
        """Fill a template, in which `ag` stands for the operators."""
        self.uses_operators |= "ag." in template
        return templates.statements(template, at, ag=self.namer.operators, **parts)

    def expression(self, template: str, at: Node, **parts: Any) -> Node:
        self.uses_operators |= "ag." in template
        return templates.expression(template, at, ag=self.namer.operators, **parts)

    def mangled(self, name: str) -> str:
        private = self._owner and name.startswith("__") and not name.endswith("__")
        return f"_{self._owner}{name}" if private else name

    def preamble_length(self) -> int:
        """1 if the body opens with a docstring, which has to stay first."""
        first = self.node.body[0]
        return int(
            isinstance(first, gast.Expr) and isinstance(getattr(first.value, "value", None), str)
        )


class ScopeTransformer(gast.NodeTransformer):  # type: ignore[misc]
    """Visits the code that runs in one function, its lambdas and comprehensions included."""

    def __init__(self, function: Function) -> None:
        self.function = function

    def run(self) -> None:
        self.function.node.body = self.visit_each(self.function.node.body)

    def visit_each(self, nodes: list[Node]) -> list[Node]:
        return [node and self.visit(node) for node in nodes]

    def visit_FunctionDef(self, node: Node) -> Node:
        node.decorator_list = self.visit_each(node.decorator_list)
        if defaults(node):
            node.args.defaults = self.visit_each(node.args.defaults)
            node.args.kw_defaults = self.visit_each(node.args.kw_defaults)
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: Node) -> Node:
        node.decorator_list = self.visit_each(node.decorator_list)
        return node

    def visit_AnnAssign(self, node: Node) -> Node:
        node.value = node.value and self.visit(node.value)
        return node

    def leave_alone(self, node: Node) -> Node:
        return node

    visit_TypeAlias = visit_Name = visit_Constant = leave_alone
