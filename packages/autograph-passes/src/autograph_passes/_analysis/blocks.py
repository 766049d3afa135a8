"""The statement structure of one function, without the functions and classes inside it."""

from collections.abc import Iterator

from autograph_passes._source.nodes import FUNCTIONS, LOOPS, TRIES, WITHS, Node, gast

_WITH_ELSE = (gast.If, *LOOPS)
_SUSPENDING = (gast.Yield, gast.YieldFrom, gast.Await, gast.AsyncFor, gast.AsyncWith)


def blocks(statement: Node) -> list[list[Node]]:
    """The lists of statements directly under `statement`."""
    if isinstance(statement, _WITH_ELSE):
        return [statement.body, statement.orelse]
    if isinstance(statement, WITHS):
        return [statement.body]
    if isinstance(statement, TRIES):
        handlers = [handler.body for handler in statement.handlers]
        return [statement.body, *handlers, statement.orelse, statement.finalbody]
    if isinstance(statement, gast.Match):
        return [case.body for case in statement.cases]
    return []


def walk_statements(block: list[Node]) -> Iterator[Node]:
    pending = block[::-1]
    while pending:
        statement = pending.pop()
        yield statement
        for inner in reversed(blocks(statement)):
            pending.extend(reversed(inner))


def leaving_jumps(block: list[Node], kinds: type | tuple[type, ...]) -> Iterator[Node]:
    """The `return`, `break` or `continue` statements of these kinds that leave `block`."""
    pending = [(statement, False) for statement in block]
    while pending:
        statement, in_loop = pending.pop()
        if isinstance(statement, kinds) and (not in_loop or isinstance(statement, gast.Return)):
            yield statement
        for inner in blocks(statement):
            looping = in_loop or (isinstance(statement, LOOPS) and inner is statement.body)
            pending.extend((child, looping) for child in inner)


def has_jump(block: list[Node], kinds: type | tuple[type, ...]) -> bool:
    return next(leaving_jumps(block, kinds), None) is not None


def always_jumps(block: list[Node], kind: type) -> bool:
    """Whether every path through `block` plainly ends in a jump of this kind."""
    last = block[-1] if block else None
    if isinstance(last, gast.If):
        return always_jumps(last.body, kind) and always_jumps(last.orelse, kind)
    return isinstance(last, kind)


def is_check(branch: Node) -> bool:
    """Whether one way through this `if` ends in a `raise`."""
    return any(isinstance(block[-1], gast.Raise) for block in blocks(branch) if block)


def is_endless(loop: Node) -> bool:
    test = getattr(loop, "test", None)
    return isinstance(test, gast.Constant) and bool(test.value)


def suspends(node: Node, kinds: tuple[type, ...] = _SUSPENDING) -> bool:
    """Whether running `node` can hand control back to the function's caller."""
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, kinds) or (getattr(node, "is_async", False) and gast.AsyncFor in kinds):
            return True
        if not isinstance(node, (*FUNCTIONS, gast.Lambda, gast.ClassDef)):
            pending.extend(gast.iter_child_nodes(node))
    return False
