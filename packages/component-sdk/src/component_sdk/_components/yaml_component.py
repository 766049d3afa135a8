"""A component or pipeline that was read from a file."""

from __future__ import annotations

from typing import Any

from component_sdk._authoring.config import TaskConfigField, TaskConfigPassthrough
from component_sdk._components.base import BaseComponent
from component_sdk._ir.ports import Interface
from component_sdk._ir.spec import IR


class YamlComponent(BaseComponent):
    """A component or pipeline that was read from YAML.

    Args:
        name: The component's name.
        interface: Its inputs and outputs.
        executor: Its ExecutorSpec; None for a pipeline.
        ir: The compiled form that it was read from, if any.
    """

    def __init__(
        self, name: str, interface: Interface, executor: dict[str, Any] | None, ir: IR | None = None
    ) -> None:
        super().__init__(name, interface)
        self._is_container = executor is not None
        self._spec = executor
        self._ir = ir

    @classmethod
    def _from_ir(cls, ir: IR, description: str | None) -> YamlComponent:
        about, root = ir.spec["pipelineInfo"], ir.spec["root"]
        interface = Interface.from_ir(root)
        interface.description = about.get("description") or description
        made = cls(about["name"], interface, _only_container(ir), ir)
        made._passthroughs = tuple(
            TaskConfigPassthrough(TaskConfigField[entry["field"]], entry.get("applyToTask", False))
            for entry in root.get("taskConfigPassthroughs", ())
            if entry.get("field") in TaskConfigField.__members__
        )
        return made

    def _executor(self) -> tuple[dict[str, Any], None] | None:
        return None if self._spec is None else (self._spec, None)

    def _compile(self) -> IR:
        return self._ir or super()._compile()


def _only_container(ir: IR) -> dict[str, Any] | None:
    """The executor of a lone component, which a file holds as a pipeline of one task."""
    root, name = ir.spec["root"], ir.spec["pipelineInfo"]["name"]
    tasks = list(root["dag"].get("tasks", {}).items())
    if len(tasks) != 1 or ir.platform:
        return None
    task_name, task = tasks[0]
    component = ir.spec["components"][task["componentRef"]["name"]]
    executor = ir.spec["deploymentSpec"]["executors"].get(component.get("executorLabel"), {})
    passed_through = all(
        list(reference.values()) == [key]
        for section in task.get("inputs", {}).values()
        for key, reference in section.items()
    )
    same_ports = all(
        root.get(key) == component.get(key) for key in ("inputDefinitions", "outputDefinitions")
    )
    is_alone = task_name == name and passed_through and same_ports and "retryPolicy" not in task
    return executor if is_alone and "container" in executor else None
