"""Reads a pipeline's arguments from NAME=VALUE words and from a file, by the inputs' types."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from component_sdk._errors import ArgumentError, SpecError
from component_sdk._files import documents
from component_sdk._files.reading import read_text
from component_sdk._runner.arguments import check_names
from component_sdk._runner.values import Json, TaskError, conform, from_text, parameter_type


def read_arguments(spec: Json, pairs: list[str], file: Path | None = None) -> Json:
    """A pair overrides the file. An artifact's value is its path, once for each in a list."""
    inputs = spec["root"].get("inputDefinitions", {})
    parameters, artifacts = inputs.get("parameters", {}), inputs.get("artifacts", {})
    known, pipeline = [*parameters, *artifacts], spec.get("pipelineInfo", {}).get("name", "")
    given: Json = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise ArgumentError(f"an argument is written NAME=VALUE, not '{pair}'")
        name = name if name in known else name.replace("-", "_")
        check_names({name: text}, known, pipeline)
        if artifacts.get(name, {}).get("isArtifactList"):
            given.setdefault(name, []).append(text)
        elif name in given:
            raise ArgumentError(f"the argument '{name}' is given twice")
        else:
            with _located(""):
                given[name] = _typed(text, name, parameters.get(name, {}))
    from_file: Json = {}
    for name, value in _read_file(file).items() if file else ():
        line = f":{value.start_mark.line + 1}" if isinstance(value, yaml.Node) else ""
        with _located(f"{file}{line}: "):
            check_names({name: value}, known, pipeline)
            from_file[name] = _typed_entry(value, name, parameters.get(name, {}))
    return from_file | given


@contextlib.contextmanager
def _located(place: str) -> Iterator[None]:
    try:
        yield
    except (TaskError, ArgumentError) as error:
        raise ArgumentError(f"{place}{error}") from None


def _typed(text: str, name: str, definition: Json) -> Any:
    kind = parameter_type(definition) or "STRING"
    if kind != "STRING" and definition.get("isOptional") and text.lower() in ("null", "none"):
        return None
    return from_text(text, kind, f"the argument '{name}'")


def _typed_entry(value: Any, name: str, definition: Json) -> Any:
    """The input's type decides, so that `version: 1.10` and `country: no` stay text."""
    if isinstance(value, yaml.ScalarNode) and not value.tag.endswith(":null"):
        return _typed(value.value, name, definition)
    if isinstance(value, str):
        return _typed(value, name, definition)
    try:
        plain = _untyped(value) if isinstance(value, yaml.Node) else value
    except RecursionError:
        raise ArgumentError(f"the argument '{name}' refers to itself") from None
    return conform(plain, parameter_type(definition), f"the argument '{name}'")


def _untyped(node: yaml.Node) -> Any:
    """Inside a list or dict, only JSON's spellings are numbers and truth values."""
    if isinstance(node, yaml.MappingNode):
        return {key: _untyped(value) for key, value in _entries(node).items()}
    if isinstance(node, yaml.SequenceNode):
        return [_untyped(item) for item in node.value]
    if node.tag.endswith(":null"):
        return None
    if isinstance(node, yaml.ScalarNode) and not node.style:
        with contextlib.suppress(ValueError):
            return json.loads(node.value.lower())
    return node.value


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
