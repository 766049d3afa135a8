"""The part of CEL that the IR uses, in conditions and in selectors of a loop item's field."""

import ast
import contextlib
import functools
import json
import operator
import re
from collections.abc import Callable
from typing import Any

from component_sdk._errors import SpecError
from component_sdk._runner.model.values import Json, TaskError
from component_sdk._runtime.values import as_text

Expression = Callable[[Json], Any]

_TOKEN = re.compile(
    r"""\s*(
        "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*'
      | (?:\d+\.\d+|\.\d+|\d+)(?:[eE][-+]?\d+)?
      | [A-Za-z_]\w*
      | && | \|\| | [=!<>]= | \S
    )""",
    re.VERBOSE | re.DOTALL,
)
# kfp writes Python's spelling of the infinities and of None.
_CONSTANTS = {"true": True, "false": False, "null": None, "None": None, "inf": float("inf")}


def _equal(left: Any, right: Any) -> bool:
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def _alike(left: Any, right: Any) -> tuple[Any, Any]:
    """An untyped list's item counts as text in the IR, so `item > 5` arrives as `item > '5'`."""
    with contextlib.suppress(ValueError):
        if isinstance(left, int | float) and isinstance(right, str):
            return left, json.loads(right)
        if isinstance(left, str) and isinstance(right, int | float):
            return json.loads(left), right
    return left, right


def _truth(value: Any) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{value!r} is neither true nor false")
    return value


_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": _equal,
    "!=": lambda left, right: not _equal(left, right),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, group: item in group,
}
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    # The compiler adds `int` for the backend's doubles, also where it only guesses the type of a
    # loop item's field. Here numbers are exact, and 0.5 must not become 0.
    "int": lambda value: int(value) if isinstance(value, str) else value,
    "double": float,
    "string": as_text,
    "size": len,
    "parseJson": lambda value: json.loads(value) if isinstance(value, str) else value,
}


def evaluate(text: str, names: Json) -> Any:
    try:
        return parse(text)(names)
    except KeyError as error:
        raise TaskError(f"cannot evaluate `{text}`: there is no {error}") from None
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        raise TaskError(f"cannot evaluate `{text}`: {error}") from None


def holds(condition: str, parameters: Json) -> bool:
    return evaluate(condition, {"inputs": {"parameter_values": parameters}}) is True


@functools.lru_cache(maxsize=4096)
def parse(text: str) -> Expression:
    parser = _Parser(text)
    expression = parser.disjunction()
    parser.expect("")
    return expression


class _Parser:
    """Recursive descent, one method a level of precedence."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = ["", *reversed(_TOKEN.findall(text))]

    def expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._unexpected(self._tokens[-1])

    def disjunction(self) -> Expression:
        return self._chain("||", self._conjunction, any)

    def _conjunction(self) -> Expression:
        return self._chain("&&", self._comparison, all)

    def _chain(
        self, symbol: str, operand: Callable[[], Expression], combine: Callable[[Any], bool]
    ) -> Expression:
        parts = [operand()]
        while self._accept(symbol):
            parts.append(operand())
        if len(parts) == 1:
            return parts[0]
        return lambda names: combine(_truth(part(names)) for part in parts)

    def _comparison(self) -> Expression:
        left = self._unary()
        if self._tokens[-1] not in _COMPARISONS:
            return left
        compare, right = _COMPARISONS[self._next()], self._unary()
        return lambda names: compare(*_alike(left(names), right(names)))

    def _unary(self) -> Expression:
        if self._accept("!"):
            return _apply(lambda value: not _truth(value), self._unary())
        if self._accept("-"):
            return _apply(operator.neg, self._unary())
        value = self._primary()
        while True:
            if self._accept("."):
                value = _apply(operator.itemgetter(self._next()), value)
            elif self._accept("["):
                value = _apply(operator.getitem, value, self._closed_by("]"))
            else:
                return value

    def _primary(self) -> Expression:
        token = self._next()
        if token == "(":
            return self._closed_by(")")
        if token in _FUNCTIONS and self._accept("("):
            return _apply(_FUNCTIONS[token], self._closed_by(")"))
        if token.isidentifier() and token not in _CONSTANTS:
            return operator.itemgetter(token)
        try:
            constant = _CONSTANTS[token] if token in _CONSTANTS else ast.literal_eval(token)
        except (SyntaxError, ValueError):
            raise self._unexpected(token) from None
        if isinstance(constant, str):
            # JSON spells a character past U+FFFF as two escapes.
            constant = constant.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return lambda names: constant

    def _closed_by(self, bracket: str) -> Expression:
        inner = self.disjunction()
        self.expect(bracket)
        return inner

    def _accept(self, token: str) -> bool:
        found = self._tokens[-1] == token
        if found and token:
            self._tokens.pop()
        return found

    def _next(self) -> str:
        if not self._tokens[-1]:
            raise self._unexpected("")
        return str(self._tokens.pop())

    def _unexpected(self, token: str) -> SpecError:
        found = f"`{token}`" if token else "end"
        return SpecError(f"cannot read the expression `{self._text}`: unexpected {found}")


def _apply(function: Callable[..., Any], *operands: Expression) -> Expression:
    return lambda names: function(*(operand(names) for operand in operands))
