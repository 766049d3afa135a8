"""The parts of a PipelineSpec and a PlatformSpec that this package reads."""

# ruff: noqa: RUF012  (pydantic copies a mutable default)

import graphlib
import json
import re
from collections.abc import Container
from typing import Annotated, Any

from pydantic import BeforeValidator

from component_sdk._files.validation import InvalidDocument, Message, check, must_be
from component_sdk._ir.spec import FINAL_STATUS, PYTHON_TYPES, TASK_CONFIG, upstream_tasks


def _is_json_list(value: Any) -> bool:
    try:
        return isinstance(json.loads(value), list)
    except (TypeError, ValueError):
        return False


def _has_one_of(*keys: str) -> BeforeValidator:
    def validate(fields: Any) -> Any:
        if isinstance(fields, dict) and all(fields.get(key) is None for key in keys):
            raise ValueError(f" must be a mapping with {' or '.join(keys)}, not {fields!r:.80}")
        return fields

    return BeforeValidator(validate)


_TYPES = sorted([*PYTHON_TYPES, FINAL_STATUS, TASK_CONFIG])
_Seconds = Annotated[
    Any, must_be("seconds, as in '30s'", lambda value: re.fullmatch(r"\d+(\.\d+)?s", str(value)))
]


class _Named(Message):
    name: str


class _Parameter(Message):
    parameter_type: Annotated[Any, must_be(f"one of {_TYPES}", _TYPES.__contains__)]
    default_value: Any = None
    is_optional: bool = False
    literals: list[Any] = []


class _ArtifactType(Message):
    schema_title: str = ""
    schema_version: str = ""


class _Artifact(Message):
    artifact_type: _ArtifactType


class _Ports(Message):
    parameters: dict[str, _Parameter] = {}
    artifacts: dict[str, _Artifact] = {}


class _Producer(Message):
    producer_task: str


class _ProducedParameter(_Producer):
    output_parameter_key: str


class _ProducedArtifact(_Producer):
    output_artifact_key: str


class _ParameterSource(Message):
    task_output_parameter: _ProducedParameter | None = None
    task_final_status: _Producer | None = None
    component_input_parameter: str = ""
    runtime_value: dict[str, Any] = {}


class _ArtifactSource(Message):
    task_output_artifact: _ProducedArtifact | None = None
    component_input_artifact: str = ""


class _TaskInputs(Message):
    parameters: dict[str, _ParameterSource] = {}
    artifacts: dict[str, _ArtifactSource] = {}


class _ParameterItems(Message):
    raw: Annotated[Any, must_be("a JSON list in quotes", _is_json_list)] = None
    input_parameter: str = ""


class _ParameterIterator(Message):
    item_input: str
    items: Annotated[_ParameterItems, _has_one_of("raw", "inputParameter")]


class _ArtifactItems(Message):
    input_artifact: str


class _ArtifactIterator(Message):
    item_input: str
    items: _ArtifactItems


class _TaskInfo(Message):
    name: str = ""


class _CachingOptions(Message):
    enable_cache: bool = False


class _TriggerPolicy(Message):
    condition: str = ""
    strategy: str = ""


class _RetryPolicy(Message):
    max_retry_count: float = 0
    backoff_duration: _Seconds = None
    backoff_max_duration: _Seconds = None
    backoff_factor: float = 0


class _IteratorPolicy(Message):
    parallelism_limit: float = 0


class _Task(Message):
    component_ref: _Named
    task_info: _TaskInfo | None = None
    dependent_tasks: list[str] = []
    caching_options: _CachingOptions | None = None
    trigger_policy: _TriggerPolicy | None = None
    retry_policy: _RetryPolicy | None = None
    iterator_policy: _IteratorPolicy | None = None
    parameter_iterator: _ParameterIterator | None = None
    artifact_iterator: _ArtifactIterator | None = None
    inputs: _TaskInputs | None = None


class _ParameterSelector(Message):
    producer_subtask: str
    output_parameter_key: str


class _OneOf(Message):
    parameter_selectors: list[_ParameterSelector]


class _DagParameter(Message):
    value_from_parameter: _ParameterSelector | None = None
    value_from_oneof: _OneOf | None = None


class _ArtifactSelector(Message):
    producer_subtask: str
    output_artifact_key: str


class _DagArtifact(Message):
    artifact_selectors: list[_ArtifactSelector]


class _DagOutputs(Message):
    parameters: dict[
        str, Annotated[_DagParameter, _has_one_of("valueFromParameter", "valueFromOneof")]
    ] = {}
    artifacts: dict[str, _DagArtifact] = {}


class _Dag(Message):
    tasks: dict[str, _Task] = {}
    outputs: _DagOutputs | None = None


class _Component(Message):
    input_definitions: _Ports | None = None
    output_definitions: _Ports | None = None
    executor_label: str = ""
    dag: _Dag | None = None


class _Root(_Component):
    dag: _Dag


class _Variable(_Named):
    value: str = ""


class _Container(Message):
    image: str
    command: list[str] = []
    args: list[str] = []
    env: list[_Variable] = []
    resources: dict[str, Any] = {}


class _Importer(Message):
    artifact_uri: dict[str, Any]
    type_schema: dict[str, Any]
    metadata: dict[str, Any] = {}


class _Executor(Message):
    container: _Container | None = None
    importer: _Importer | None = None


class _Deployment(Message):
    executors: dict[str, _Executor]


class _PipelineSpec(Message):
    pipeline_info: _Named
    sdk_version: str = ""
    root: _Root
    components: dict[str, _Component]
    deployment_spec: _Deployment


class _PodSettings(Message):
    active_deadline_seconds: Annotated[
        Any, must_be("a whole number", lambda value: str(value).isdecimal())
    ] = None


class _PlatformDeployment(Message):
    executors: dict[str, _PodSettings] = {}


class _Platform(Message):
    deployment_spec: _PlatformDeployment | None = None


class PlatformSpec(Message):
    platforms: dict[str, _Platform] = {}


def check_pipeline(spec: Any) -> None:
    """Check the shape of a PipelineSpec, and that each name in it leads somewhere."""
    check(spec, _PipelineSpec)
    components = spec["components"]
    uses = {}
    for name, component in {"root": spec["root"], **components}.items():
        where = name if name == "root" else f"components.{name}"
        _check_defaults(component, where)
        if "dag" not in component:
            if (label := component.get("executorLabel")) is None:
                raise InvalidDocument(f"{where}.executorLabel is missing")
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
        if "defaultValue" in port:
            place = f"{where}.inputDefinitions.parameters.{name}.defaultValue"
            check(port["defaultValue"], float if kind is int else kind, place)


def _exists(name: Any, names: Container[str], where: str) -> None:
    if name not in names:
        raise InvalidDocument(f"{where} refers to {name!r}, which the file does not define")


def _acyclic(graph: dict[str, list[str]], problem: str) -> None:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        raise InvalidDocument(f"{problem}: {' -> '.join(error.args[1])}") from None
