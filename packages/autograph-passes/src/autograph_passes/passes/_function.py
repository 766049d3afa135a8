"""What the passes share while they rewrite one function."""

import ast
from collections import Counter
from collections.abc import Iterable
from typing import Any

from autograph_passes._analysis.blocks import blocks
from autograph_passes._analysis.liveness import Live, analyse_liveness
from autograph_passes._analysis.scopes import names_in, parameters
from autograph_passes._source import nodes, templates
from autograph_passes._source.nodes import Block, Located
from autograph_passes._source.templates import Argument, Part


class Namer:
    """Makes up names that the user's code does not use."""

    def __init__(self, tree: ast.AST) -> None:
        self.generated: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._taken = {
            text
            for node in ast.walk(tree)
            for value in vars(node).values()
            for text in (value if isinstance(value, list) else [value])
            if isinstance(text, str)
        }
        self.operators = self.new("ag", numbered=False)

    def new(self, stem: str, *, numbered: bool = True) -> str:
        """An unused name that starts with `stem`."""
        name = stem
        while numbered or name in self._taken:
            numbered = False
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        self.generated.add(name)
        return name

    def number(self) -> int:
        """A number that tells one expression from the others in the function."""
        self._counts[""] += 1
        return self._counts[""]


class Function:
    """A `def` being rewritten. The functions nested in it each have their own."""

    def __init__(self, node: nodes.Function, namer: Namer, owner: str, recursive: bool) -> None:
        self.node = node
        self.namer = namer
        self.recursive = recursive
        self.names = names_in(*node.body)
        self.uses_operators = False
        variables = self.names.assigned | {parameter.arg for parameter in parameters(node)}
        self.live = analyse_liveness(node, frozenset(self.names.nonlocals), frozenset(variables))
        # The flags that stand for jumps, each with the variables live where its jumps land.
        self.flags: dict[str, Live] = {}
        # The flag that a statement first sets, that an `if` tests, and that ends a loop.
        self.initialisers: dict[ast.stmt, str] = {}
        self.guards: dict[ast.stmt, str] = {}
        self.stop_flags: dict[ast.stmt, str] = {}
        # The variable that holds the return value.
        self.result: str | None = None
        # Expressions of which only the truth is used.
        self.tests: set[ast.expr] = set()
        # Conditional expressions of which only the `else` is still to be rewritten.
        self.fast_paths: set[ast.AST] = set()
        self._owner = owner.lstrip("_")

    def statements(self, template: str, at: Located, **parts: Part) -> Block:
        """Fill a template, in which `ag` stands for the operators."""
        self.uses_operators |= "ag." in template
        block = templates.statements(template, at, ag=self.namer.operators, **parts)
        live = self.live.after.get(at, frozenset())
        for statement in block:
            self._note_liveness(statement, live)
        return block

    def _note_liveness(self, statement: ast.stmt, live: Live) -> None:
        if statement not in self.live.after:
            self.live.after[statement] = live
            for block in blocks(statement):
                for inner in block:
                    self._note_liveness(inner, live)

    def expression(self, template: str, at: Located, **parts: Part) -> ast.expr:
        """Like `statements`, for one expression."""
        self.uses_operators |= "ag." in template
        return templates.expression(template, at, ag=self.namer.operators, **parts)

    def call(self, operator: str, at: Located, /, *args: Argument, **kwargs: Argument) -> ast.expr:
        """A call of a run-time operator. Keywords that are empty or false are left out."""
        return templates.call(self.expression(f"ag.{operator}", at), at, args, kwargs)

    def called(self, call: ast.Call) -> ast.expr:
        """What the user wrote before the parentheses, which the `calls` pass may have wrapped."""
        if isinstance(call.func, ast.Call) and self.is_operator_call(call.func):
            return call.func.args[0]
        return call.func

    def through(self, operator: str, value: ast.expr) -> ast.expr:
        """`value`, passed through a run-time operator."""
        return self.call(operator, value, value)

    def fast_path(
        self, variables: Iterable[str], plain: ast.expr, general: ast.expr, also: str = ""
    ) -> ast.expr:
        """`plain` if these variables hold plain values and `also` holds, or else `general`."""
        tests = [
            f"{name} is False" if name in self.flags else f"ag.type({name}) in ag.scalars"
            for name in variables
        ]
        tests += [also] * bool(also)
        choice = self.expression(
            f"PLAIN if {' and '.join(tests)} else GENERAL", general, PLAIN=plain, GENERAL=general
        )
        self.fast_paths.add(choice)
        return choice

    def is_operator_call(self, node: ast.Call) -> bool:
        """Whether an earlier pass made this call."""
        owner = node.func.value if isinstance(node.func, ast.Attribute) else None
        return nodes.is_variable(owner, self.namer.operators)

    def closure_over(self, names: Iterable[str], at: Located) -> ast.expr:
        """A lambda whose closure gives an operator the cells of these variables."""
        variables = [self.expression("X", at, X=name) for name in sorted(names)]
        return self.expression("lambda: [X]", at, X=variables)

    def mangled(self, name: str) -> str:
        """The name by which the compiled code knows a variable."""
        private = self._owner and name.startswith("__") and not name.endswith("__")
        return f"_{self._owner}{name}" if private else name

    def preamble_length(self) -> int:
        """1 if the body opens with a docstring, which has to stay first."""
        return int(ast.get_docstring(self.node, clean=False) is not None)


class ScopeTransformer(ast.NodeTransformer):
    """Visits the code that runs in one function, its lambdas and comprehensions included."""

    def __init__(self, function: Function) -> None:
        self.function = function

    def run(self) -> None:
        """Rewrite the function's body."""
        self.function.node.body = self.visit_each(self.function.node.body)

    def visit(self, node: ast.AST) -> Any:
        """Rewrite a node."""
        if isinstance(node, ast.IfExp) and node in self.function.fast_paths:
            self.function.tests.update([node.orelse] if node in self.function.tests else [])
            node.orelse = self.visit(node.orelse)
            return node
        return super().visit(node)

    def visit_each(self, items: Iterable[ast.AST | None]) -> list[Any]:
        """The rewritten items. A statement may become several."""
        visited = [node and self.visit(node) for node in items]
        return [each for item in visited for each in (item if isinstance(item, list) else [item])]

    def visit_FunctionDef(self, node: nodes.Function) -> ast.stmt:
        """Only a nested function's decorators and defaults run in this one."""
        node.decorator_list = self.visit_each(node.decorator_list)
        node.args.defaults = self.visit_each(node.args.defaults)
        node.args.kw_defaults = self.visit_each(node.args.kw_defaults)
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.stmt:
        """A class's body is left as it is."""
        node.decorator_list = self.visit_each(node.decorator_list)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        """An annotation is left as it is."""
        node.value = node.value and self.visit(node.value)
        return node

    def _leave_alone(self, node: ast.AST) -> ast.AST:
        return node

    visit_TypeAlias = visit_MatchValue = visit_MatchMapping = visit_MatchClass = _leave_alone
    visit_Constant = _leave_alone
