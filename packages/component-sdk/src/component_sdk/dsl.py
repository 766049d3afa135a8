"""The language of components and pipelines: `kfp.dsl`, name for name."""

from component_sdk._authoring.config import (
    KubernetesWorkspaceConfig,
    PipelineConfig,
    TaskConfigField,
    TaskConfigPassthrough,
    WorkspaceConfig,
)
from component_sdk._authoring.groups import (
    Collected,
    Condition,
    Elif,
    Else,
    ExitHandler,
    If,
    OneOf,
    ParallelFor,
)
from component_sdk._authoring.task import PipelineTask
from component_sdk._component_decorator import component
from component_sdk._components.container_component import ContainerSpec, container_component
from component_sdk._components.importer import importer
from component_sdk._components.pipeline import pipeline
from component_sdk._components.placeholders import ConcatPlaceholder, IfPresentPlaceholder
from component_sdk._runtime import names as _names
from component_sdk._runtime.names import *  # noqa: F403

__all__ = [
    "Collected",
    "ConcatPlaceholder",
    "Condition",
    "ContainerSpec",
    "Elif",
    "Else",
    "ExitHandler",
    "If",
    "IfPresentPlaceholder",
    "KubernetesWorkspaceConfig",
    "OneOf",
    "ParallelFor",
    "PipelineConfig",
    "PipelineTask",
    "TaskConfigField",
    "TaskConfigPassthrough",
    "WorkspaceConfig",
    "component",
    "container_component",
    "importer",
    "pipeline",
]
__all__ += _names.__all__
