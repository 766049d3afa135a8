"""A task's KubernetesExecutorConfig, in protobuf's JSON form."""

from typing import Any

from component_sdk._authoring.channels import Channel, fixed
from component_sdk._authoring.graph import Source
from component_sdk._authoring.places import mistake
from component_sdk._authoring.task import PipelineTask
from component_sdk._runtime.values import WrongType, to_json

_EMPTY_IS_SET = ("medium", "sizeLimit", "constant")


def settings(task: PipelineTask) -> dict[str, Any]:
    config: dict[str, Any] = task.platform_config.setdefault("kubernetes", {})
    return config


def constant(value: Any, what: str) -> Any:
    try:
        return to_json(fixed(value, what), what)
    except WrongType as error:
        raise mistake(str(error)) from None


def message(**fields: Any) -> dict[str, Any]:
    """The fields that are set. False stays, since most such fields tell it from unset."""
    return {
        name: value if isinstance(value, Source) else constant(value, name)
        for name, value in fields.items()
        if value or value is False or (value == "" and name in _EMPTY_IS_SET)
    }


def append(task: PipelineTask, key: str, /, **fields: Any) -> PipelineTask:
    settings(task).setdefault(key, []).append(message(**fields))
    return task


def parameter(task: PipelineTask, value: Any, what: str) -> Any:
    """A setting that may come from the pipeline's inputs or another task."""
    if isinstance(value, Channel) and not value._source.type.is_artifact:
        task._node.platform_sources.append(value._source)
        return value._source
    if not isinstance(value, str | dict):
        raise mistake(f"{what} must be text, a dict or a parameter, not a {type(value).__name__}")
    return {"runtimeValue": {"constant": constant(value, what)}}


def named(task: PipelineTask, field: str, name: Any) -> dict[str, Any]:
    """A name as a parameter, and if it is a constant also where older backends look for it."""
    plain = name if isinstance(name, str) else None
    return {f"{field}Parameter": parameter(task, name, field), field: plain}


def int64(value: Any, what: str, minimum: int = 0) -> str | None:
    if value is not None and (type(value) is not int or value < minimum):
        raise mistake(f"{what} must be an int of {minimum} or more, not {value!r}")
    return None if value is None else str(value)


def text_map(values: Any, what: str) -> dict[str, str]:
    pairs: dict[str, str] = constant(values or {}, what)
    if not all(key and isinstance(value, str) for key, value in pairs.items()):
        raise mistake(f"{what} must map names to text, unlike {values!r}")
    return pairs
