"""Notice an exception that leaves code under a traced test, and which ones may be caught."""

import ast

from autograph_passes._analysis.blocks import always_jumps, blocks
from autograph_passes._source.nodes import Block, Try, copy_tree, name_of
from autograph_passes.passes._function import Function


def rewrite(function: Function) -> None:
    """Run this pass."""
    body = function.node.body
    _watch_handlers(function, body)
    start = function.preamble_length()
    end = len(body) - _is_trivial_return(body[-1])
    if body[start:end] and function.uses_operators:
        # Unlike `try`, `with` keeps the frame on the line that raised, which jax's tracebacks show.
        body[start:end] = function.statements(
            "with ag.function_body: BODY", body[start], BODY=body[start:end]
        )


def _is_trivial_return(node: ast.stmt) -> bool:
    return isinstance(node, ast.Return) and isinstance(node.value, ast.Name | ast.Constant | None)


def _watch_handlers(function: Function, block: Block) -> None:
    rewritten: Block = []
    for statement in block:
        for inner in blocks(statement):
            _watch_handlers(function, inner)
        if isinstance(statement, Try) and statement.handlers:
            # A handler that always raises does not give the function a result.
            recovering = [h for h in statement.handlers if not always_jumps(h.body, ast.Raise)]
            name = function.namer.new("try")
            rewritten += _start(function, name, statement, [each.type for each in recovering])
            for handler in statement.handlers:
                handler.body[:0] = function.statements("TRY.caught()", handler, TRY=name)
        elif isinstance(statement, ast.With) and (suppressed := _suppressed(function, statement)):
            rewritten += _start(function, function.namer.new("try"), statement, suppressed)
        rewritten.append(statement)
    block[:] = rewritten


def _suppressed(function: Function, statement: ast.With) -> list[ast.expr | None]:
    """The arguments of `contextlib.suppress`."""
    calls = [item.context_expr for item in statement.items]
    return [
        argument
        for call in calls
        if isinstance(call, ast.Call) and name_of(function.called(call)) == "suppress"
        for argument in call.args
    ]


def _start(
    function: Function, name: str, statement: Try | ast.With, caught: list[ast.expr | None]
) -> Block:
    lines = [
        part.lineno
        for each in statement.body
        for part in ast.walk(each)
        if isinstance(part, ast.stmt | ast.expr)
    ]
    simple = [copy_tree(kind) for kind in caught if kind and _is_lookup(kind)]
    kinds = function.expression("lambda: [X]", statement, X=simple)
    start = function.call(
        "Try", statement, min(lines), max(lines), kinds, catches_all=len(simple) < len(caught)
    )
    return function.statements("TRY = START", statement, TRY=name, START=start)


def _is_lookup(node: ast.expr) -> bool:
    """Whether evaluating it early has no effect."""
    allowed = ast.Name | ast.Attribute | ast.Tuple | ast.expr_context
    return all(isinstance(part, allowed) for part in ast.walk(node))
