"""Values for a compiled pipeline's parameters, checked before they go into a file or a request."""

from collections.abc import Mapping
from typing import Any

from component_sdk._authoring.interface import constant
from component_sdk._authoring.ports import Interface
from component_sdk._errors import ArgumentError
from component_sdk._runtime.values import WrongType


def checked_parameters(
    spec: dict[str, Any], values: Mapping[str, Any], *, complete: bool = False
) -> dict[str, Any]:
    """The values as JSON, without those that are None. `complete`: none may be missing."""
    name = spec["pipelineInfo"]["name"]
    inputs = Interface.from_ir(spec["root"]).inputs
    ports = {key: port for key, port in inputs.items() if not port.type.is_artifact}
    checked = {}
    for key, value in values.items():
        if key not in ports:
            raise ArgumentError(f"{name!r} has no parameter {key!r}; it has {list(ports)}")
        if value is not None:
            try:
                checked[key] = constant(value, ports[key].type, f"the input {key!r} of {name!r}")
            except WrongType as error:
                raise ArgumentError(str(error)) from None
    missing = [key for key, port in ports.items() if not port.optional and key not in checked]
    if complete and missing:
        raise ArgumentError(f"{name!r} is missing the required inputs {missing}")
    return checked
