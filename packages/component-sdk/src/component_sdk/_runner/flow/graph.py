"""The IR as a tree of nodes. Its names lead somewhere: the compiler or the reader saw to that."""

import re
from dataclasses import dataclass, field
from typing import Any

from component_sdk._errors import SpecError
from component_sdk._ir.spec import upstream_tasks
from component_sdk._runner.flow import expressions
from component_sdk._runner.model.values import Json

_COMPILER_GROUP = re.compile(r"(condition|condition-branches|for-loop|exit-handler)-\d+")


@dataclass(eq=False)
class Node:
    """A task of the spec: one with an executor, or a graph of other nodes."""

    name: str
    path: str
    task: Json
    component: Json
    executor: Json | None = None
    children: dict[str, "Node"] = field(default_factory=dict)
    after: list[str] = field(default_factory=list)
    followers: list[str] = field(default_factory=list)
    # A nested pipeline's settings hold for the tasks in it.
    retry_policy: Json = field(default_factory=dict)
    why_uncached: str = ""

    @property
    def is_pipeline(self) -> bool:
        """Whether the user wrote this graph as a pipeline, and not as a `with` block."""
        return self.executor is None and not _COMPILER_GROUP.fullmatch(self.name)

    @property
    def condition(self) -> str:
        return str(self.task.get("triggerPolicy", {}).get("condition", ""))

    @property
    def iterator(self) -> Json | None:
        return self.task.get("parameterIterator") or self.task.get("artifactIterator")

    @property
    def ignores_failure(self) -> bool:
        strategy = self.task.get("triggerPolicy", {}).get("strategy")
        return bool(strategy == "ALL_UPSTREAM_TASKS_COMPLETED")

    @property
    def artifact_lists(self) -> frozenset[str]:
        outputs = self.outputs("artifacts")
        return frozenset(name for name in outputs if outputs[name].get("isArtifactList"))

    def inputs(self, kind: str) -> Json:
        return _section(self.component, "inputDefinitions", kind)

    def outputs(self, kind: str) -> Json:
        return _section(self.component, "outputDefinitions", kind)

    def sources(self, kind: str) -> Json:
        """Where each of the task's `parameters` or `artifacts` comes from."""
        return _section(self.task, "inputs", kind)

    def outline(self) -> Json:
        """The shape that a run keeps for its report."""
        return {
            "name": self.name,
            "label": self.task.get("taskInfo", {}).get("name", self.name),
            "path": self.path,
            "after": self.after,
            "condition": self.condition,
            "artifact_lists": sorted(self.artifact_lists),
            "children": None if self.executor else [c.outline() for c in self.children.values()],
        }


def read_graph(spec: Json) -> Node:
    if spec.get("sdkVersion", "").startswith("kfp"):
        spec = _with_integers(spec)
    root = Node(spec["pipelineInfo"]["name"], "", {}, spec["root"])
    _fill(root, spec)
    return root


def _with_integers(value: Any) -> Any:
    """Undo kfp's writing every number as a double. An input declared as float turns them back."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    return int(value) if is_whole else value


def _section(owner: Json, name: str, kind: str) -> Json:
    return (owner.get(name) or {}).get(kind) or {}


def _fill(node: Node, spec: Json) -> None:
    for name, task in _section(node.component, "dag", "tasks").items():
        component = spec["components"][task["componentRef"]["name"]]
        child = node.children[name] = Node(name, f"{node.path}/{name}".lstrip("/"), task, component)
        child.after = upstream_tasks(task)
        child.executor = None if "dag" in component else _executor(child, spec)
        child.retry_policy = task.get("retryPolicy") or node.retry_policy
        child.why_uncached = _why_uncached(child) or node.why_uncached
        if child.condition:
            expressions.parse(child.condition)
        _fill(child, spec)
    for child in node.children.values():
        for name in child.after:
            node.children[name].followers.append(child.name)


def _why_uncached(node: Node) -> str:
    if node.ignores_failure and any(name.startswith("exit-handler-") for name in node.after):
        return "an exit task always runs"
    if node.task.get("cachingOptions", {}).get("enableCache"):
        return ""
    if node.executor is not None:
        return "the task turns caching off"
    return f"'{node.name}' turns caching off" if "cachingOptions" in node.task else ""


def _executor(node: Node, spec: Json) -> Json:
    label = node.component.get("executorLabel", "")
    executor: Json = _section(spec, "deploymentSpec", "executors").get(label, {})
    if "container" not in executor and "importer" not in executor:
        raise SpecError(f"task '{node.path}': its executor '{label}' is no container or importer")
    return executor
