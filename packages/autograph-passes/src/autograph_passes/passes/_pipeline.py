"""The passes in their order, and the running of them over a definition."""

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from autograph_passes._analysis.blocks import walk_statements
from autograph_passes._analysis.scopes import reads_frame
from autograph_passes._errors import ConversionError
from autograph_passes._source import nodes
from autograph_passes._source.compiling import as_def
from autograph_passes._source.reading import Definition
from autograph_passes.passes import (
    _asserts,
    _breaks,
    _calls,
    _comprehensions,
    _continues,
    _control_flow,
    _exceptions,
    _expressions,
    _fast_paths,
    _returns,
    _values,
)
from autograph_passes.passes._function import Function, Namer, ScopeTransformer


@dataclass(frozen=True)
class Pass:
    """One rewriting, which keeps the program's meaning by itself.

    Attributes:
        name: What `to_code` and the command line call it.
    """

    name: str
    _rewrite: Callable[[Function], None] = field(repr=False)


ALL = (
    returns := Pass("returns", _returns.rewrite),
    continues := Pass("continues", _continues.rewrite),
    breaks := Pass("breaks", _breaks.rewrite),
    fast_paths := Pass("fast_paths", _fast_paths.rewrite),
    comprehensions := Pass("comprehensions", _comprehensions.rewrite),
    calls := Pass("calls", _calls.rewrite),
    expressions := Pass("expressions", _expressions.rewrite),
    values := Pass("values", _values.rewrite),
    asserts := Pass("asserts", _asserts.rewrite),
    control_flow := Pass("control_flow", _control_flow.rewrite),
    exceptions := Pass("exceptions", _exceptions.rewrite),
)


def select(passes: Iterable[Pass | str] | str | Pass | None) -> list[Pass]:
    """The given passes, in the order in which they run."""
    if passes is None:
        return list(ALL)
    given = [passes] if isinstance(passes, (str, Pass)) else passes
    names = [each.name if isinstance(each, Pass) else each for each in given]
    known = [each.name for each in ALL]
    for name in names:
        if name not in known:
            raise ConversionError(f"There is no pass {name!r}. The passes: {', '.join(known)}.")
    return [each for each in ALL if each.name in names]


@dataclass
class Rewritten:
    """A function after the passes."""

    tree: nodes.Function
    # The variable through which the code reaches the operators, or None if it has no need to.
    operators: str | None

    def text(self) -> str:
        """Source that runs as it stands."""
        tree = nodes.copy_tree(self.tree)
        if self.operators:
            start = int(ast.get_docstring(tree) is not None)
            statement = f"from autograph_passes import operators as {self.operators}"
            tree.body[start:start] = ast.parse(statement).body
        return ast.unparse(tree) + "\n"


def rewrite(definition: Definition, owner: str, passes: list[Pass], recursive: bool) -> Rewritten:
    """Rewrite a copy of `definition`, which stands in the class named `owner`."""
    tree = nodes.copy_tree(as_def(definition))
    tree.decorator_list = []
    namer = Namer(tree)
    functions = [Function(node, namer, cls, recursive) for node, cls in _functions([tree], owner)]
    for function in functions:
        for each in passes:
            each._rewrite(function)
    for function in functions:
        if function.names.reads_frame:
            _HideGeneratedNames(function).run()
    uses_operators = any(function.uses_operators for function in functions)
    return Rewritten(tree, namer.operators if uses_operators else None)


def _functions(block: nodes.Block, owner: str) -> Iterator[tuple[nodes.Function, str]]:
    for node in walk_statements(block):
        if isinstance(node, ast.ClassDef):
            yield from _functions(node.body, node.name)
        elif isinstance(node, nodes.Function) and not _opts_out(node):
            yield node, owner
            yield from _functions(node.body, owner)


def _opts_out(function: nodes.Function) -> bool:
    return "do_not_convert" in map(nodes.name_of, function.decorator_list)


class _HideGeneratedNames(ScopeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if not reads_frame(node) or node.args:
            return node
        return self.function.call(
            "without", node, node, " ".join(sorted(self.function.namer.generated))
        )
