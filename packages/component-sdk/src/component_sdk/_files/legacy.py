"""The hand-written component.yaml of kfp 1: a name, inputs, outputs and a container."""

import contextlib
import json
import re
import unicodedata
from typing import Any

import pydantic

from component_sdk._components import placeholders
from component_sdk._components.container_component import ContainerSpec
from component_sdk._components.yaml_component import YamlComponent
from component_sdk._errors import DefinitionError
from component_sdk._files.validation import InvalidDocument, Message, check
from component_sdk._ir.ports import Interface, Port, Type
from component_sdk._ir.spec import BOOLEAN, DOUBLE, FINAL_STATUS, INTEGER, STRING
from component_sdk._runtime.signature import is_artifact_type, resolve_type_name
from component_sdk._runtime.values import WrongType, from_json, truth_of


class _Port(Message):
    name: str
    type: Any = None
    optional: Any = None
    default: Any = None


class _Container(Message):
    image: str
    command: list[Any] | None = None
    args: list[Any] | None = None
    env: dict[str, Any] | None = None


class _Implementation(Message):
    container: _Container


class _Component(Message):
    name: str = ""
    description: str = ""
    inputs: list[_Port] | None = None
    outputs: list[_Port] | None = None
    implementation: _Implementation


class _Condition(Message):
    is_present: str


class _If(Message):
    cond: _Condition
    then: Any
    otherwise: Any = pydantic.Field(None, alias="else")


_ARTIFACT_PARTS = {"inputPath": "path", "inputUri": "uri", "outputPath": "path", "outputUri": "uri"}


def read_component(typed: dict[str, Any], document: dict[str, Any]) -> YamlComponent:
    """`document` has each value as it was spelled, and `typed` as YAML itself reads it."""
    check(document, _Component)
    inputs = zip(document.get("inputs", ()), typed.get("inputs") or (), strict=True)
    interface = Interface(
        _by_name("inputs", [(port["name"], _input(port, values)) for port, values in inputs]),
        _by_name("outputs", [(p["name"], Port(_type(p))) for p in document.get("outputs", ())]),
        document.get("description"),
    )
    given = document["implementation"]["container"]
    command, arguments = (_element(given.get(key, []), interface) for key in ("command", "args"))
    try:
        container = ContainerSpec(given["image"], command, arguments)._to_ir(interface)
    except DefinitionError as error:
        raise InvalidDocument(str(error).partition(": ")[2]) from None
    if variables := given.get("env"):
        values = placeholders.render(_element(list(variables.values()), interface), interface)
        container["env"] = [{"name": n, "value": v} for n, v in zip(variables, values, strict=True)]
    return YamlComponent(document.get("name", "name"), interface, {"container": container})


def _identifier(name: Any) -> str:
    return re.sub("[^_0-9a-z]+", "_", str(name).lower()).strip("_")


def _by_name(kind: str, ports: list[tuple[str, Port]]) -> dict[str, Port]:
    names = [_identifier(name) for name, _ in ports]
    for name in names:
        if names.count(name) > 1:
            raise InvalidDocument(f"two {kind} are named {name!r}")
    return {_identifier(name): port for name, port in ports}


def _type(port: dict[str, Any]) -> Type:
    given = port.get("type")
    # Any unknown name means an artifact, so a stray space must not make one unknown.
    name = unicodedata.normalize("NFKC", given).strip() if isinstance(given, str) else "Artifact"
    if name == "PipelineTaskFinalStatus":
        return Type(FINAL_STATUS)
    if re.fullmatch(r"google\.[A-Za-z]+", name):
        return Type(name, "0.0.1")
    kind = resolve_type_name(name)
    return Type.of_artifact(kind) if is_artifact_type(kind) else Type.of_parameter(kind)


def _input(port: dict[str, Any], typed: dict[str, Any]) -> Port:
    kind, default = _type(port), port.get("default")
    is_marked = truth_of(str(port.get("optional", "no")))
    if is_marked is None:
        raise InvalidDocument(f"optional, in the input {port['name']!r}, must be true or false")
    optional = is_marked or default is not None or kind.name == FINAL_STATUS
    if default is None or kind.is_artifact:
        return Port(kind, optional)
    word = str(default).strip().lower()
    if kind.name == BOOLEAN and truth_of(word) is not None:
        default = truth_of(word)
    elif isinstance(default, list | dict):
        default = json.dumps(typed["default"]) if kind.name == STRING else typed["default"]
    elif kind.name in (INTEGER, DOUBLE):
        with contextlib.suppress(ValueError):
            default = int(word) if kind.name == INTEGER else float(word)
    try:
        where = f"the default of {port['name']!r}"
        return Port(kind, True, from_json(default, kind.annotation, where, lenient=True))
    except WrongType as error:
        raise InvalidDocument(str(error)) from None


def _element(value: Any, interface: Interface) -> Any:
    """A command line, or a part of one, in the placeholders of `dsl`."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return [_element(item, interface) for item in value]
    if type(value) is int:
        return str(value)
    if not isinstance(value, dict) or len(value) != 1:
        raise InvalidDocument(f"the command line holds {value!r:.80}; put text in quotes")
    ((kind, content),) = value.items()
    if kind == "executorInput":
        return "{{$}}"
    if kind == "concat":
        check(content, list, kind)
        return placeholders.ConcatPlaceholder(_element(content, interface))
    if kind == "if":
        check(content, _If, kind)
        then, otherwise = (_element(content.get(key, []), interface) for key in ("then", "else"))
        name = _identifier(content["cond"]["isPresent"])
        return placeholders.IfPresentPlaceholder(name, then, otherwise)
    if kind != "inputValue" and kind not in _ARTIFACT_PARTS:
        raise InvalidDocument(f"{kind!r} in the command line is no placeholder")
    return _reference(kind, _identifier(content), interface)


def _reference(kind: str, name: str, interface: Interface) -> placeholders.Placeholder:
    is_input = kind.startswith("input")
    port = (interface.inputs if is_input else interface.outputs).get(name)
    if port is None:
        raise InvalidDocument(
            f"{kind} names {name!r}, which is no {'input' if is_input else 'output'}"
        )
    if port.type.is_artifact and kind != "inputValue":
        artifact = placeholders.ArtifactPlaceholders(name, is_input=is_input)
        return artifact.path if _ARTIFACT_PARTS[kind] == "path" else artifact.uri
    if port.type.is_artifact or kind not in ("inputValue", "outputPath"):
        raise InvalidDocument(f"{kind} cannot be used with {name!r}, whose type is {port.type}")
    return placeholders.parameter(name, is_input=is_input)
