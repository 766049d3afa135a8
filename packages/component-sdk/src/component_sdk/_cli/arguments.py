"""Reads a pipeline's arguments from NAME=VALUE words and from a file, by the inputs' types."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from component_sdk._errors import ArgumentError, SpecError
from component_sdk._files import documents
from component_sdk._files.documents import read_text
from component_sdk._ir.parameters import Inputs
from component_sdk._ir.ports import Type
from component_sdk._ir.spec import STRING
from component_sdk._runner.model.values import Json, TaskError, from_text
from component_sdk._runtime.values import unwrap

# Floats that YAML allows and JSON does not, such as `.5`, `2.` and `+0.5`.
_FLOAT = re.compile(r"[-+]?(\.\d+|(0|[1-9]\d*)\.\d*)([eE][-+]?\d+)?")


def read_arguments(inputs: Inputs, pairs: list[str], file: Path | None = None) -> Json:
    """A pair overrides the file. An artifact's value is its path, once for each in a list."""
    from_file = {} if file is None else _of_file(inputs, file)
    return from_file | _of_pairs(inputs, pairs)


def _of_pairs(inputs: Inputs, pairs: list[str]) -> Json:
    given: Json = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise ArgumentError(f"an argument is written NAME=VALUE, not '{pair}'")
        name = _input_named(key, inputs)
        if inputs.ports[name].type.is_list:
            given.setdefault(name, []).append(text)
            continue
        with _located(""):
            _set_once(given, name, _typed(text, inputs.ports[name].type, f"the argument '{name}'"))
    return given


def _of_file(inputs: Inputs, file: Path) -> Json:
    given: Json = {}
    for key, value in _read_file(file).items():
        line = f":{value.start_mark.line + 1}" if isinstance(value, yaml.Node) else ""
        with _located(f"{file}{line}: "):
            name = _input_named(key, inputs)
            kind = inputs.ports[name].type
            try:
                _set_once(given, name, _typed(value, kind, f"the argument '{name}'"))
            except RecursionError:
                raise ArgumentError(f"the argument '{name}' refers to itself") from None
            if not kind.is_artifact:
                inputs.parameters({name: given[name]})  # here, an error still has its line
    return given


def _input_named(key: str, inputs: Inputs) -> str:
    name = key if key in inputs.ports else key.replace("-", "_")
    inputs.check_names([name])
    return name


def _set_once(given: Json, name: str, value: Any) -> None:
    if name in given:
        raise ArgumentError(f"the argument '{name}' is given twice")
    given[name] = value


@contextlib.contextmanager
def _located(place: str) -> Iterator[None]:
    try:
        yield
    except (TaskError, ArgumentError) as error:
        raise ArgumentError(f"{place}{error}") from None


def _typed(value: Any, kind: Type, what: str) -> Any:
    """Text or a YAML node, read by its type, so that `1.10` and `no` stay text for a `str`."""
    if isinstance(value, yaml.MappingNode):
        entries = _entries(value).items()
        return {k: _typed(item, kind.member(k), f"{what}[{k!r}]") for k, item in entries}
    if isinstance(value, yaml.SequenceNode):
        member = kind if kind.is_artifact else kind.member()
        return [_typed(item, member, f"{what}[{i}]") for i, item in enumerate(value.value)]
    if isinstance(value, yaml.ScalarNode):
        if value.tag.endswith(":null"):
            return None
        if not kind.known:
            return value.value if value.style else _untyped(value.value)
        value = value.value
    if not isinstance(value, str) or kind.is_artifact or kind.name == STRING:
        return value
    if unwrap(kind.annotation)[1] and value.lower() in ("null", "none"):
        return None
    return from_text(value, kind.name, what)


def _untyped(word: str) -> Any:
    """With no type to go by, `no` and `010` are text, as they are in JSON."""
    with contextlib.suppress(ValueError):
        return float(word) if _FLOAT.fullmatch(word) else json.loads(word.lower())
    return word


def _read_file(file: Path) -> Mapping[str, Any]:
    """JSON's values as they are; YAML's as nodes, which keep each value's text and line."""
    try:
        text = read_text(file)
        parsed = documents.parse(text, str(file))
    except SpecError as error:
        raise ArgumentError(str(error)) from None
    if len(parsed) != 1 or not isinstance(parsed[0], dict):
        raise ArgumentError(f"{file}: expected the arguments by name, as in `epochs: 3`")
    with contextlib.suppress(ValueError):
        return dict(json.loads(text))
    return _entries(next(n for n in yaml.compose_all(text) if isinstance(n, yaml.MappingNode)))


def _entries(node: yaml.MappingNode) -> dict[str, yaml.Node]:
    yaml.constructor.SafeConstructor().flatten_mapping(node)
    return {key.value: value for key, value in node.value}
