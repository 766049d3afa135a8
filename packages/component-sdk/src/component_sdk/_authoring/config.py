"""Settings for a whole pipeline, and for passing a task's settings on to a workload."""

import enum
import re
from dataclasses import dataclass, field
from typing import Any

from component_sdk._authoring.places import mistake

_TIME_LIMITS = {
    "ttl_seconds_after_finished": "resourceTtlOnCompletion",
    "ttl_seconds_after_success": "resourceTtlOnSuccess",
    "ttl_seconds_after_failure": "resourceTtlOnFailure",
    "active_deadline_seconds": "activeDeadlineSeconds",
}


@dataclass
class KubernetesWorkspaceConfig:
    """Changes to the claim for the workspace's volume.

    Args:
        pvcSpecPatch: Fields of a PersistentVolumeClaimSpec, such as `storageClassName`.
    """

    pvcSpecPatch: dict[str, Any] | None = None

    def set_pvcSpecPatch(self, patch: dict[str, Any]) -> None:
        """Replace the changes.

        Args:
            patch: Fields of a PersistentVolumeClaimSpec, such as `storageClassName`.
        """
        self.pvcSpecPatch = patch


@dataclass
class WorkspaceConfig:
    """A volume that all the tasks of a run share.

    Args:
        size: The volume's size, such as `"10Gi"`.
        kubernetes: Changes to the claim for it.
    """

    size: str
    kubernetes: KubernetesWorkspaceConfig | None = field(default_factory=KubernetesWorkspaceConfig)

    def __post_init__(self) -> None:
        self.set_size(self.size)

    def set_size(self, size: str) -> None:
        """Change the size.

        Args:
            size: The volume's size, such as `"10Gi"`.
        """
        if not re.fullmatch(r"\d+(\.\d+)?([KMGTPE]i?)?", str(size).strip()):
            raise mistake(f"a workspace's size is written like '10Gi', not {size!r}")
        self.size = str(size).strip()

    def set_kubernetes_config(self, kubernetes_config: KubernetesWorkspaceConfig) -> None:
        """Replace the Kubernetes settings.

        Args:
            kubernetes_config: Changes to the volume's claim.
        """
        self.kubernetes = kubernetes_config

    def get_workspace(self) -> dict[str, Any]:
        """Give the settings as the IR holds them."""
        patch = self.kubernetes and self.kubernetes.pvcSpecPatch
        return {"size": self.size, "kubernetes": {"pvcSpecPatch": patch or {}}}


@dataclass
class PipelineConfig:
    """What a backend should give a run, and how long it should keep it.

    Args:
        workspace: A volume that the tasks share, at `dsl.WORKSPACE_PATH_PLACEHOLDER`.
        ttl_seconds_after_finished: How long the run's pods are kept once it has ended.
        ttl_seconds_after_success: The same, after a success.
        ttl_seconds_after_failure: The same, after a failure.
        active_deadline_seconds: The longest that the run may take.
        artifact_previews: Written as kfp writes it; no previews are made.
    """

    workspace: WorkspaceConfig | None = None
    ttl_seconds_after_finished: int | None = None
    ttl_seconds_after_success: int | None = None
    ttl_seconds_after_failure: int | None = None
    active_deadline_seconds: int | None = None
    artifact_previews: bool = True

    def __post_init__(self) -> None:
        for name in _TIME_LIMITS:
            value = getattr(self, name)
            if value is not None and (type(value) is not int or not 0 <= value < 2**31):
                raise mistake(f"{name} must be an int from 0 to {2**31 - 1}, not {value!r}")

    def _to_ir(self) -> dict[str, Any]:
        fields = {key: getattr(self, name) for name, key in _TIME_LIMITS.items()}
        fields["workspace"] = self.workspace and self.workspace.get_workspace()
        return {key: value for key, value in fields.items() if value}


class TaskConfigField(enum.IntEnum):
    """The kinds of setting that a task can pass on."""

    RESOURCES = 1
    ENV = 2
    KUBERNETES_AFFINITY = 3
    KUBERNETES_TOLERATIONS = 4
    KUBERNETES_NODE_SELECTOR = 5
    KUBERNETES_VOLUMES = 6
    KUBERNETES_RESOURCE_CLAIMS = 7


@dataclass
class TaskConfigPassthrough:
    """A kind of setting to pass on, and whether the task's own pod gets it as well.

    Args:
        field: The kind of setting.
        apply_to_task: Whether the task's own pod gets it too.
    """

    field: TaskConfigField
    apply_to_task: bool = False

    def _to_ir(self) -> dict[str, Any]:
        return {"field": self.field.name, **({"applyToTask": True} if self.apply_to_task else {})}
