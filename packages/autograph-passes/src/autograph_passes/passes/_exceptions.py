"""Notice an exception that leaves code under a traced test, whether or not it is caught."""

from autograph_passes._analysis.blocks import blocks
from autograph_passes._source.nodes import Node, gast
from autograph_passes.passes._function import Function


def rewrite(function: Function) -> None:
    body = function.node.body
    _watch_handlers(function, body)
    start = function.preamble_length()
    end = len(body) - _is_trivial_return(body[-1])
    if body[start:end] and function.uses_operators:
        body[start:end] = function.statements(
            "with ag.Boundary(): BODY", body[start], BODY=body[start:end]
        )


def _is_trivial_return(node: Node) -> bool:
    simple = (gast.Name, gast.Constant, type(None))
    return isinstance(node, gast.Return) and isinstance(node.value, simple)


def _watch_handlers(function: Function, block: list[Node]) -> None:
    rewritten = []
    for statement in block:
        for inner in blocks(statement):
            _watch_handlers(function, inner)
        if getattr(statement, "handlers", None):
            name = function.namer.new("try")
            rewritten += function.statements("TRY = ag.Boundary()", statement, TRY=name)
            for handler in statement.handlers:
                handler.body[:0] = function.statements("TRY.caught()", handler, TRY=name)
        rewritten.append(statement)
    block[:] = rewritten
