"""The groups of syntax nodes that several modules test for, and copying a tree."""

import ast
from typing import Any, TypeVar

Function = ast.FunctionDef | ast.AsyncFunctionDef
Loop = ast.For | ast.AsyncFor | ast.While
Try = ast.Try | ast.TryStar
With = ast.With | ast.AsyncWith
Jump = ast.Return | ast.Break | ast.Continue
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Block = list[ast.stmt]
# A node that has a place in the file.
Located = ast.stmt | ast.expr | ast.excepthandler

LITERALS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Constant)

N = TypeVar("N", bound=ast.AST)


def copy_tree(node: N) -> N:
    """A copy that shares no node. It is several times faster than `copy.deepcopy`."""

    def copy(value: Any) -> Any:
        if isinstance(value, list):
            return [copy(item) for item in value]
        return copy_tree(value) if isinstance(value, ast.AST) else value

    return type(node)(**{name: copy(value) for name, value in vars(node).items()})


def name_of(node: ast.expr | None) -> str | None:
    """`f` for both `f` and `module.f`."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else None


def is_variable(node: ast.expr | None, *names: str) -> bool:
    """Whether `node` is a bare name, and one of these."""
    return isinstance(node, ast.Name) and node.id in names
