"""Which nodes and devices a task's pod gets."""

import re
from typing import Any

from component_sdk._authoring.channels import Channel
from component_sdk._authoring.places import mistake
from component_sdk._authoring.task import PipelineTask
from component_sdk.kubernetes._settings import append, int64, message, parameter, settings, text_map

_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
_AFFINITY_KEY = re.compile("(required|preferred)_?during_?scheduling_?ignored_?during_?execution")


def add_node_selector(task: PipelineTask, label_key: str, label_value: str) -> PipelineTask:
    """Require a node with this label.

    Args:
        task: The task.
        label_key: The label's name.
        label_value: Its value.

    Returns:
        The task.
    """
    labels = settings(task).setdefault("nodeSelector", {}).setdefault("labels", {})
    labels.update(text_map({label_key: label_value}, "a node selector"))
    return task


def add_node_selector_json(task: PipelineTask, node_selector_json: Any) -> PipelineTask:
    """Require a node with all of these labels.

    Args:
        task: The task.
        node_selector_json: A dict of labels, or a run-time value.

    Returns:
        The task.
    """
    selector = settings(task).setdefault("nodeSelector", {})
    selector["nodeSelectorJson"] = parameter(task, node_selector_json, "node_selector_json")
    return task


def add_toleration(
    task: PipelineTask,
    key: str | None = None,
    operator: str | None = None,
    value: str | None = None,
    effect: str | None = None,
    toleration_seconds: int | None = None,
) -> PipelineTask:
    """Let the pod run on nodes with a taint.

    Args:
        task: The task.
        key: The taint's key.
        operator: `Equal` or `Exists`.
        value: The taint's value.
        effect: `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
        toleration_seconds: How long the pod may stay after a `NoExecute` taint is added.

    Returns:
        The task.
    """
    seconds = int64(toleration_seconds, "toleration_seconds", minimum=-(2**63))
    fields = {"key": key, "operator": operator, "value": value, "effect": effect}
    return append(task, "tolerations", tolerationSeconds=seconds, **fields)


def add_toleration_json(task: PipelineTask, toleration_json: Any) -> PipelineTask:
    """Add tolerations as Kubernetes writes them.

    Args:
        task: The task.
        toleration_json: A dict, a list of them, or a run-time value.

    Returns:
        The task.
    """
    if isinstance(toleration_json, Channel):
        source = parameter(task, toleration_json, "toleration_json")
        return append(task, "tolerations", tolerationJson=source)
    for fields in toleration_json if isinstance(toleration_json, list) else [toleration_json]:
        if not isinstance(fields, dict):
            raise mistake(f"a toleration is a dict or a parameter, not {fields!r}")
        seconds = fields.get("toleration_seconds", fields.get("tolerationSeconds"))
        key, operator, value, effect = map(fields.get, ("key", "operator", "value", "effect"))
        add_toleration(task, key, operator, value, effect, seconds)
    return task


def _requirements(selectors: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    for selector in selectors or ():
        if not selector.get("key") or selector.get("operator") not in _OPERATORS:
            raise mistake(f"{selector} needs a key, and an operator out of {_OPERATORS}")
    return [
        message(key=selector["key"], operator=selector["operator"], values=selector.get("values"))
        for selector in selectors or ()
    ]


def add_node_affinity(
    task: PipelineTask,
    match_expressions: list[dict[str, Any]] | None = None,
    match_fields: list[dict[str, Any]] | None = None,
    weight: int | None = None,
) -> PipelineTask:
    """Require or prefer nodes that match.

    Args:
        task: The task.
        match_expressions: Dicts of `key`, `operator` and `values`, about a node's labels.
        match_fields: The same, about its fields.
        weight: From 1 to 100; makes it a preference.

    Returns:
        The task.
    """
    if weight is not None and (type(weight) is not int or not 1 <= weight <= 100):
        raise mistake(f"an affinity's weight is from 1 to 100, not {weight!r}")
    return append(
        task,
        "nodeAffinity",
        matchExpressions=_requirements(match_expressions),
        matchFields=_requirements(match_fields),
        weight=weight,
    )


def add_node_affinity_json(task: PipelineTask, node_affinity_json: Any) -> PipelineTask:
    """Set a whole NodeAffinity, as Kubernetes writes it, in place of one set this way before.

    Args:
        task: The task.
        node_affinity_json: A dict, or a run-time value.

    Returns:
        The task.
    """
    for key in node_affinity_json if isinstance(node_affinity_json, dict) else ():
        if not _AFFINITY_KEY.fullmatch(key.lower()):
            raise mistake(f"a NodeAffinity has no field {key!r}")
    config = settings(task)
    terms = config.get("nodeAffinity", ())
    config["nodeAffinity"] = [term for term in terms if "nodeAffinityJson" not in term]
    affinity = parameter(task, node_affinity_json, "node_affinity_json")
    return append(task, "nodeAffinity", nodeAffinityJson=affinity)


class ResourceClaimConfig(dict[str, str]):
    """A claim on devices, made from a ResourceClaimTemplate.

    Args:
        resource_claim_template_name: The ResourceClaimTemplate's name.
    """

    def __init__(self, resource_claim_template_name: str) -> None:
        if not resource_claim_template_name:
            raise mistake("a resource claim needs the name of its template")
        super().__init__(resourceClaimTemplateName=resource_claim_template_name)

    @property
    def resource_claim_template_name(self) -> str:
        """The template's name."""
        return self["resourceClaimTemplateName"]

    def to_dict(self) -> dict[str, str]:
        """Give the claim as Kubernetes writes it."""
        return dict(self)


def add_resource_claim(task: PipelineTask, resource_claim_template_name: str) -> PipelineTask:
    """Claim devices for the pod.

    Args:
        task: The task.
        resource_claim_template_name: The ResourceClaimTemplate's name.

    Returns:
        The task.
    """
    return append(task, "podResourceClaims", **ResourceClaimConfig(resource_claim_template_name))


def add_resource_claim_json(task: PipelineTask, resource_claim_json: Any) -> PipelineTask:
    """Add several claims on devices.

    Args:
        task: The task.
        resource_claim_json: A `ResourceClaimConfig`, a list of them, or a run-time value.

    Returns:
        The task.
    """
    is_list = isinstance(resource_claim_json, list)
    for claim in resource_claim_json if is_list else [resource_claim_json]:
        if not isinstance(claim, ResourceClaimConfig | Channel):
            raise mistake(f"a claim is a ResourceClaimConfig or a parameter, not {claim!r}")
        append(task, "podResourceClaims", resourceClaimJson=parameter(task, claim, "a claim"))
    return task
