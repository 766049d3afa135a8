"""The task's pod: its metadata, image, user, deadline and init containers."""

from typing import Any

from component_sdk._authoring.places import mistake
from component_sdk._authoring.task import PipelineTask
from component_sdk.kubernetes._settings import append, int64, message, named, settings, text_map

_PULL_POLICIES = ("Always", "Never", "IfNotPresent")


def _add_metadata(task: PipelineTask, kind: str, key: str, value: str) -> PipelineTask:
    metadata = settings(task).setdefault("podMetadata", {})
    metadata.setdefault(kind, {}).update(text_map({key: value}, f"a pod's {kind}"))
    return task


def add_pod_label(task: PipelineTask, label_key: str, label_value: str) -> PipelineTask:
    """Label the task's pod.

    Args:
        task: The task.
        label_key: The label's name.
        label_value: Its value.

    Returns:
        The task.
    """
    return _add_metadata(task, "labels", label_key, label_value)


def add_pod_annotation(
    task: PipelineTask, annotation_key: str, annotation_value: str
) -> PipelineTask:
    """Annotate the task's pod.

    Args:
        task: The task.
        annotation_key: The annotation's name.
        annotation_value: Its value.

    Returns:
        The task.
    """
    return _add_metadata(task, "annotations", annotation_key, annotation_value)


def set_image_pull_secrets(task: PipelineTask, secret_names: list[Any]) -> PipelineTask:
    """Give the pod credentials for its image's registry.

    Args:
        task: The task.
        secret_names: Names of Secrets, or run-time values.

    Returns:
        The task.
    """
    if isinstance(secret_names, str):
        raise mistake(f"secret_names takes a list: write [{secret_names!r}]")
    for name in secret_names:
        append(task, "imagePullSecret", **named(task, "secretName", name))
    return task


def set_image_pull_policy(task: PipelineTask, policy: str) -> PipelineTask:
    """Say when the image is pulled.

    Args:
        task: The task.
        policy: `Always`, `Never` or `IfNotPresent`.

    Returns:
        The task.
    """
    if not isinstance(policy, str) or policy not in _PULL_POLICIES:
        raise mistake(f"the image pull policy is one of {_PULL_POLICIES}, not {policy!r}")
    settings(task)["imagePullPolicy"] = policy
    return task


def set_timeout(task: PipelineTask, seconds: int) -> PipelineTask:
    """End the task after a time, on a cluster and in a local run.

    Args:
        task: The task.
        seconds: The limit; 0 takes it away.

    Returns:
        The task.
    """
    config = settings(task)
    config["activeDeadlineSeconds"] = int64(seconds, "seconds")
    if not seconds:
        del config["activeDeadlineSeconds"]
    return task


def set_security_context(
    task: PipelineTask,
    run_as_user: int | None = None,
    run_as_group: int | None = None,
    run_as_non_root: bool | None = None,
) -> PipelineTask:
    """Set the user and group that the task's container runs as.

    Args:
        task: The task.
        run_as_user: The user's id.
        run_as_group: The group's id.
        run_as_non_root: Refuse to start as root.

    Returns:
        The task.
    """
    if not isinstance(run_as_non_root, bool | None):
        raise mistake(f"run_as_non_root must be a bool, not {run_as_non_root!r}")
    context = message(
        runAsUser=int64(run_as_user, "run_as_user"),
        runAsGroup=int64(run_as_group, "run_as_group"),
        runAsNonRoot=run_as_non_root,
    )
    if not context:
        raise mistake("set_security_context needs at least one setting")
    settings(task).setdefault("securityContext", {}).update(context)
    return task


def add_init_container(
    task: PipelineTask,
    name: str,
    image: str,
    command: list[str] | None = None,
    args: list[str] | None = None,
    env: dict[str, str] | None = None,
    volume_mounts: dict[str, str] | None = None,
    restart_policy: str | None = None,
    resource_requests: dict[str, str] | None = None,
    resource_limits: dict[str, str] | None = None,
) -> PipelineTask:
    """Run a container before the task's, or beside it.

    Args:
        task: The task.
        name: Its name in the pod.
        image: Its image.
        command: Replaces the image's entry point.
        args: The arguments that follow it.
        env: Its environment variables.
        volume_mounts: An absolute path for each of the pod's volumes that it needs.
        restart_policy: `"Always"` keeps it running beside the task.
        resource_requests: What it reserves, such as `{"cpu": "1"}`.
        resource_limits: Its limits.

    Returns:
        The task.
    """
    taken = ["kfp-launcher", *(entry["name"] for entry in settings(task).get("initContainers", ()))]
    if not name or not image or name in taken:
        raise mistake(f"an init container needs an image, and a name other than {taken}")
    if restart_policy not in (None, "Always"):
        raise mistake(f"restart_policy can only be 'Always', not {restart_policy!r}")
    mounts = text_map(volume_mounts, "volume_mounts")
    if not all(path.startswith("/") for path in mounts.values()):
        raise mistake(f"volume_mounts must map volumes to absolute paths, unlike {mounts}")
    return append(
        task,
        "initContainers",
        name=name,
        image=image,
        command=command,
        args=args,
        env=[message(name=key, value=value) for key, value in text_map(env, "env").items()],
        volumeMounts=[{"volumeName": volume, "mountPath": path} for volume, path in mounts.items()],
        restartPolicy=restart_policy,
        resources=message(
            requests=text_map(resource_requests, "resource_requests"),
            limits=text_map(resource_limits, "resource_limits"),
        ),
    )
