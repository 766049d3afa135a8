"""`@dsl.container_component`: any image and command line as a component."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from component_sdk._components import placeholders
from component_sdk._components.base import BaseComponent
from component_sdk._components.interface import Signature
from component_sdk._ir.ports import Interface
from component_sdk._runtime.signature import Slot


@dataclass
class ContainerSpec:
    """What a container component runs.

    Args:
        image: The image's name.
        command: Replaces the image's entry point: text and placeholders.
        args: The arguments that follow it.
    """

    image: Any
    command: Sequence[Any] | None = None
    args: Sequence[Any] | None = None

    def _to_ir(self, interface: Interface) -> dict[str, Any]:
        fields = {
            "image": str(self.image),
            "command": placeholders.render(self.command, interface),
            "args": placeholders.render(self.args, interface),
        }
        return {key: value for key, value in fields.items() if value}


class ContainerComponent(BaseComponent):
    """A command line that runs as a task.

    Args:
        function: The function that `@dsl.container_component` was given.
    """

    def __init__(self, function: Callable[..., ContainerSpec]) -> None:
        signature = Signature(function, "container_component")
        super().__init__(function.__name__, signature.interface(with_returned=False))
        if any(slot.type is not ContainerSpec for slot in signature.returned):
            raise signature.error("the return annotation can only be dsl.ContainerSpec")
        spec = function(**{s.name: _stand_in(s, signature) for s in signature.arguments})
        if not isinstance(spec, ContainerSpec):
            raise signature.error(f"the function must return a dsl.ContainerSpec, not {spec!r}")
        self.pipeline_func = function
        self._container = spec._to_ir(self._interface)

    def _executor(self) -> tuple[dict[str, Any], None]:
        return {"container": self._container}, None


def _stand_in(slot: Slot, signature: Signature) -> Any:
    is_input = slot.role == "input"
    if not slot.is_artifact:
        return placeholders.parameter(slot.name, is_input=is_input)
    if not slot.marked or (slot.is_list and not is_input):
        raise signature.error(
            f"{slot.name!r} must be Input[...] of an artifact type or a list of one, "
            "or Output[...] of an artifact type",
            slot.name,
        )
    artifact = placeholders.ArtifactPlaceholders(slot.name, is_input=is_input)
    if slot.is_list:
        return artifact.whole
    return artifact.path if slot.as_path else artifact


def container_component(func: Callable[..., ContainerSpec]) -> ContainerComponent:
    """Make a component of a function that returns a `ContainerSpec`.

    Args:
        func: Its arguments are annotated as a Python component's, and stand for values that are
            filled in when the task runs.

    Returns:
        The component.

    Raises:
        DefinitionError: An annotation or the returned value is wrong.
    """
    return ContainerComponent(func)
