"""What a pipeline's function holds in place of run-time values, and text that mentions them."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from component_sdk._authoring.graph import ACTIVE, Item, ItemField, Source, active_draft
from component_sdk._authoring.places import mistake
from component_sdk._ir.ports import UNKNOWN, Type
from component_sdk._ir.spec import BOOLEAN, DOUBLE, INTEGER, LIST, STRING, STRUCT

# In both letter cases and with both separators, so that a string method leaves a trace on it.
_MENTION = re.compile(r"\{\{Run-time_value:(\d+):(\d+)\}\}")


@dataclass(frozen=True)
class Comparison:
    left: Source
    operator: str
    right: Any  # a source or a constant

    def __bool__(self) -> NoReturn:
        raise mistake(
            f"{self.left.full_name!r} has no value until the pipeline runs, so Python's if, and, "
            "or, not and in cannot test it; use `with dsl.If(...)`, nested for `and`"
        )


class Channel:
    """A value that will exist when the pipeline runs."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def _compare(self, operator: str, other: Any) -> Any:
        right = other._source if isinstance(other, Channel) else other
        return Comparison(self._source, operator, right)

    def __eq__(self, other: object) -> Any:
        return self._compare("==", other)

    def __ne__(self, other: object) -> Any:
        return self._compare("!=", other)

    def __lt__(self, other: Any) -> Any:
        return self._compare("<", other)

    def __le__(self, other: Any) -> Any:
        return self._compare("<=", other)

    def __gt__(self, other: Any) -> Any:
        return self._compare(">", other)

    def __ge__(self, other: Any) -> Any:
        return self._compare(">=", other)

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        draft = ACTIVE.get()
        if draft is None:
            return f"<{self._source.full_name}>"
        draft.mentioned.append(self._source)
        return f"{{{{Run-time_value:{id(draft)}:{len(draft.mentioned) - 1}}}}}"

    def __format__(self, specification: str) -> str:
        if specification:
            self._refuse(f"be formatted with ':{specification}'")
        return str(self)

    def __bool__(self) -> bool:
        # Any other is true, as in kfp: `if previous:` may be asking whether there is one.
        if self._source.type.name == BOOLEAN:
            self._refuse("be tested by Python's if, and, or and not (see dsl.If)")
        return True

    def __iter__(self) -> NoReturn:
        self._refuse("be iterated here (see dsl.ParallelFor)")

    def _compute(self, *others: Any) -> NoReturn:
        self._refuse("be computed with")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _compute
    __truediv__ = __rtruediv__ = __int__ = __float__ = __getitem__ = _compute

    def _refuse(self, action: str) -> NoReturn:
        raise mistake(
            f"{self._source.full_name!r} has no value until the pipeline runs, so it cannot "
            f"{action}; pass it to a component, whole or in an f-string"
        )


class ItemChannel(Channel):
    """A loop's item. Its attributes and keys are the fields of that item."""

    _source: Item

    def __getattr__(self, key: str) -> Any:
        if key.startswith("__") or key in ("_source", "_asdict", "_fields"):
            raise AttributeError(key)
        return self[key]

    def __getitem__(self, key: Any) -> Any:
        item = self._source
        if not isinstance(key, str) or not re.fullmatch(r"[\w-]+", key, re.ASCII):
            raise mistake(f"a loop item's field is named by letters, digits, _ and -, not {key!r}")
        if item.type.known and item.type.name not in (STRUCT, STRING):
            raise mistake(f"the loop's items are of type {item.type}, and have no field {key!r}")
        if key not in item.fields:
            name = f"{item.name}-subvar-{key}"
            kind = _field_type(item, key)
            item.fields[key] = ItemField(name, kind, item.producer, item=item, key=key)
        return Channel(item.fields[key])


def common_type(values: list[Any]) -> Type:
    """The type of constants that a loop takes in turn."""
    kinds = [Type.of_parameter(type(value)) for value in values]
    names = {kind.name for kind in kinds if kind.known}
    if names == {INTEGER, DOUBLE}:
        return Type.of_parameter(float)
    if not kinds:
        return UNKNOWN
    return dataclasses.replace(kinds[0], known=len(names) == 1 and kinds[0].known)


def _field_type(item: Item, key: str) -> Type:
    if isinstance(item.items, list):
        for value in item.items:
            if not isinstance(value, dict) or key not in value:
                raise mistake(f"the loop's item {json.dumps(value):.100} has no field {key!r}")
        kind = common_type([value[key] for value in item.items])
        # kfp types every field like the first; a list that it calls text still works.
        called_text = item.items and isinstance(next(iter(item.items[0].values())), str)
        return UNKNOWN if kind.name == LIST and called_text else kind
    return item.type.member(key)


@dataclass(frozen=True)
class Template:
    """A constant in which placeholders stand for `sources`."""

    value: Any
    sources: tuple[Source, ...] = ()


def placeholder(name: str) -> str:
    return f"{{{{$.inputs.parameters['{name}']}}}}"


def substitute(value: Any, replace: Callable[[Source], str]) -> Any:
    """A copy of `value`, with text for each channel that is in it or in its strings."""

    def text_for(source: Source) -> str:
        if source.type.is_artifact:
            raise mistake(
                f"the artifact {source.full_name!r} cannot go inside text, a list or a dict"
            )
        return replace(source)

    def mentioned(found: re.Match[str]) -> str:
        draft = active_draft("text that holds a pipeline's value")
        if int(found[1]) != id(draft):
            raise mistake("this text holds a value of another pipeline")
        return text_for(draft.mentioned[int(found[2])])

    if isinstance(value, Channel):
        return text_for(value._source)
    if type(value) is str:
        text, draft = _MENTION.sub(mentioned, value), ACTIVE.get()
        if draft and draft.mentioned and str(id(draft)) in text:
            raise mistake(
                "this text holds a value that exists only when the pipeline runs, so a method such "
                "as upper(), replace() or format() cannot change it; do that inside a component"
            )
        return text
    if isinstance(value, dict):
        return {substitute(key, replace): substitute(item, replace) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [substitute(item, replace) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        return {name: substitute(getattr(value, name), replace) for name in names}
    return value


def template(value: Any) -> Template:
    sources: dict[Source, None] = {}

    def note(source: Source) -> str:
        sources[source] = None
        return placeholder(source.input_name)

    replaced = substitute(value, note)
    return Template(replaced, tuple(sources)) if sources else Template(value)


def fixed(value: Any, what: str) -> Any:
    """`value`, which the IR has no way to fill in at run time."""
    sources = template(value).sources
    if sources:
        raise mistake(f"{what} must be a constant, but holds {sources[0].full_name!r}")
    return value
