"""Reads a pipeline's arguments from NAME=VALUE words and from a file, by the inputs' types."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from component_sdk._errors import ArgumentError
from component_sdk._runner.arguments import check_names
from component_sdk._runner.values import Json, TaskError, conform, from_text, parameter_type

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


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
    for name, node in _entries(_compose(file), file).items() if file else ():
        with _located(f"{file}:{node.start_mark.line + 1}: "):
            check_names({name: node}, known, pipeline)
            from_file[name] = _typed_node(node, name, parameters.get(name, {}), file)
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


def _typed_node(node: yaml.Node, name: str, definition: Json, file: Path | None) -> Any:
    """The input's type decides, so that `version: 1.10` and `country: no` stay text."""
    if not isinstance(node, yaml.ScalarNode):
        return conform(_untyped(node, file), parameter_type(definition), f"the argument '{name}'")
    if node.tag.endswith(":null"):
        return None
    return _typed(node.value, name, definition)


def _untyped(node: yaml.Node, file: Path | None) -> Any:
    """Inside a list or dict, only JSON's spellings are numbers and truth values."""
    if isinstance(node, yaml.MappingNode):
        return {key: _untyped(value, file) for key, value in _entries(node, file).items()}
    if isinstance(node, yaml.SequenceNode):
        return [_untyped(item, file) for item in node.value]
    if node.tag.endswith(":null"):
        return None
    if isinstance(node, yaml.ScalarNode) and not node.style:
        with contextlib.suppress(ValueError):
            return json.loads(node.value.lower())
    return node.value


def _compose(file: Path) -> yaml.Node | None:
    try:
        data = file.read_bytes()
        text = data.decode(json.detect_encoding(data))
        with contextlib.suppress(ValueError):
            # JSON may be indented with tabs, and spell a character as two escapes; YAML may not.
            json.loads(text)
            text = _JSON_STRING.sub(_respelled, text.replace("\t", " "))
        node: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    except OSError as error:
        raise ArgumentError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ArgumentError(f"{file}:{line}: not UTF-8 text; save the file as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ArgumentError(f"{file}:{line}: neither JSON nor YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise ArgumentError(f"{file}: neither JSON nor YAML: {error}") from None
    return node


def _respelled(match: re.Match[str]) -> str:
    text = json.loads(match[0])
    return '"' + "".join(f"\\U{ord(character):08x}" for character in text) + '"'


def _entries(node: yaml.Node | None, file: Path | None) -> dict[str, yaml.Node]:
    if node is not None and not isinstance(node, yaml.MappingNode):
        raise ArgumentError(f"{file}: expected the arguments by name, as in `epochs: 3`")
    entries: dict[str, yaml.Node] = {}
    for key, value in node.value if node else ():
        if not isinstance(key.value, str) or key.value in entries or key.value == "<<":
            cause = (
                "is given twice"
                if isinstance(key.value, str) and key.value != "<<"
                else "is no name"
            )
            raise ArgumentError(f"{file}:{key.start_mark.line + 1}: the key '{key.value}' {cause}")
        entries[key.value] = value
    return entries
