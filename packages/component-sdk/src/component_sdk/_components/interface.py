"""A component's interface, read from its function's signature and docstring."""

import inspect
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from component_sdk._authoring.places import mistake
from component_sdk._bundle.capture import Capture, capture
from component_sdk._errors import DefinitionError
from component_sdk._ir.ports import Interface, Port, Type, constant
from component_sdk._ir.spec import FINAL_STATUS
from component_sdk._runtime.signature import NO_DEFAULT, SINGLE_OUTPUT, Slot, read_signature
from component_sdk._runtime.values import WrongType, type_name, unwrap

_SUPPORTED = "int, float, str, bool, list, dict, Literal, an Enum, a dataclass or an artifact type"
_RETURNS = re.compile(r"Returns?:?\n")


class Signature:
    """A decorated function's arguments and returned values."""

    def __init__(self, function: Callable[..., Any], decorator: str) -> None:
        if not callable(function) or not inspect.isfunction(inspect.unwrap(function)):
            raise mistake(
                f"@dsl.{decorator} takes a function and keyword options, not {function!r}"
            )
        self.function = function
        self.capture: Capture = capture(function)
        try:
            self.arguments, self.returned, self.returns_tuple = read_signature(
                function, self.capture.variables()
            )
        except WrongType as error:
            named = re.search("'(\\w+)'", str(error))
            raise self.error(str(error), named[1] if named else "") from None

    def error(self, message: str, argument: str = "") -> DefinitionError:
        """An error at the line of the argument, or else of the `def`."""
        first = self.capture.function.__code__.co_firstlineno
        lines = list(enumerate(self.capture.text.split("\n")[first - 1 : first + 200], first))
        start = next((n for n, text in lines if re.match(r"\s*(async )?def ", text)), first)
        pattern = re.compile(rf"(^|[(,*])\s*{argument}\s*([:=,)]|$)")
        line = next(
            (n for n, text in lines if argument and n >= start and pattern.search(text)), start
        )
        return mistake(f"in {self.function.__name__}, {message}", f"{self.capture.path}:{line}")

    def interface(self, *, with_returned: bool = True) -> Interface:
        interface = Interface()
        for slot in self.arguments + (self.returned if with_returned else []):
            if slot.role != "returned" and slot.name == SINGLE_OUTPUT:
                raise self.error(
                    f"the name {SINGLE_OUTPUT!r} is kept for the returned value", slot.name
                )
            if slot.role == "input":
                interface.inputs[slot.name] = self._input(slot)
            elif slot.role != "embedded":
                if slot.default is not NO_DEFAULT:
                    raise self.error(f"the output {slot.name!r} cannot have a default", slot.name)
                if slot.name in interface.outputs:
                    raise self.error(f"two outputs are named {slot.name!r}", slot.name)
                interface.outputs[slot.name] = Port(self._type(slot))
        _describe(interface, inspect.getdoc(self.function) or "")
        return interface

    def _type(self, slot: Slot) -> Type:
        if slot.is_artifact:
            kind = Type.of_artifact(slot.type, slot.is_list)
            if not re.fullmatch(r"\w+\.\w+ \d+\.\d+\.\d+", f"{kind.name} {kind.version}"):
                raise self.error(
                    f"the type of {slot.name!r} needs a schema_title like 'system.Model' and a "
                    f"schema_version like '0.0.1', not {kind.name!r} and {kind.version!r}",
                    slot.name,
                )
            return kind
        if slot.marked and not slot.as_path:
            raise self.error(
                f"{slot.name!r} has {type_name(unwrap(slot.type)[0])} inside Input[] or Output[], "
                "which take artifact types; write an input as the bare type, an output as "
                "OutputPath(type)",
                slot.name,
            )
        if slot.backend_type:
            return Type(slot.backend_type)
        kind = Type.of_parameter(slot.type)
        if not kind.known:
            raise self.error(
                f"{slot.name!r} has the type {type_name(slot.type)}; use {_SUPPORTED}", slot.name
            )
        return kind

    def _input(self, slot: Slot) -> Port:
        kind = self._type(slot)
        if slot.default is NO_DEFAULT or slot.default is None:
            return Port(kind, optional=slot.default is None or bool(slot.backend_type))
        if kind.is_artifact or kind.name == FINAL_STATUS:
            raise self.error(f"the default of {slot.name!r} can only be None", slot.name)
        try:
            return Port(kind, True, constant(slot.default, kind, f"the default of {slot.name!r}"))
        except WrongType as error:
            raise self.error(str(error), slot.name) from None


def _describe(interface: Interface, docstring: str) -> None:
    if not re.search("[\n:@]", docstring):  # spares most programs the parser's import
        interface.description = docstring or None
        return
    import docstring_parser

    def assign(ports: dict[str, Port], text: str) -> docstring_parser.Docstring:
        parsed = docstring_parser.parse(text)
        for parameter in parsed.params:
            if parameter.arg_name in ports:
                port = ports[parameter.arg_name]
                ports[parameter.arg_name] = replace(port, description=parameter.description)
        return parsed

    parsed = assign(interface.inputs, docstring)
    if _RETURNS.search(docstring):  # named outputs are listed as arguments are
        assign(interface.outputs, _RETURNS.sub("Args:\n", docstring))
    paragraphs = filter(None, (parsed.short_description, parsed.long_description))
    interface.description = "\n".join(paragraphs).strip() or None
