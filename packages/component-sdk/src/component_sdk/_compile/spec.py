"""Assemble a PipelineSpec: one component for each node, with nested pipelines merged in."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from component_sdk._authoring.graph import Group, Names, Node, Source
from component_sdk._authoring.groups import ParallelFor
from component_sdk._authoring.places import mistake
from component_sdk._authoring.task import TaskNode
from component_sdk._compile import backend, tasks
from component_sdk._compile.wiring import Output, Wiring, wire
from component_sdk._ir.ports import Interface, Port, by_section
from component_sdk._ir.spec import IR, NO_PREVIEWS, Origin
from component_sdk._runtime.artifacts import WORKSPACE_MOUNT
from component_sdk._runtime.names import WORKSPACE_PATH_PLACEHOLDER
from component_sdk._version import __version__

if TYPE_CHECKING:
    from component_sdk._components.base import BaseComponent
    from component_sdk._components.pipeline import Pipeline


def check_pipeline_name(name: str, place: str | None = None) -> str:
    if not re.fullmatch("[a-z0-9][a-z0-9-]{0,127}", name):
        rule = "at most 128 lower-case letters, digits and hyphens"
        raise mistake(f"a pipeline's name has {rule}, unlike {name!r}", place)
    return name


def compile_alone(component: BaseComponent) -> IR:
    """A component as a pipeline of one task."""
    interface = component._interface
    inputs = {name: Source(name, port.type) for name, port in interface.inputs.items()}
    task = TaskNode(component.name, component, dict(inputs))
    task.caching = {"enableCache": True}
    root = Group()
    root.name = component.name
    root.add(task)
    outputs = {name: Source(name, port.type, task) for name, port in interface.outputs.items()}
    return _Builder(wire(root, inputs, outputs)).finish(component)


def compile_pipeline(pipeline: Pipeline, outer: _Builder | None = None) -> IR:
    """`outer` builds the pipeline that this one is nested in."""
    builder = _Builder(pipeline._wiring)
    ir = builder.finish(pipeline)
    about = {"displayName": pipeline._display_name, "description": pipeline.description}
    ir.spec["pipelineInfo"].update({key: text for key, text in about.items() if text})
    if pipeline._root_uri:
        ir.spec["defaultPipelineRoot"] = str(pipeline._root_uri)
    config = pipeline.pipeline_config
    if settings := config._to_ir():
        kubernetes = ir.platform.setdefault("platforms", {}).setdefault("kubernetes", {})
        kubernetes["pipelineConfig"] = settings
    if builder.workspace_user and not config.workspace and outer:
        outer.workspace_user = builder.workspace_user
    elif builder.workspace_user and not config.workspace:
        raise mistake(
            f"{builder.workspace_user.name!r} uses the workspace, so the pipeline needs "
            "pipeline_config=dsl.PipelineConfig(workspace=dsl.WorkspaceConfig(size=...))",
            builder.workspace_user.place,
        )
    if not config.artifact_previews:
        for label, executor in builder.executors.items():
            arguments = executor.get("container", {}).get("args", [])
            if "--function_to_execute" in arguments and NO_PREVIEWS not in arguments:
                container = {**executor["container"], "args": [*arguments, NO_PREVIEWS]}
                builder.executors[label] = {"container": container}
    return ir


def _definitions(component: BaseComponent) -> dict[str, Any]:
    fields = component._interface.to_ir()
    if component._passthroughs:
        fields["taskConfigPassthroughs"] = [entry._to_ir() for entry in component._passthroughs]
    return fields


def _dag_outputs(outputs: dict[str, Output]) -> dict[str, Any]:
    entries = []
    for name, output in outputs.items():
        key = "outputArtifactKey" if output.type.is_artifact else "outputParameterKey"
        selectors = [
            {"producerSubtask": option.producer.name, key: option.name}
            for option in output.options
            if option.producer
        ]
        fields: dict[str, Any] = {"valueFromParameter": selectors[0]}
        if output.type.is_artifact:
            fields = {"artifactSelectors": selectors}
        elif output.is_choice:
            fields = {"valueFromOneof": {"parameterSelectors": selectors}}
        entries.append((name, output.type, fields))
    return by_section(entries)


class _Builder:
    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.components: dict[str, Any] = {}
        self.executors: dict[str, Any] = {}
        self.platforms: dict[str, dict[str, Any]] = {}  # by platform, then by executor
        self.origins: dict[str, Origin] = {}
        self.workspace_user: TaskNode | None = None
        self._warnings = list(backend.backend_warnings(wiring))
        self._item_types = backend.item_types(wiring)
        self._names = Names()
        self._dags: dict[Group, dict[str, Any]] = {}
        self._compiled: dict[BaseComponent, Any] = {}

    def finish(self, whole: BaseComponent) -> IR:
        root = self.wiring.root
        root_spec = {**_definitions(whole), "dag": self._new_dag(root)}
        # This order gives repeated names the numbers that kfp gives them.
        exit_tasks = []
        for group in root.walk():
            for node in sorted(group.children, key=lambda child: isinstance(child, TaskNode)):
                if isinstance(node, TaskNode) and node.exit_of:
                    exit_tasks.append(node)
                else:
                    self._add(node)
        for node in exit_tasks:
            self._add(node)
        spec = {
            "components": self.components,
            "deploymentSpec": {"executors": self.executors},
            "pipelineInfo": {"name": check_pipeline_name(root.name, root.place)},
            "root": root_spec,
            "schemaVersion": "2.1.0",
            "sdkVersion": f"component-sdk-{__version__}",
        }
        platforms = {
            name: {"deploymentSpec": {"executors": executors}}
            for name, executors in self.platforms.items()
        }
        platform = {"platforms": platforms} if platforms else {}
        annotations = {
            name: port.type.annotation
            for name, port in whole._interface.inputs.items()
            if port.type.annotation is not None
        }
        return IR(
            spec,
            platform,
            self.origins,
            annotations=annotations,
            cluster_warnings=tuple(self._warnings),
        )

    def _new_dag(self, group: Group) -> dict[str, Any]:
        outputs = _dag_outputs(self.wiring.outputs.get(group, {}))
        dag = self._dags[group] = {"outputs": outputs} if outputs else {}
        return dag

    def _add(self, node: Node) -> None:
        assert node.parent is not None
        component = self._of_task(node) if isinstance(node, TaskNode) else self._of_group(node)
        name = self._names.claim(f"comp-{node.name}")
        self.components[name] = component
        siblings = self._dags[node.parent].setdefault("tasks", {})
        if node.name in siblings:
            raise mistake(f"a task and a group are both named {node.name!r}", node.place)
        siblings[node.name] = tasks.task_spec(node, name, self.wiring)

    def _of_group(self, group: Node) -> dict[str, Any]:
        assert isinstance(group, Group)
        inputs = dict(self.wiring.inputs.get(group, {}))
        if isinstance(group, ParallelFor):
            inputs[group.item.input_name] = group.item
        interface = Interface(
            {
                name: Port(self._item_types.get(source) or replace(source.type, annotation=None))
                for name, source in inputs.items()
            },
            {name: Port(out.type) for name, out in self.wiring.outputs.get(group, {}).items()},
        )
        return {**interface.to_ir(), "dag": self._new_dag(group)}

    def _of_task(self, task: TaskNode) -> dict[str, Any]:
        component = task.component
        if component not in self._compiled:
            executor = component._executor()
            if executor:
                self._compiled[component] = (_definitions(component), *executor)
            elif hasattr(component, "_wiring"):
                self._compiled[component] = compile_pipeline(cast("Pipeline", component), self)
            else:
                self._compiled[component] = component._compile()
        if _mentions_workspace(task):
            self.workspace_user = task
        if isinstance(self._compiled[component], IR):
            return self._merge(self._compiled[component])
        definitions, spec, origin = self._compiled[component]
        label = self._names.claim(f"exec-{task.name}")
        if "container" in spec:
            spec = {"container": tasks.container_spec(task, spec["container"])}
        else:
            if spec["importer"].get("downloadToWorkspace"):
                self.workspace_user = task
            if None in spec["importer"].get("metadata", {}).values():
                self._warnings.append(
                    f"{task.place}: Kubeflow rejects None in an artifact's metadata; drop the key"
                )
        self.executors[label] = spec
        if origin:
            self.origins[label] = origin
        for platform, given in task.platforms.items():
            settings = tasks.platform_settings(given, task, self.wiring)
            self.platforms.setdefault(platform, {})[label] = settings
        return {**definitions, "executorLabel": label}

    def _merge(self, inner: IR) -> dict[str, Any]:
        """Take in a nested pipeline's parts under free names, and give its root."""
        executors = inner.spec.get("deploymentSpec", {}).get("executors", {})
        components = inner.spec.get("components", {})
        labels = {label: self._names.claim(label) for label in executors}
        names = {name: self._names.claim(name) for name in components}

        def renamed(component: dict[str, Any]) -> dict[str, Any]:
            if "executorLabel" in component:
                return {**component, "executorLabel": labels[component["executorLabel"]]}
            if "tasks" not in component["dag"]:
                return component
            inner_tasks = {
                key: {**task, "componentRef": {"name": names[task["componentRef"]["name"]]}}
                for key, task in component["dag"]["tasks"].items()
            }
            return {**component, "dag": {**component["dag"], "tasks": inner_tasks}}

        self._warnings += inner.cluster_warnings
        self.executors.update({labels[label]: spec for label, spec in executors.items()})
        self.origins.update({labels[label]: origin for label, origin in inner.origins.items()})
        self.components.update({names[name]: renamed(spec) for name, spec in components.items()})
        for platform, fields in inner.platform.get("platforms", {}).items():
            for label, settings in fields.get("deploymentSpec", {}).get("executors", {}).items():
                self.platforms.setdefault(platform, {})[labels.get(label, label)] = settings
        return renamed(inner.spec["root"])


def _mentions_workspace(task: TaskNode) -> bool:
    constants = [getattr(argument, "value", None) for argument in task.arguments.values()]
    return any(
        WORKSPACE_PATH_PLACEHOLDER in text or text.startswith(WORKSPACE_MOUNT)
        for text in constants
        if isinstance(text, str)
    )
