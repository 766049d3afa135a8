"""What stands for inputs and outputs in a container's command line."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from component_sdk._authoring.places import mistake
from component_sdk._ir.ports import Interface


@dataclass(frozen=True)
class Placeholder:
    """One `{{$...}}` expression."""

    path: str

    def __str__(self) -> str:
        return f"{{{{$.{self.path}}}}}"

    def __getitem__(self, key: str) -> Placeholder:
        if not self.path.endswith(".metadata"):
            raise mistake(f"{self} is filled in whole when the task runs, and cannot be indexed")
        return Placeholder(f"{self.path}['{key}']")


def parameter(name: str, *, is_input: bool) -> Placeholder:
    """An input's value, or the file that an output is written to."""
    path = (
        f"inputs.parameters['{name}']" if is_input else f"outputs.parameters['{name}'].output_file"
    )
    return Placeholder(path)


class ArtifactPlaceholders:
    """An artifact's `path`, `uri` and `metadata`."""

    def __init__(self, name: str, *, is_input: bool) -> None:
        self._name = name
        self.whole = Placeholder(f"{'inputs' if is_input else 'outputs'}.artifacts['{name}']")
        self.path = Placeholder(f"{self.whole.path}.path")
        self.uri = Placeholder(f"{self.whole.path}.uri")
        self.metadata = Placeholder(f"{self.whole.path}.metadata")

    def __str__(self) -> NoReturn:
        raise mistake(f"use the .path, .uri or .metadata of the artifact {self._name!r}")


class _Composite:
    def __str__(self) -> NoReturn:
        raise mistake(f"dsl.{type(self).__name__} cannot go in a string; nest it in a Concat")


@dataclass
class ConcatPlaceholder(_Composite):
    """Parts of a command line, joined into one argument.

    Args:
        items: Text and placeholders.
    """

    items: Sequence[Any]


@dataclass
class IfPresentPlaceholder(_Composite):
    """Arguments that depend on whether an optional input was given.

    Args:
        input_name: The input's name.
        then: The argument, or list of them, if it was given.
        else_: The argument, or list of them, if it was not.
    """

    input_name: str
    then: Any
    else_: Any = None


def render(elements: Sequence[Any] | None, interface: Interface) -> list[str]:
    """A command line as the IR holds it."""
    if isinstance(elements, str):
        raise mistake(f"a container's command and args are lists, not the text {elements!r}")
    parts = [_structure(element, interface, joined=False) for element in elements or ()]
    return [part if isinstance(part, str) else json.dumps(part) for part in parts]


def _structure(element: Any, interface: Interface, *, joined: bool) -> Any:
    def branch(value: Any) -> Any:
        if not isinstance(value, list):
            return _structure(value, interface, joined=joined)
        if joined:
            raise mistake("inside a ConcatPlaceholder, `then` and `else_` are single items")
        return [_structure(item, interface, joined=False) for item in value]

    if isinstance(element, str | Placeholder | ArtifactPlaceholders):
        return str(element)
    if isinstance(element, ConcatPlaceholder):
        return {"Concat": [_structure(item, interface, joined=True) for item in element.items]}
    if not isinstance(element, IfPresentPlaceholder):
        raise mistake(f"a command line holds text and placeholders, not {element!r}")
    if element.input_name not in interface.inputs:
        raise mistake(f"IfPresentPlaceholder names {element.input_name!r}, which is no input")
    fields = {"InputName": element.input_name, "Then": branch(element.then)}
    if element.else_:
        fields["Else"] = branch(element.else_)
    return {"IfPresent": fields}
