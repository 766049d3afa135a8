"""Check a document's shape, so that a damaged file fails here, at a named place."""

import difflib
import graphlib
import json
import re
from collections.abc import Callable, Container
from typing import Any, NamedTuple

from component_sdk._ir.spec import FINAL_STATUS, PYTHON_TYPES, TASK_CONFIG, upstream_tasks


class _Rule(NamedTuple):
    wanted: str
    holds: Callable[[Any], object]


def _one_of(*fields: str) -> _Rule:
    return _Rule(f"a mapping with {' or '.join(fields)}", lambda value: value.keys() & fields)


def _is_json_list(value: Any) -> bool:
    try:
        return isinstance(json.loads(value), list)
    except (TypeError, ValueError):
        return False


# A shape is a type, a rule, [shape] for a list, {"*": shape} for a map, a dict of fields, or a
# tuple of shapes that all hold. A field whose name ends in "!" is required; others may exist.
_DURATION = _Rule("seconds, as in '30s'", lambda value: re.fullmatch(r"\d+(\.\d+)?s", str(value)))
_DEADLINE = _Rule("a whole number", lambda value: str(value).isdecimal())
_TYPES = sorted([*PYTHON_TYPES, FINAL_STATUS, TASK_CONFIG])
_NUMBER = int | float
_PARAMETER = {
    "parameterType!": _Rule(f"one of {_TYPES}", lambda value: value in _TYPES),
    "isOptional": bool,
    "literals": list,
}
_PORTS = {
    "parameters": {"*": _PARAMETER},
    "artifacts": {"*": {"artifactType!": {"schemaTitle": str, "schemaVersion": str}}},
}
_PARAMETER_SELECTOR = {"producerSubtask!": str, "outputParameterKey!": str}
_TASK = {
    "componentRef!": {"name!": str},
    "taskInfo": {"name": str},
    "dependentTasks": [str],
    "cachingOptions": {"enableCache": bool},
    "triggerPolicy": {"condition": str, "strategy": str},
    "retryPolicy": {
        "maxRetryCount": _NUMBER,
        "backoffDuration": _DURATION,
        "backoffMaxDuration": _DURATION,
        "backoffFactor": _NUMBER,
    },
    "iteratorPolicy": {"parallelismLimit": _NUMBER},
    "parameterIterator": {
        "itemInput!": str,
        "items!": (
            {"raw": _Rule("a JSON list in quotes", _is_json_list), "inputParameter": str},
            _one_of("raw", "inputParameter"),
        ),
    },
    "artifactIterator": {"itemInput!": str, "items!": {"inputArtifact!": str}},
    "inputs": {
        "parameters": {
            "*": {
                "taskOutputParameter": {"producerTask!": str, "outputParameterKey!": str},
                "taskFinalStatus": {"producerTask!": str},
                "componentInputParameter": str,
                "runtimeValue": dict,
            }
        },
        "artifacts": {
            "*": {
                "taskOutputArtifact": {"producerTask!": str, "outputArtifactKey!": str},
                "componentInputArtifact": str,
            }
        },
    },
}
_COMPONENT = {
    "inputDefinitions": _PORTS,
    "outputDefinitions": _PORTS,
    "executorLabel": str,
    "dag": {
        "tasks": {"*": _TASK},
        "outputs": {
            "parameters": {
                "*": (
                    {
                        "valueFromParameter": _PARAMETER_SELECTOR,
                        "valueFromOneof": {"parameterSelectors!": [_PARAMETER_SELECTOR]},
                    },
                    _one_of("valueFromParameter", "valueFromOneof"),
                )
            },
            "artifacts": {
                "*": {"artifactSelectors!": [{"producerSubtask!": str, "outputArtifactKey!": str}]}
            },
        },
    },
}
_EXECUTOR = {
    "container": {
        "image!": str,
        "command": [str],
        "args": [str],
        "env": [{"name!": str, "value": str}],
        "resources": dict,
    },
    "importer": {"artifactUri!": dict, "typeSchema!": dict, "metadata": dict},
}
_PIPELINE = {
    "pipelineInfo!": {"name!": str},
    "sdkVersion": str,
    "root!": (_COMPONENT, {"dag!": dict}),
    "components!": {"*": _COMPONENT},
    "deploymentSpec!": {"executors!": {"*": _EXECUTOR}},
}
PLATFORM = {
    "platforms": {
        "*": {"deploymentSpec": {"executors": {"*": {"activeDeadlineSeconds": _DEADLINE}}}}
    }
}
_WORDS = {dict: "a mapping", list: "a list", str: "text", bool: "true or false"}


class Misshapen(Exception):
    """Says where in the document, and what is wrong there."""


def check(value: Any, shape: Any, where: str = "") -> None:
    """Check `value` against `shape`. A field with no value is removed, as protobuf ignores it."""
    if isinstance(shape, _Rule):
        if not shape.holds(value):
            raise Misshapen(f"{where} must be {shape.wanted}, not {value!r:.80}")
        return
    if isinstance(shape, tuple):
        for part in shape:
            check(value, part, where)
        return
    kind = type(shape) if isinstance(shape, dict | list) else shape
    if not isinstance(value, kind):
        hint = "; put it in quotes" if kind is str and isinstance(value, _NUMBER) else ""
        wanted = _WORDS.get(kind, "a number")
        raise Misshapen(f"{where or 'the document'} must be {wanted}, not {value!r:.80}{hint}")
    if isinstance(shape, list):
        for position, item in enumerate(value):
            check(item, shape[0], f"{where}[{position}]")
    elif isinstance(shape, dict) and isinstance(value, dict):
        _check_fields(value, shape, f"{where}." if where else "")


def _check_fields(value: dict[str, Any], shape: dict[str, Any], prefix: str) -> None:
    if "*" in shape:
        for key, item in value.items():
            check(item, shape["*"], prefix + key)
        return
    known = [field.rstrip("!") for field in shape]
    for key in value.keys() - known:
        # Fields of a later schema pass, but a slip in a known one would go unseen.
        alike = [name.lower() for name in known if abs(len(name) - len(key)) < 2]
        if near := difflib.get_close_matches(key.lower(), alike, 1, 0.85):
            meant = next(name for name in known if name.lower() == near[0])
            raise Misshapen(f"{prefix}{key} is no field; did you mean {meant}?")
    for field, key in zip(shape, known, strict=True):
        if value.get(key) is not None:
            check(value[key], shape[field], prefix + key)
        elif field != key:
            raise Misshapen(f"{prefix}{key} is missing")
        else:
            value.pop(key, None)


def check_pipeline(spec: Any) -> None:
    """Check the shape of a PipelineSpec, and that each name in it leads somewhere."""
    check(spec, _PIPELINE)
    components = spec["components"]
    uses = {}
    for name, component in {"root": spec["root"], **components}.items():
        where = name if name == "root" else f"components.{name}"
        _check_defaults(component, where)
        if "dag" not in component:
            check(component, {"executorLabel!": str}, where)
            label = component["executorLabel"]
            _exists(label, spec["deploymentSpec"]["executors"], f"{where}.executorLabel")
            continue
        tasks = component["dag"].get("tasks", {})
        order = {key: upstream_tasks(task) for key, task in tasks.items()}
        for key, task in tasks.items():
            _exists(
                task["componentRef"]["name"], components, f"{where}.dag.tasks.{key}.componentRef"
            )
            for upstream in order[key]:
                _exists(upstream, tasks, f"{where}.dag.tasks.{key}")
        _acyclic(order, f"the tasks of {where} wait for each other")
        uses[name] = [task["componentRef"]["name"] for task in tasks.values()]
    _acyclic(uses, "these components contain each other")


def _check_defaults(component: dict[str, Any], where: str) -> None:
    for name, port in component.get("inputDefinitions", {}).get("parameters", {}).items():
        kind = PYTHON_TYPES.get(port["parameterType"], dict)
        shape = {"defaultValue": _NUMBER if kind in (int, float) else kind}
        check(port, shape, f"{where}.inputDefinitions.parameters.{name}")


def _exists(name: Any, names: Container[str], where: str) -> None:
    if name not in names:
        raise Misshapen(f"{where} refers to {name!r}, which the file does not define")


def _acyclic(graph: dict[str, list[str]], problem: str) -> None:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        raise Misshapen(f"{problem}: {' -> '.join(error.args[1])}") from None
