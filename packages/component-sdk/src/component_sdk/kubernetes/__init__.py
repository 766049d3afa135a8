"""Kubernetes settings for a task: `kfp.kubernetes`, name for name. Each returns the task."""

from component_sdk.kubernetes._pods import (
    add_init_container,
    add_pod_annotation,
    add_pod_label,
    set_image_pull_policy,
    set_image_pull_secrets,
    set_security_context,
    set_timeout,
)
from component_sdk.kubernetes._scheduling import (
    ResourceClaimConfig,
    add_node_affinity,
    add_node_affinity_json,
    add_node_selector,
    add_node_selector_json,
    add_resource_claim,
    add_resource_claim_json,
    add_toleration,
    add_toleration_json,
)
from component_sdk.kubernetes._secrets import (
    use_config_map_as_env,
    use_config_map_as_volume,
    use_field_path_as_env,
    use_secret_as_env,
    use_secret_as_volume,
)
from component_sdk.kubernetes._volumes import (
    CreatePVC,
    DeletePVC,
    add_ephemeral_volume,
    empty_dir_mount,
    mount_pvc,
)

__all__ = [
    "CreatePVC",
    "DeletePVC",
    "ResourceClaimConfig",
    "add_ephemeral_volume",
    "add_init_container",
    "add_node_affinity",
    "add_node_affinity_json",
    "add_node_selector",
    "add_node_selector_json",
    "add_pod_annotation",
    "add_pod_label",
    "add_resource_claim",
    "add_resource_claim_json",
    "add_toleration",
    "add_toleration_json",
    "empty_dir_mount",
    "mount_pvc",
    "set_image_pull_policy",
    "set_image_pull_secrets",
    "set_security_context",
    "set_timeout",
    "use_config_map_as_env",
    "use_config_map_as_volume",
    "use_field_path_as_env",
    "use_secret_as_env",
    "use_secret_as_volume",
]
