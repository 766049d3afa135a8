"""The annotations of a component's function, and what each of them means."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeVar

from .artifacts import type_named
from .values import WrongType, field_types, json_type, unwrap

T = TypeVar("T")
# The marks are text, so that an installed SDK and an embedded executor agree on them.
Input = Annotated[T, "dsl.Input"]
Output = Annotated[T, "dsl.Output"]
EmbeddedInput = Annotated[T, "dsl.EmbeddedInput"]
_ROLES = {"dsl.Input": "input", "dsl.Output": "output", "dsl.EmbeddedInput": "embedded"}

SINGLE_OUTPUT = "Output"
NO_DEFAULT = inspect.Parameter.empty
PARAMETER_NAMES: dict[str, type] = {
    **dict.fromkeys(["int", "integer"], int),
    **dict.fromkeys(["float", "double"], float),
    **dict.fromkeys(["str", "string", "text"], str),
    **dict.fromkeys(["bool", "boolean"], bool),
    **dict.fromkeys(["list", "jsonarray"], list),
    **dict.fromkeys(["dict", "jsonobject"], dict),
}


def resolve_type_name(name: str) -> Any:
    """The parameter or artifact type that kfp's older formats call `name`."""
    outer = name.removeprefix("typing.").partition("[")[0]
    return PARAMETER_NAMES.get(outer.lower()) or type_named(name)


class _PathOf:
    def __init__(self, type: Any = None) -> None:
        if is_artifact_type(type) or json_type(type):
            self.type = type
        else:
            self.type = resolve_type_name(type if isinstance(type, str) else "Artifact")

    def __call__(self) -> None:
        """Python 3.9 and 3.10 take only callables inside Optional[...]."""


class InputPath(_PathOf):
    """Annotates an input that the function receives as a path.

    Args:
        type: A parameter type, whose file holds the text or its JSON; or an artifact type.
    """

    path_role = "input"


class OutputPath(_PathOf):
    """Annotates an output that the function writes to the path that it receives.

    Args:
        type: A parameter type, whose file holds the text or its JSON; or an artifact type.
    """

    path_role = "output"


@dataclass
class PipelineTaskFinalStatus:
    """How the tasks before an exit task ended.

    Args:
        state: `SUCCEEDED`, `FAILED` or `CANCELLED`.
        pipeline_job_resource_name: The run's name.
        pipeline_task_name: The task or exit handler that this is about.
        error_code: A `google.rpc.Code`, or None. Kubeflow gives none.
        error_message: What failed, or None. Kubeflow gives none.
    """

    state: str
    pipeline_job_resource_name: str
    pipeline_task_name: str
    error_code: int | None
    error_message: str | None


@dataclass
class TaskConfig:
    """The Kubernetes settings that a task passes on to a workload that it starts.

    Args:
        affinity: The node affinity.
        tolerations: The tolerations.
        node_selector: The labels that a node must have.
        env: The environment variables.
        volumes: The volumes.
        volume_mounts: Where they are mounted.
        resources: The requests and limits.
        resource_claims: The claims on devices.
    """

    affinity: dict[str, Any] | None = None
    tolerations: list[dict[str, Any]] | None = None
    node_selector: dict[str, str] | None = None
    env: list[dict[str, Any]] | None = None
    volumes: list[dict[str, Any]] | None = None
    volume_mounts: list[dict[str, Any]] | None = None
    resources: dict[str, Any] | None = None
    resource_claims: list[dict[str, Any]] | None = None


class Slot(NamedTuple):
    """An argument of the function, or one of its returned values."""

    name: str
    role: str  # "input", "output", "embedded" or "returned"
    type: Any  # a parameter's annotation, or an artifact's class
    is_artifact: bool
    is_list: bool  # of artifacts
    as_path: bool
    marked: bool  # with Input[...] or the like
    default: Any

    # feature: backend
    @property
    def backend_type(self) -> str | None:
        """The IR's type for the two inputs that the backend fills in itself."""
        kind = unwrap(self.type)[0]
        if "_runtime.signature" not in getattr(kind, "__module__", ""):
            return None
        return "TASK_CONFIG" if kind.__name__ == "TaskConfig" else "TASK_FINAL_STATUS"


def is_artifact_type(kind: Any) -> bool:
    return isinstance(kind, type) and hasattr(kind, "schema_title")


def read_signature(
    function: Callable[..., Any], scope: dict[str, Any] | None = None
) -> tuple[list[Slot], list[Slot], bool]:
    """The arguments, the returned values, and whether those come as a named tuple.

    `scope` holds the local names that postponed annotations may use.
    """
    names = inspect.unwrap(function).__globals__

    def evaluate(name: str, annotation: Any) -> Any:
        annotation = getattr(annotation, "__forward_arg__", annotation)
        if not isinstance(annotation, str):
            return annotation
        try:
            return evaluate(name, eval(annotation, names, scope))
        except Exception as error:
            raise WrongType(f"cannot evaluate the annotation of {name!r}: {error}") from None

    signature = inspect.signature(function)
    arguments = []
    for name, argument in signature.parameters.items():
        # feature: authoring
        if argument.kind not in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY):
            raise WrongType(f"the argument {name!r} is {argument.kind.description}")
        # feature: authoring
        if argument.annotation is argument.empty:
            raise WrongType(f"the argument {name!r} has no type annotation")
        arguments.append(
            _slot(name, "input", evaluate(name, argument.annotation), argument.default)
        )
    result = evaluate("return", signature.return_annotation)
    if result in (None, type(None), signature.empty):
        return arguments, [], False
    # feature: tuple
    if hasattr(result, "_fields"):
        # feature: authoring
        if not getattr(result, "__annotations__", None) and result._fields:
            raise WrongType(f"the output {result._fields[0]!r} has no type; use typing.NamedTuple")
        hints = field_types(result, scope)
        return (
            arguments,
            [_slot(n, "returned", evaluate(n, hints[n])) for n in result._fields],
            True,
        )
    return arguments, [_slot(SINGLE_OUTPUT, "returned", result)], False


def _marks(annotation: Any) -> list[Any]:
    if typing.get_origin(annotation) is typing.Annotated:
        return list(annotation.__metadata__)
    return [mark for member in typing.get_args(annotation) for mark in _marks(member)]


def _slot(name: str, role: str, annotation: Any, default: Any = NO_DEFAULT) -> Slot:
    # feature: artifacts, authoring
    if slot := _marked_slot(name, role, annotation, default):
        return slot
    return Slot(name, role, annotation, False, False, False, False, default)


def _marked_slot(name: str, role: str, annotation: Any, default: Any) -> Slot | None:
    """None for a plain parameter."""
    marks = _marks(annotation)
    kind = unwrap(annotation)[0]
    # feature: authoring
    if any(getattr(part, "__module__", "").startswith("kfp.") for part in (kind, *marks)):
        raise WrongType(f"{name!r} is annotated with kfp's classes; import them from component_sdk")
    roles = [_ROLES[mark] for mark in marks if isinstance(mark, str) and mark in _ROLES]
    as_path = hasattr(kind, "path_role")
    if as_path:
        roles, annotation = [kind.path_role], kind.type
        kind = annotation
    if roles and role != "returned":
        role = roles[0]
    members = typing.get_args(kind) if typing.get_origin(kind) is list else ()
    is_list = bool(members) and is_artifact_type(members[0])
    if is_list:
        kind = members[0]
    is_artifact = is_artifact_type(kind)
    if not is_artifact and not roles:
        return None
    declared = kind if is_artifact else annotation
    return Slot(name, role, declared, is_artifact, is_list, as_path, bool(roles), default)
