"""Parameters between their JSON form and the types that they are annotated with."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import enum
import json
import numbers
import reprlib
import sys
import types
import typing
from collections import abc
from typing import Any

_UNIONS = (typing.Union, getattr(types, "UnionType", typing.Union))
_SCALARS = (bool, int, float, str)
_TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "on", "1"], True),
    **dict.fromkeys(["false", "f", "no", "n", "off", "0"], False),
}
# In place of an annotation: keys that are numbers become text for good, at any depth.
ANY_KEYS = object()
# In a dataclass's dict: set the attributes as they are, and do not call the constructor.
_WHOLE_STATE = "__whole_state__"


class WrongType(TypeError):
    """A value is not what its annotation says."""


def unwrap(annotation: Any) -> tuple[Any, bool]:
    """The annotation without Optional, Annotated or aliases, and whether it admits None."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    # feature: annotated
    if origin is typing.Annotated:
        return unwrap(arguments[0])
    # feature: annotated
    if origin in _UNIONS and type(None) in arguments:
        others = tuple(member for member in arguments if member is not type(None))
        return unwrap(typing.Union[others])[0], True  # noqa: UP007
    # feature: typed
    if origin is typing.Literal:
        return annotation, None in arguments
    # feature: annotated
    for attribute in ("__supertype__", "__value__"):  # NewType and the `type` statement
        if hasattr(annotation, attribute):
            return unwrap(getattr(annotation, attribute))
    return annotation, False


def choices(annotation: Any) -> list[Any] | None:
    """The values of a Literal or an Enum."""
    if typing.get_origin(annotation) is typing.Literal:
        return [to_json(choice) for choice in typing.get_args(annotation) if choice is not None]
    if isinstance(annotation, enum.EnumMeta):
        return [to_json(member) for member in typing.cast(Any, annotation)]
    return None


def json_type(annotation: Any) -> type | None:
    """Which of bool, int, float, str, list and dict carries such a value; None if none does."""
    annotation = unwrap(annotation)[0]
    # feature: typed
    if (allowed := choices(annotation)) is not None:
        kinds = {type(choice) for choice in allowed}
        if kinds == {int, float}:
            return float
        return kinds.pop() if len(kinds) == 1 and kinds <= set(_SCALARS) else None
    base = typing.get_origin(annotation) or annotation
    if base in _SCALARS:
        return typing.cast(type, base)
    if base in (list, tuple, abc.Sequence):
        return list
    # feature: typed
    if getattr(base, "__pydantic_root_model__", False):
        return json_type(base.model_fields["root"].annotation)
    # feature: typed
    if _is_record(base):
        return dict
    return dict if base in (dict, abc.Mapping) else None


def _is_record(kind: Any) -> bool:
    is_typed_dict = hasattr(kind, "__required_keys__")
    return isinstance(kind, type) and (
        dataclasses.is_dataclass(kind) or is_typed_dict or hasattr(kind, "model_validate")
    )


def field_types(kind: Any, scope: dict[str, Any] | None = None) -> dict[str, Any]:
    """The annotations of a class's fields; those that name something out of reach stay text."""
    try:
        return typing.get_type_hints(kind, localns=scope)
    except NameError:
        return dict(kind.__annotations__)


def to_json(value: Any, where: str = "the value", annotation: Any = Any) -> Any:
    """Plain data for `value`. Keys must be text, unless `annotation` can bring them back."""
    if value is None or type(value) in _SCALARS:
        return value
    if isinstance(value, enum.Enum):
        return to_json(value.value, where)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    # feature: containers
    arguments = typing.get_args(unwrap(annotation)[0]) or (
        ANY_KEYS if annotation is ANY_KEYS else Any,
    )
    # feature: containers
    if isinstance(value, (list, tuple)):
        return [to_json(item, f"{where}[{i}]", arguments[0]) for i, item in enumerate(value)]
    # feature: containers
    if isinstance(value, abc.Mapping):
        return {
            _key_to_json(key, where, arguments[0]): to_json(
                item, f"{where}[{key!r}]", arguments[-1]
            )
            for key, item in value.items()
        }
    # feature: objects
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _dataclass_to_json(value, where)
    # feature: objects
    if hasattr(value, "model_dump"):
        return _model_to_json(value, where)
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, (numpy.generic, numpy.ndarray)):
        return to_json(value.tolist(), where)
    raise WrongType(f"{where} is {_describe(value)}, which JSON cannot hold")


def _dataclass_to_json(value: Any, where: str) -> dict[str, Any]:
    """Its constructor's arguments; or its whole state, if they would make another object."""
    kind = type(value)
    hints, fields = field_types(kind), dataclasses.fields(value)
    given = {field.name: getattr(value, field.name) for field in fields if field.init}
    plain = {
        name: to_json(item, f"{where}.{name}", hints.get(name)) for name, item in given.items()
    }
    if len(given) == len(fields) and not hasattr(kind, "__post_init__"):
        return plain
    state = {field.name: getattr(value, field.name, None) for field in fields}
    with contextlib.suppress(Exception):
        rebuilt = kind(**copy.deepcopy(given))
        if all(_same(getattr(rebuilt, name, None), item) for name, item in state.items()):
            return plain
    state.update(getattr(value, "__dict__", {}))
    whole = {
        name: to_json(item, f"{where}.{name}", hints.get(name)) for name, item in state.items()
    }
    return {**whole, _WHOLE_STATE: True}


def _model_to_json(value: Any, where: str) -> Any:
    plain = value.model_dump(mode="json", by_alias=True)
    try:
        rebuilt = vars(type(value).model_validate(plain))
    except ValueError:
        rebuilt = {}
    for name, item in vars(value).items() if rebuilt else ():
        if name in rebuilt and not _same(rebuilt[name], item):
            raise WrongType(
                f"{where}.{name} would arrive as another value, as a secret, an excluded field or "
                "one that a validator changes does; pass it in a field of a plain type"
            )
    return plain


def _same(one: Any, other: Any) -> bool:
    with contextlib.suppress(ValueError):  # arrays
        if one == other:
            return True
    with contextlib.suppress(WrongType):  # NaN, or a tuple that comes back as a list
        return json.dumps(to_json(one)) == json.dumps(to_json(other))
    return False


def _key_to_json(key: Any, where: str, annotation: Any) -> str:
    plain = to_json(key, f"a key of {where}")
    if isinstance(plain, str):
        return plain
    if annotation is ANY_KEYS or json_type(annotation) in (int, float, bool):
        return json.dumps(plain)
    raise WrongType(
        f"{where} has the key {key!r}; keys must be text, or typed as in dict[int, ...]"
    )


def from_json(value: Any, annotation: Any, where: str, lenient: bool = False) -> Any:
    """`value` as the annotated type, for a backend holds every number as a double.

    `lenient` is for a task's inputs. A backend turns loop items, and values placed inside lists
    and dicts, into text, which is read back; and like kfp it lets a container hold anything.
    """
    annotation, nullable = unwrap(annotation)
    if value is None and nullable:
        return None
    # feature: typed
    if typing.get_origin(annotation) in _UNIONS:
        members = sorted(typing.get_args(annotation), key=lambda m: json_type(m) is not type(value))
        for member in members:
            with contextlib.suppress(WrongType):
                return from_json(value, member, where)
        raise _mismatch(value, annotation, where)
    kind = json_type(annotation)
    if kind is None:
        return value
    if lenient and isinstance(value, str) and kind is not str:
        with contextlib.suppress(ValueError):
            value = json.loads(value)
    elif lenient and kind is str and type(value) in (bool, int, float):
        value = json.dumps(value)
    if kind is float and type(value) is int:
        value = float(value)
    elif kind is int and type(value) is float and value.is_integer():
        value = int(value)
    if type(value) is not kind:
        raise _mismatch(value, annotation, where)
    # feature: typed
    if (allowed := choices(annotation)) is not None:
        if value not in allowed:
            raise WrongType(f"{where} is {value!r}, not one of {allowed}")
        return annotation(value) if isinstance(annotation, enum.EnumMeta) else value
    # feature: typed
    if hasattr(annotation, "model_validate"):
        return annotation.model_validate(value)
    # feature: typed
    if isinstance(value, dict) and _is_record(annotation):
        return _record(value, annotation, where, lenient)
    # feature: containers
    if kind in (list, dict):
        return _container(value, annotation, where, lenient)
    return value


def _member(value: Any, annotation: Any, where: str, lenient: bool) -> Any:
    try:
        return from_json(value, annotation, where, lenient)
    except WrongType:
        # feature: typed
        if choices(bare := unwrap(annotation)[0]) is not None or _is_record(bare):
            raise
        if lenient:
            return value
        raise


def _container(value: Any, annotation: Any, where: str, lenient: bool) -> Any:
    arguments = typing.get_args(annotation)
    is_tuple = (typing.get_origin(annotation) or annotation) is tuple
    if not arguments:
        return tuple(value) if is_tuple else value
    if isinstance(value, dict):
        return {
            from_json(key, arguments[0], f"a key of {where}", True): _member(
                item, arguments[-1], f"{where}[{key!r}]", lenient
            )
            for key, item in value.items()
        }
    if not is_tuple or arguments[-1] is ...:
        arguments = arguments[:1] * len(value)
    if len(arguments) != len(value):
        raise _mismatch(value, annotation, where)
    items = [_member(item, arguments[i], f"{where}[{i}]", lenient) for i, item in enumerate(value)]
    return tuple(items) if is_tuple else items


def _record(value: dict[str, Any], kind: Any, where: str, lenient: bool) -> Any:
    hints = field_types(kind)
    fields = {
        name: _member(item, hints.get(name), f"{where}.{name}", lenient)
        for name, item in value.items()
    }
    if fields.pop(_WHOLE_STATE, False) and dataclasses.is_dataclass(kind):
        made: Any = object.__new__(typing.cast(type, kind))
        for name, item in fields.items():
            object.__setattr__(made, name, item)
        return made
    try:
        return kind(**fields)
    except TypeError as error:
        raise WrongType(f"{where} does not fit {kind.__name__}: {error}") from None


def as_text(value: Any) -> str:
    """Spell a value as a backend does in a command line or an f-string."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def truth_of(word: str) -> bool | None:
    """What a word for yes or no means; None for any other."""
    return _TRUTHS.get(word.strip().lower())


def type_name(annotation: Any) -> str:
    """An annotation as its author wrote it, for messages."""
    if isinstance(annotation, type) and not typing.get_args(annotation):
        return annotation.__name__
    return str(annotation).replace("typing.", "")


def _describe(value: Any) -> str:
    return "None" if value is None else f"the {type(value).__name__} {reprlib.repr(value)}"


def _mismatch(value: Any, annotation: Any, where: str) -> WrongType:
    return WrongType(f"{where} must be {type_name(annotation)}, but is {_describe(value)}")
