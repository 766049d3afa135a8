"""Volumes."""

from typing import Any

from component_sdk._authoring.task import PipelineTask
from component_sdk._components.container_component import ContainerSpec, container_component
from component_sdk._runtime.signature import OutputPath
from component_sdk.kubernetes._settings import append, message, parameter, text_map


@container_component
def CreatePVC(
    name: OutputPath(str),  # type: ignore[valid-type]
    access_modes: list[str],
    size: str,
    pvc_name: str | None = None,
    pvc_name_suffix: str | None = None,
    storage_class_name: str | None = "",
    volume_name: str | None = None,
    annotations: dict[str, str] | None = None,
    data_source: dict[str, str] | None = None,
) -> ContainerSpec:
    """Create a PersistentVolumeClaim, and give its name. The backend does this itself.

    Args:
        name: The output: the new claim's name.
        access_modes: How it may be mounted, such as ReadWriteOnce.
        size: How much it holds, such as 5Gi.
        pvc_name: Its whole name; give this or pvc_name_suffix.
        pvc_name_suffix: What follows the workflow's name in its name.
        storage_class_name: None for the cluster's default, empty for a volume that exists.
        volume_name: The existing volume to bind to.
        annotations: Annotations for the claim.
        data_source: A snapshot or claim to copy, by apiGroup, kind and name.
    """
    return ContainerSpec(image="argostub/createpvc")


@container_component
def DeletePVC(pvc_name: str) -> ContainerSpec:
    """Delete a PersistentVolumeClaim. The backend does this itself.

    Args:
        pvc_name: The claim's name.
    """
    return ContainerSpec(image="argostub/deletepvc")


def mount_pvc(
    task: PipelineTask, pvc_name: Any, mount_path: str, sub_path: str = ""
) -> PipelineTask:
    """Mount a PersistentVolumeClaim.

    Args:
        task: The task.
        pvc_name: The claim's name, or a run-time value.
        mount_path: Where the container sees it.
        sub_path: The folder of the volume to mount; by default its root.

    Returns:
        The task.
    """
    return append(
        task,
        "pvcMount",
        pvcNameParameter=parameter(task, pvc_name, "pvc_name"),
        constant=pvc_name if isinstance(pvc_name, str) else None,
        mountPath=mount_path,
        subPath=sub_path,
    )


def add_ephemeral_volume(
    task: PipelineTask,
    volume_name: str,
    mount_path: str,
    access_modes: list[str],
    size: str,
    storage_class_name: str | None = None,
    labels: dict[str, str] | None = None,
    annotations: dict[str, str] | None = None,
) -> PipelineTask:
    """Mount a volume that lasts as long as the task's pod.

    Args:
        task: The task.
        volume_name: The volume's name in the pod.
        mount_path: Where the container sees it.
        access_modes: Such as `["ReadWriteOnce"]`.
        size: Such as `"5Gi"`.
        storage_class_name: By default the cluster's.
        labels: Labels for its claim.
        annotations: Annotations for its claim.

    Returns:
        The task.
    """
    return append(
        task,
        "genericEphemeralVolume",
        volumeName=volume_name,
        mountPath=mount_path,
        accessModes=access_modes,
        size=size,
        defaultStorageClass=storage_class_name is None or None,
        storageClassName=storage_class_name,
        metadata=message(
            labels=text_map(labels, "labels"), annotations=text_map(annotations, "annotations")
        ),
    )


def empty_dir_mount(
    task: PipelineTask,
    volume_name: str,
    mount_path: str,
    medium: str | None = None,
    size_limit: str | None = None,
) -> PipelineTask:
    """Mount an empty folder.

    Args:
        task: The task.
        volume_name: The volume's name in the pod.
        mount_path: Where the container sees it.
        medium: `"Memory"` keeps it in memory.
        size_limit: Such as `"1Gi"`.

    Returns:
        The task.
    """
    fields = {"volumeName": volume_name, "mountPath": mount_path}
    return append(task, "emptyDirMounts", medium=medium, sizeLimit=size_limit, **fields)
