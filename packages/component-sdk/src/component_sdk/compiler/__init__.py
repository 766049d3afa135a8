"""Write a pipeline or a component as the YAML that Kubeflow runs."""

from component_sdk.compiler.compiler import Compiler, KubernetesManifestOptions

__all__ = ["Compiler", "KubernetesManifestOptions"]
