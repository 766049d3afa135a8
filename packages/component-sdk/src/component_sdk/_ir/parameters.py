"""A pipeline's arguments, checked alike for a run here, a compiled file and a server."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, Optional

from component_sdk._errors import ArgumentError
from component_sdk._ir.ports import Interface, Port, constant
from component_sdk._ir.spec import IR
from component_sdk._runtime.values import WrongType, unwrap


class Inputs:
    """The inputs of a pipeline, typed by their annotations where the IR came with them."""

    def __init__(self, ir: IR) -> None:
        self._pipeline = ir.spec["pipelineInfo"]["name"]
        self.ports: dict[str, Port] = {}
        for name, port in Interface.from_ir(ir.spec["root"]).inputs.items():
            # A spec alone does not say whether None is allowed.
            annotation = ir.annotations.get(name, Optional[port.type.annotation])  # noqa: UP045
            self.ports[name] = replace(port, type=replace(port.type, annotation=annotation))

    def check_names(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.ports:
                import difflib

                close = difflib.get_close_matches(str(name), self.ports, n=1)
                known = f"its inputs are {', '.join(self.ports)}" if self.ports else "it takes none"
                hint = f"did you mean '{close[0]}'?" if close else known
                raise ArgumentError(f"'{self._pipeline}' has no input '{name}'; {hint}")

    def check_complete(self, given: Collection[str]) -> None:
        required = (name for name, port in self.ports.items() if not port.optional)
        if missing := [f"'{name}'" for name in required if name not in given]:
            raise ArgumentError(f"'{self._pipeline}' needs a value for {', '.join(missing)}")

    def parameters(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The values as JSON. A None that the annotation does not allow counts as not given."""
        self.check_names(given)
        checked = {}
        for name, value in given.items():
            kind, where = self.ports[name].type, f"the input '{name}' of '{self._pipeline}'"
            if kind.is_artifact:
                raise ArgumentError(f"{where} is an artifact, which only `run` can be given")
            if value is None and not unwrap(kind.annotation)[1]:
                continue
            plain = os.fspath(value) if isinstance(value, os.PathLike) else value
            try:
                checked[name] = constant(plain, kind, where)
            except WrongType as error:
                raise ArgumentError(str(error)) from None
            except (ValueError, OverflowError) as error:  # such as a record's own checks
                raise ArgumentError(f"{where}: {error}") from None
        return checked
