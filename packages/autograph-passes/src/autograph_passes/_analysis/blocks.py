"""The statement structure of one function, without the functions and classes inside it."""

import ast
from collections.abc import Iterator
from types import UnionType

from autograph_passes._source.nodes import Block, Function, Loop, Try, With

_SUSPENDING = (ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith)


def blocks(statement: ast.stmt) -> list[Block]:
    """The lists of statements directly under `statement`."""
    if isinstance(statement, ast.If | Loop):
        return [statement.body, statement.orelse]
    if isinstance(statement, With):
        return [statement.body]
    if isinstance(statement, Try):
        handlers = [handler.body for handler in statement.handlers]
        return [statement.body, *handlers, statement.orelse, statement.finalbody]
    if isinstance(statement, ast.Match):
        return [case.body for case in statement.cases]
    return []


def walk_statements(block: Block) -> Iterator[ast.stmt]:
    """Every statement in `block` and under it, in source order."""
    pending = block[::-1]
    while pending:
        statement = pending.pop()
        yield statement
        for inner in reversed(blocks(statement)):
            pending.extend(reversed(inner))


def leaving_jumps(block: Block, kind: type | UnionType) -> Iterator[ast.stmt]:
    """The `return`, `break` or `continue` statements of this kind that leave `block`."""
    pending = [(statement, False) for statement in block]
    while pending:
        statement, in_loop = pending.pop()
        if isinstance(statement, kind) and (not in_loop or isinstance(statement, ast.Return)):
            yield statement
        for inner in blocks(statement):
            looping = in_loop or (isinstance(statement, Loop) and inner is statement.body)
            pending.extend((child, looping) for child in inner)


def has_jump(block: Block, kind: type | UnionType) -> bool:
    """Whether a jump of this kind leaves `block`."""
    return next(leaving_jumps(block, kind), None) is not None


def always_jumps(block: Block, kind: type) -> bool:
    """Whether every path through `block` plainly ends in a jump of this kind."""
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return always_jumps(last.body, kind) and always_jumps(last.orelse, kind)
    return isinstance(last, kind)


def is_check(branch: ast.If) -> bool:
    """Whether one branch of this `if` ends in a `raise`."""
    return any(isinstance(block[-1], ast.Raise) for block in blocks(branch) if block)


def is_endless(loop: Loop) -> bool:
    """Whether this is `while True`."""
    test = loop.test if isinstance(loop, ast.While) else None
    return isinstance(test, ast.Constant) and bool(test.value)


def suspends(node: ast.AST, kinds: tuple[type, ...] = _SUSPENDING) -> bool:
    """Whether running `node` can hand control back to the function's caller."""
    pending = [node]
    while pending:
        node = pending.pop()
        is_async = isinstance(node, ast.comprehension) and node.is_async
        if isinstance(node, kinds) or (is_async and ast.AsyncFor in kinds):
            return True
        if not isinstance(node, Function | ast.Lambda | ast.ClassDef):
            pending.extend(ast.iter_child_nodes(node))
    return False
