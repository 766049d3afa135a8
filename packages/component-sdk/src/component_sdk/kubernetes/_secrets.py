"""Secrets, config maps and the pod's own fields, as variables or files."""

from typing import Any

from component_sdk._authoring.task import PipelineTask
from component_sdk.kubernetes._settings import append, named, text_map


def _variables(key_field: str, key_to_env: dict[str, str]) -> list[dict[str, str]]:
    pairs = text_map(key_to_env, "the keys and their variables")
    return [{key_field: key, "envVar": variable} for key, variable in pairs.items()]


def use_secret_as_env(
    task: PipelineTask, secret_name: Any, secret_key_to_env: dict[str, str], optional: bool = False
) -> PipelineTask:
    """Give keys of a Secret to the task as environment variables.

    Args:
        task: The task.
        secret_name: The Secret's name, or a run-time value.
        secret_key_to_env: The variable for each key.
        optional: Start the pod even if it does not exist.

    Returns:
        The task.
    """
    name = named(task, "secretName", secret_name)
    variables = _variables("secretKey", secret_key_to_env)
    return append(task, "secretAsEnv", keyToEnv=variables, optional=optional, **name)


def use_secret_as_volume(
    task: PipelineTask, secret_name: Any, mount_path: str, optional: bool = False
) -> PipelineTask:
    """Mount a Secret.

    Args:
        task: The task.
        secret_name: The Secret's name, or a run-time value.
        mount_path: Where the container sees it.
        optional: Start the pod even if it does not exist.

    Returns:
        The task.
    """
    name = named(task, "secretName", secret_name)
    return append(task, "secretAsVolume", mountPath=mount_path, optional=optional, **name)


def use_config_map_as_env(
    task: PipelineTask,
    config_map_name: Any,
    config_map_key_to_env: dict[str, str],
    optional: bool = False,
) -> PipelineTask:
    """Give keys of a ConfigMap to the task as environment variables.

    Args:
        task: The task.
        config_map_name: The ConfigMap's name, or a run-time value.
        config_map_key_to_env: The variable for each key.
        optional: Start the pod even if it does not exist.

    Returns:
        The task.
    """
    name = named(task, "configMapName", config_map_name)
    variables = _variables("configMapKey", config_map_key_to_env)
    return append(task, "configMapAsEnv", keyToEnv=variables, optional=optional, **name)


def use_config_map_as_volume(
    task: PipelineTask, config_map_name: Any, mount_path: str, optional: bool = False
) -> PipelineTask:
    """Mount a ConfigMap.

    Args:
        task: The task.
        config_map_name: The ConfigMap's name, or a run-time value.
        mount_path: Where the container sees it.
        optional: Start the pod even if it does not exist.

    Returns:
        The task.
    """
    name = named(task, "configMapName", config_map_name)
    return append(task, "configMapAsVolume", mountPath=mount_path, optional=optional, **name)


def use_field_path_as_env(task: PipelineTask, env_name: str, field_path: str) -> PipelineTask:
    """Give a field of the pod to the task as an environment variable.

    Args:
        task: The task.
        env_name: The variable's name.
        field_path: Such as `metadata.name`.

    Returns:
        The task.
    """
    return append(task, "fieldPathAsEnv", name=env_name, fieldPath=field_path)
