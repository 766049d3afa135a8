"""How values reach a task's inputs, and a graph's outputs."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from component_sdk._ir.spec import LIST, RUN_FACT_PREFIX, STRING
from component_sdk._runner.flow import expressions
from component_sdk._runner.flow.graph import Node
from component_sdk._runner.flow.placeholders import expand_constant
from component_sdk._runner.model.values import Json, TaskError, Values, conform, parameter_type
from component_sdk._runtime.values import as_text

# google.rpc.Code
_CANCELLED, _UNKNOWN_ERROR = 1, 2


@dataclass
class Result:
    """How a node ended. Only a dry run leaves one `unknown`."""

    state: Literal["succeeded", "skipped", "failed", "cancelled", "unknown"]
    outputs: Values = field(default_factory=Values)
    cause: str = ""
    """The task at the root of a state other than success."""
    message: str = ""


def gather_inputs(node: Node, scope: Values, results: dict[str, Result], names: Json) -> Values:
    """The values wired to `node`. One that was never set or produced is left out."""
    inputs = Values()
    constants = {}
    for name, source in node.sources("parameters").items():
        if name.startswith(RUN_FACT_PREFIX) and "runtimeValue" in source:
            inputs.parameters[name] = expand_constant(
                constant_of(source["runtimeValue"]), names, {}
            )
        elif "runtimeValue" in source:
            constants[name] = constant_of(source["runtimeValue"])
        elif "taskFinalStatus" in source:
            producer = source["taskFinalStatus"]["producerTask"]
            inputs.parameters[name] = _final_status(producer, results[producer], names)
        else:
            if link := source.get("taskOutputParameter"):
                holder, key = results[link["producerTask"]].outputs, link["outputParameterKey"]
            else:
                holder, key = scope, source.get("componentInputParameter")
            if key in holder.parameters:
                value = holder.parameters[key]
                if selector := source.get("parameterExpressionSelector"):
                    value = expressions.evaluate(selector, {"string_value": value})
                inputs.parameters[name] = value
    wired = with_unset(node, inputs.parameters)
    for name, constant in constants.items():
        value = expand_constant(constant, names, wired)
        wants_text = parameter_type(node.inputs("parameters").get(name, {})) == STRING
        inputs.parameters[name] = as_text(value) if wants_text and constant is not None else value
    for name, source in node.sources("artifacts").items():
        if link := source.get("taskOutputArtifact"):
            holder, key = results[link["producerTask"]].outputs, link["outputArtifactKey"]
        else:
            holder, key = scope, source.get("componentInputArtifact")
        if key in holder.artifacts:
            inputs.artifacts[name] = holder.artifacts[key]
    return inputs


def with_unset(node: Node, parameters: Json) -> Json:
    """In a condition or an f-string, an input without a value reads as None."""
    return dict.fromkeys(node.sources("parameters")) | parameters


def constant_of(holder: Json) -> Any:
    if "constantValue" in holder:
        return next(iter(holder["constantValue"].values()), None)
    return holder.get("constant")


def add_defaults(node: Node, inputs: Values, names: Json) -> None:
    for name, definition in node.inputs("parameters").items():
        if name not in inputs.parameters and "defaultValue" in definition:
            default = expand_constant(definition["defaultValue"], names, {})
            kind = parameter_type(definition)
            inputs.parameters[name] = conform(default, kind, f"the default of '{name}'")


def loop_scopes(node: Node, iterator: Json, inputs: Values, names: Json) -> list[Values]:
    """The inputs of each iteration, in item order."""
    source, item_name = iterator["items"], iterator["itemInput"]
    if "inputArtifact" in source:
        return [
            Values(dict(inputs.parameters), inputs.artifacts | {item_name: [artifact]})
            for artifact in inputs.artifacts.get(source["inputArtifact"], [])
        ]
    if "raw" in source:
        wired = with_unset(node, inputs.parameters)
        items = expand_constant(json.loads(source["raw"]), names, wired)
    else:
        items = inputs.parameters.get(source["inputParameter"])
        items = expressions.evaluate("parseJson(items)", {"items": items})
    items = conform(items, LIST, "a loop's items") or []
    return [Values(inputs.parameters | {item_name: item}, inputs.artifacts) for item in items]


def gather_outputs(node: Node, results: dict[str, Result]) -> Values:
    """A graph's outputs. Of several sources (`OneOf`), the one that ran has the value."""
    outputs = Values()
    wires = node.component.get("dag", {}).get("outputs", {})
    for name, wire in wires.get("parameters", {}).items():
        selectors = wire.get("valueFromOneof", {}).get("parameterSelectors")
        for selector in selectors or [wire["valueFromParameter"]]:
            produced = _produced(node, selector, results).parameters
            if selector["outputParameterKey"] in produced:
                outputs.parameters[name] = produced[selector["outputParameterKey"]]
        if node.is_pipeline and _collects_from_a_branch(node, name):
            outputs.parameters[name] = (
                [outputs.parameters[name]] if name in outputs.parameters else []
            )
    for name, wire in wires.get("artifacts", {}).items():
        for selector in wire["artifactSelectors"]:
            produced = _produced(node, selector, results).artifacts
            if selector["outputArtifactKey"] in produced:
                outputs.artifacts[name] = produced[selector["outputArtifactKey"]]
    return outputs


def collect(node: Node, iterations: list[Values]) -> Values:
    """A loop's outputs, in item order, without the iterations that produced none."""
    outputs = Values()
    for name in node.outputs("parameters"):
        outputs.parameters[name] = [i.parameters[name] for i in iterations if name in i.parameters]
    for name in node.outputs("artifacts"):
        outputs.artifacts[name] = [a for i in iterations for a in i.artifacts.get(name, [])]
    return outputs


def _collects_from_a_branch(node: Node, name: str) -> bool:
    """Whether a list output is one task's single value, with no loop on the way to it."""
    if parameter_type(node.outputs("parameters").get(name, {})) != LIST:
        return False
    while True:
        wires = node.component["dag"].get("outputs", {}).get("parameters", {})
        selector = wires.get(name, {}).get("valueFromParameter")
        if not selector or node.children[selector["producerSubtask"]].iterator:
            return False
        node, name = node.children[selector["producerSubtask"]], selector["outputParameterKey"]
        if node.executor or node.is_pipeline:
            return parameter_type(node.outputs("parameters").get(name, {})) not in (LIST, "")


def _produced(node: Node, selector: Json, results: dict[str, Result]) -> Values:
    producer = selector["producerSubtask"]
    if producer not in results:
        raise TaskError(f"an output of '{node.name}' comes from '{producer}', which is not in it")
    return results[producer].outputs


def _final_status(producer: str, result: Result, names: Json) -> Json:
    status: Json = {
        "state": "SUCCEEDED",
        "pipelineJobResourceName": names["pipeline_job_resource_name"],
        "pipelineTaskName": producer,
        "error": {},
    }
    if result.state in ("failed", "cancelled"):
        code = _UNKNOWN_ERROR if result.state == "failed" else _CANCELLED
        message = f"task '{result.cause}' failed: {result.message}"
        status |= {"state": result.state.upper(), "error": {"code": code, "message": message}}
    return status
