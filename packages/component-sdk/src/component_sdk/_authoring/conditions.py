"""Comparisons, written in the backend's expression language (CEL)."""

import json
import math
from dataclasses import replace
from typing import Any

from component_sdk._authoring.channels import Channel, Comparison, fixed
from component_sdk._authoring.graph import Item, Source
from component_sdk._authoring.places import mistake
from component_sdk._ir.ports import Type
from component_sdk._ir.spec import BOOLEAN, DOUBLE, INTEGER, STRING
from component_sdk._runtime.values import WrongType, to_json

_NUMBERS = {INTEGER, DOUBLE}


def checked(condition: object) -> Comparison:
    """A comparison that CEL can make. A loop's untyped item takes the other side's type."""
    if isinstance(condition, Channel) and _may_be_boolean(condition._source.type):
        condition = Comparison(condition._source, "==", True)
    if not isinstance(condition, Comparison):
        raise mistake(
            f"a condition compares a pipeline's input or a task's output, not {condition!r}"
        )
    if not isinstance(condition.right, Source):
        condition = replace(condition, right=_constant(condition.right))
    left, right = condition.left, condition.right
    _infer(left, right, condition.operator)
    _infer(right, left, condition.operator)
    kinds = _type(left), _type(right)
    for side, kind in zip((left, right), kinds, strict=True):
        if kind.name not in (STRING, BOOLEAN, *_NUMBERS):
            name = side.full_name if isinstance(side, Source) else side
            raise mistake(
                f"a condition compares text, numbers or booleans, but {name!r} is a {kind}"
            )
    names = {kind.name for kind in kinds}
    convertible = not isinstance(right, Source) and kinds[0].name in (STRING, BOOLEAN)
    if len(names) > 1 and names != _NUMBERS and not (convertible and kinds[1].name != STRING):
        raise mistake(f"cannot compare the {kinds[0]} {left.full_name!r} with a {kinds[1]}")
    return condition


def _may_be_boolean(kind: Type) -> bool:
    return kind.name == BOOLEAN or not kind.known


def _constant(value: Any) -> Any:
    try:
        plain = to_json(fixed(value, "text in a condition"))
    except WrongType:
        plain = None
    if plain is None or (isinstance(plain, float) and not math.isfinite(plain)):
        raise mistake(f"a condition compares text, finite numbers or booleans, not {value!r}")
    return plain


def _type(side: Any) -> Type:
    return side.type if isinstance(side, Source) else Type.of_parameter(type(side))


def _infer(side: Any, other: Any, operator: str) -> None:
    if not isinstance(side, Source) or side.type.known or side.type.name != STRING:
        return
    # kfp compares a whole item as text, which is right for equality with these.
    if isinstance(side, Item) and operator in ("==", "!=") and isinstance(other, int):
        return
    name = _type(other).name
    side.type = Type(DOUBLE if name in _NUMBERS else name, known=False)


def to_cel(condition: Comparison, *, negated: bool) -> str:
    names = {_type(condition.left).name, _type(condition.right).name}
    common = next(name for name in (STRING, BOOLEAN, DOUBLE, INTEGER) if name in names)
    left, right = _operand(condition.left, common), _operand(condition.right, common)
    text = f"{left} {condition.operator} {right}"
    return f"!({text})" if negated else text


def _operand(side: Any, common: str) -> str:
    kind = _type(side).name
    if isinstance(side, Source):
        text = f"inputs.parameter_values['{side.input_name}']"
        text = f"int({text})" if kind == INTEGER else text
    elif common == STRING:
        text = side if isinstance(side, str) else json.dumps(side)
        needs_escapes = any(character in "'\\" or character < " " for character in text)
        return json.dumps(text, ensure_ascii=False) if needs_escapes else f"'{text}'"
    else:
        text = json.dumps(bool(side) if common == BOOLEAN else side)
    return f"double({text})" if (kind, common) == (INTEGER, DOUBLE) else text
