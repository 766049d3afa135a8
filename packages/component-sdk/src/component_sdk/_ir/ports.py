"""The inputs and outputs of a component, as the IR types them."""

import typing
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from component_sdk._ir.spec import (
    ANY_ARTIFACT,
    DOUBLE,
    FINAL_STATUS,
    INTEGER,
    LIST,
    PYTHON_TYPES,
    STRING,
    STRUCT,
    TASK_CONFIG,
)
from component_sdk._runtime.values import (
    choices,
    field_types,
    from_json,
    json_type,
    to_json,
    unwrap,
)

_IR_TYPES: dict[type | None, str] = {kind: name for name, kind in PYTHON_TYPES.items()}


@dataclass(frozen=True)
class Type:
    name: str  # a parameter type, or an artifact's schema title
    version: str | None = None  # an artifact's schema version
    is_list: bool = False  # of artifacts
    annotation: Any = None
    known: bool = True  # false for the items of an untyped list, which the IR calls strings

    @classmethod
    def of_parameter(cls, annotation: Any) -> "Type":
        name = _IR_TYPES.get(json_type(annotation))
        return cls(name, annotation=annotation) if name else UNKNOWN

    @classmethod
    def of_artifact(cls, kind: Any, is_list: bool = False) -> "Type":
        return cls(kind.schema_title, kind.schema_version or "0.0.1", is_list)

    @property
    def is_artifact(self) -> bool:
        return self.version is not None

    @property
    def section(self) -> str:
        """The IR keeps parameters and artifacts apart, under these keys."""
        return "artifacts" if self.is_artifact else "parameters"

    def member(self, key: str = "") -> "Type":
        """The type of a list's items, of a dict's values, or of a record's field `key`."""
        bare = unwrap(self.annotation)[0]
        if isinstance(bare, type) and getattr(bare, "__annotations__", None):
            return Type.of_parameter(field_types(bare).get(key))
        arguments = typing.get_args(bare)
        if not arguments or (self.name == LIST and len(set(arguments) - {...}) > 1):
            return UNKNOWN
        return Type.of_parameter(arguments[0] if self.name == LIST else arguments[-1])

    def accepts(self, given: "Type") -> bool:
        if self.is_artifact != given.is_artifact or self.is_list != given.is_list:
            return False
        if self.version is None or given.version is None:
            widened = (given.name, self.name) == (INTEGER, DOUBLE)
            structs = {given.name, self.name} <= {STRUCT, FINAL_STATUS, TASK_CONFIG}
            return given.name == self.name or widened or structs or not given.known
        same_major = self.version.split(".")[0] == given.version.split(".")[0]
        return ANY_ARTIFACT in (self.name, given.name) or (self.name == given.name and same_major)

    def schema(self) -> dict[str, Any]:
        return {"schemaTitle": self.name, "schemaVersion": self.version}

    def to_ir(self) -> dict[str, Any]:
        if not self.is_artifact:
            return {"parameterType": self.name}
        return {"artifactType": self.schema(), **({"isArtifactList": True} if self.is_list else {})}

    def __str__(self) -> str:
        name = PYTHON_TYPES[self.name].__name__ if self.name in PYTHON_TYPES else self.name
        return f"list[{name}]" if self.is_list else name


UNKNOWN = Type(STRING, known=False)


@dataclass(frozen=True)
class Port:
    type: Type
    optional: bool = False
    default: Any = None
    description: str | None = None

    def to_ir(self, *, is_input: bool) -> dict[str, Any]:
        fields = self.type.to_ir()
        if self.optional:
            fields["isOptional"] = True
        if self.default is not None:
            fields["defaultValue"] = self.default
        if self.description:
            fields["description"] = self.description
        if is_input and (allowed := choices(unwrap(self.type.annotation)[0])):
            fields["literals"] = allowed
        return fields

    @classmethod
    def from_ir(cls, fields: dict[str, Any]) -> "Port":
        if "artifactType" in fields:
            schema = fields["artifactType"]
            kind = Type(
                schema.get("schemaTitle", ANY_ARTIFACT),
                schema.get("schemaVersion", "0.0.1"),
                fields.get("isArtifactList", False),
            )
        else:
            name = fields["parameterType"]
            allowed = tuple(map(PYTHON_TYPES.get(name, str), fields.get("literals", ())))
            annotation = typing.Literal[allowed] if allowed else PYTHON_TYPES.get(name)
            kind = Type(name, annotation=annotation)
        optional = fields.get("isOptional", "defaultValue" in fields)
        return cls(kind, optional, fields.get("defaultValue"))


@dataclass
class Interface:
    inputs: dict[str, Port] = field(default_factory=dict)
    outputs: dict[str, Port] = field(default_factory=dict)
    description: str | None = None

    def to_ir(self) -> dict[str, Any]:
        """The definitions of a ComponentSpec."""
        definitions = {
            key: by_section(
                (n, p.type, p.to_ir(is_input=ports is self.inputs)) for n, p in ports.items()
            )
            for key, ports in (
                ("inputDefinitions", self.inputs),
                ("outputDefinitions", self.outputs),
            )
        }
        return {key: sections for key, sections in definitions.items() if sections}

    @classmethod
    def from_ir(cls, component: dict[str, Any]) -> "Interface":
        def ports(key: str) -> dict[str, Port]:
            sections = component.get(key, {}).values()
            return {name: Port.from_ir(port) for part in sections for name, port in part.items()}

        return cls(ports("inputDefinitions"), ports("outputDefinitions"))


def by_section(entries: Iterable[tuple[str, Type, Any]]) -> dict[str, dict[str, Any]]:
    """Named values under `parameters` and `artifacts`, with no empty section."""
    sections: dict[str, dict[str, Any]] = {}
    for name, kind, value in entries:
        sections.setdefault(kind.section, {})[name] = value
    return sections


def constant(value: Any, kind: Type, where: str) -> Any:
    """A value's JSON form, checked against a parameter's type."""
    plain = to_json(value, where, kind.annotation)
    # As in kfp, only the outer type of a list or dict has to match.
    is_container = isinstance(plain, list | dict)
    checked = from_json(plain, kind.annotation, where, lenient=is_container)
    return plain if is_container else to_json(checked)
