"""The IR of one node: its PipelineTaskSpec, and a task's container and platform settings."""

import json
import re
from typing import Any

from component_sdk._authoring import quantities
from component_sdk._authoring.channels import Template, placeholder
from component_sdk._authoring.graph import Group, Item, ItemField, Node, Source
from component_sdk._authoring.groups import Branch, ParallelFor
from component_sdk._authoring.places import mistake
from component_sdk._authoring.task import TaskNode
from component_sdk._compile.wiring import Wiring, whole
from component_sdk._ir.ports import Type, by_section
from component_sdk._ir.spec import FINAL_STATUS, RUN_FACT_PREFIX

_RUN_FACT = re.compile(r"\{\{\$\.(pipeline_(?:job|task)_\w+)\}\}")
_AMOUNTS = {
    "cpu_request": ("CpuRequest", quantities.cores),
    "cpu_limit": ("CpuLimit", quantities.cores),
    "memory_request": ("MemoryRequest", quantities.gigabytes),
    "memory_limit": ("MemoryLimit", quantities.gigabytes),
}
_PASSTHROUGH_KEYS = {
    "KUBERNETES_TOLERATIONS": ["tolerations"],
    "KUBERNETES_NODE_SELECTOR": ["nodeSelector"],
    "KUBERNETES_AFFINITY": ["nodeAffinity"],
    "KUBERNETES_VOLUMES": ["pvcMount", "secretAsVolume", "configMapAsVolume"],
    "KUBERNETES_RESOURCE_CLAIMS": ["podResourceClaims"],
}


def _reference(source: Source, node: Node) -> dict[str, Any]:
    """How a node names a value that its own DAG holds."""
    assert node.parent is not None
    kind = "Artifact" if source.type.is_artifact else "Parameter"
    passed = whole(source)
    if not isinstance(passed, Item) and source.producer and source.producer.parent is node.parent:
        output = {"producerTask": source.producer.name, f"output{kind}Key": source.name}
        return {f"taskOutput{kind}": output}
    at_root = node.parent.parent is None
    fields = {f"componentInput{kind}": passed.name if at_root else passed.input_name}
    if isinstance(source, ItemField):
        fields["parameterExpressionSelector"] = f'parseJson(string_value)["{source.key}"]'
    return fields


def task_spec(node: Node, component: str, wiring: Wiring) -> dict[str, Any]:
    spec: dict[str, Any] = {
        "componentRef": {"name": component},
        "taskInfo": {"name": node.display_name or node.name},
    }
    if waits_for := sorted(upstream.name for upstream in wiring.waits_for.get(node, ())):
        spec["dependentTasks"] = waits_for
    if isinstance(node, TaskNode):
        inputs = _task_inputs(node, wiring, waits_for)
        spec["cachingOptions"] = node.caching
        if node.retry is not None:
            spec["retryPolicy"] = node.retry
        if node.exit_of or node.ignores_failure:
            spec["triggerPolicy"] = {"strategy": "ALL_UPSTREAM_TASKS_COMPLETED"}
    else:
        assert isinstance(node, Group)
        passed = wiring.inputs.get(node, {})
        inputs = by_section((name, s.type, _reference(s, node)) for name, s in passed.items())
        if isinstance(node, Branch):
            spec["triggerPolicy"] = {"condition": node.cel()}
        elif isinstance(node, ParallelFor):
            spec.update(_iteration(node, wiring))
    if inputs:
        spec["inputs"] = inputs
    return spec


def _task_inputs(task: TaskNode, wiring: Wiring, waits_for: list[str]) -> dict[str, Any]:
    settings = {**task.resources, "base_image": task.image}
    templates = {name: value for name, value in settings.items() if value and value.sources}
    entries: list[tuple[str, Type, Any]] = []
    text = Type.of_parameter(str)
    # A component's own input keeps its name, but a setting's sources are still passed.
    for name, value in (*templates.items(), *task.arguments.items()):
        if isinstance(value, Template):
            run_facts: dict[str, str] = {}
            constant = (
                _through_inputs(value.value, run_facts) if name in task.arguments else value.value
            )
            for key, given in {name: constant, **run_facts}.items():
                entries.append((key, text, {"runtimeValue": {"constant": given}}))
            entries += [
                (source.input_name, text, _reference(wiring.resolved(source, task), task))
                for source in value.sources
            ]
        else:
            entries.append((name, value.type, _reference(wiring.resolved(value, task), task)))
    for name, port in task.component._interface.inputs.items():
        if port.type.name == FINAL_STATUS and name not in task.arguments:
            producer = task.exit_of.name if task.exit_of else waits_for[0]
            entries.append((name, text, {"taskFinalStatus": {"producerTask": producer}}))
    return by_section(entries)


def _through_inputs(value: Any, inputs: dict[str, str], *, is_whole: bool = True) -> Any:
    """A backend fills in the run's id only as a whole constant, so text takes it from an input."""

    def as_input(found: re.Match[str]) -> str:
        name = f"{RUN_FACT_PREFIX}{found[1]}"
        inputs[name] = found[0]
        return placeholder(name)

    if isinstance(value, list):
        return [_through_inputs(item, inputs, is_whole=False) for item in value]
    if isinstance(value, dict):
        return {key: _through_inputs(item, inputs, is_whole=False) for key, item in value.items()}
    if not isinstance(value, str) or (is_whole and _RUN_FACT.fullmatch(value)):
        return value
    return _RUN_FACT.sub(as_input, value)


def _iteration(loop: ParallelFor, wiring: Wiring) -> dict[str, Any]:
    item = loop.item
    kind = "Artifact" if item.type.is_artifact else "Parameter"
    if isinstance(item.items, Source):
        items = {f"input{kind}": wiring.resolved(item.items, loop).input_name}
    else:
        items = {"raw": json.dumps(item.items, sort_keys=True)}
    fields: dict[str, Any] = {
        f"{kind.lower()}Iterator": {"items": items, "itemInput": item.input_name}
    }
    if loop.parallelism:
        fields["iteratorPolicy"] = {"parallelismLimit": loop.parallelism}
    return fields


def container_spec(task: TaskNode, base: dict[str, Any]) -> dict[str, Any]:
    """The component's container with the task's own settings."""
    _check_passthroughs(task)
    container = dict(base)
    if task.image:
        container["image"] = task.image.value
    if task.environment:
        given = {entry["name"]: entry.get("value") for entry in base.get("env", ())}
        container["env"] = [
            {"name": name, **({"value": value} if value else {})}
            for name, value in {**given, **task.environment}.items()
        ]
    if task.resources:
        container["resources"] = {**base.get("resources", {}), **_resources(task.resources)}
    return container


def _resources(amounts: dict[str, Template]) -> dict[str, Any]:
    """Each as text, and where it is a constant also in the numeric field of older backends."""
    fields: dict[str, Any] = {}
    for name, (key, parse) in _AMOUNTS.items():
        if name in amounts:
            fields[f"resource{key}"] = amounts[name].value
            if not amounts[name].sources and (number := parse(amounts[name].value)):
                fields[key[0].lower() + key[1:]] = number
    accelerator = {}
    for key in ("type", "count"):
        if amount := amounts.get(f"accelerator_{key}"):
            accelerator[f"resource{key.title()}"] = amount.value
            if not amount.sources and amount.value != "0":
                accelerator[key] = amount.value
    return {**fields, "accelerator": accelerator} if accelerator else fields


def _check_passthroughs(task: TaskNode) -> None:
    allowed = {passthrough.field.name for passthrough in task.component._passthroughs}
    if not allowed:
        return
    used = {"RESOURCES": bool(task.resources), "ENV": bool(task.environment)}
    for name, keys in _PASSTHROUGH_KEYS.items():
        used[name] = any(key in task.platforms.get("kubernetes", ()) for key in keys)
    for name in used:
        if used[name] and name not in allowed:
            message = f"{task.name!r} sets {name}, which its task_config_passthroughs leave out"
            raise mistake(message, task.place)


def platform_settings(value: Any, task: TaskNode, wiring: Wiring) -> Any:
    """A task's settings for a platform, with a reference in place of each source."""
    if isinstance(value, Source):
        return _reference(wiring.resolved(value, task), task)
    if isinstance(value, list):
        return [platform_settings(item, task, wiring) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: platform_settings(item, task, wiring) for key, item in value.items()}
    source = value.get("pvcNameParameter")
    if isinstance(source, Source) and not isinstance(source, ItemField):
        fields.update(fields["pvcNameParameter"])  # where older backends look for it
    return fields
