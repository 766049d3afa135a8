"""The compiler, in the module where kfp has it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from component_sdk._errors import SpecError
from component_sdk._files.loading import load_ir
from component_sdk._ir.spec import IR

__all__ = ["Compiler", "KubernetesManifestOptions"]


@dataclass
class KubernetesManifestOptions:
    """Names for the Pipeline and PipelineVersion resources.

    Args:
        pipeline_name: The Pipeline's name; by default the pipeline's own.
        pipeline_display_name: Its display name; by default its name.
        pipeline_version_name: The version's name; by default the Pipeline's.
        pipeline_version_display_name: The version's display name; by default its name.
        namespace: The namespace of both.
        include_pipeline_manifest: Write the Pipeline too, and not only its version.
    """

    pipeline_name: str | None = None
    pipeline_display_name: str | None = None
    pipeline_version_name: str | None = None
    pipeline_version_display_name: str | None = None
    namespace: str | None = None
    include_pipeline_manifest: bool = False


class Compiler:
    """Writes pipelines as the files that Kubeflow runs."""

    def compile(
        self,
        pipeline_func: Any,
        package_path: str | os.PathLike[str],
        pipeline_name: str | None = None,
        pipeline_display_name: str | None = None,
        pipeline_parameters: Mapping[str, Any] | None = None,
        type_check: bool = True,
        kubernetes_manifest_options: KubernetesManifestOptions | None = None,
        kubernetes_manifest_format: bool = False,
    ) -> None:
        """Compile a pipeline or a component, and warn of what will not work on a cluster.

        Args:
            pipeline_func: A pipeline or a component.
            package_path: The `.yaml`, `.yml` or `.json` file to write.
            pipeline_name: Replaces the pipeline's own name.
            pipeline_display_name: Replaces its display name.
            pipeline_parameters: Become the inputs' defaults.
            type_check: Accepted, as in kfp; types are always checked when the pipeline is defined.
            kubernetes_manifest_options: The resources' names, with `kubernetes_manifest_format`.
            kubernetes_manifest_format: Write a PipelineVersion resource for `kubectl apply`.

        Raises:
            DefinitionError: A value cannot go with its component, or a command is too long or would
                hold a secret.
            SpecError: The file cannot be written.

        Examples:
            >>> from component_sdk import compiler, dsl
            >>> @dsl.container_component
            ... def hello():
            ...     return dsl.ContainerSpec("alpine", ["echo", "hello"])
            >>> compiler.Compiler().compile(hello, "hello.yaml")
        """
        from component_sdk._compile.cluster import for_cluster
        from component_sdk._files import writing

        path = Path(package_path)
        as_json = path.suffix.lower() == ".json"
        if not as_json and path.suffix.lower() not in (".yaml", ".yml"):
            raise SpecError(f"cannot write {path}: its name must end in .yaml, .yml or .json")
        ir = for_cluster(load_ir(pipeline_func))
        spec = _overridden(ir, pipeline_name, pipeline_display_name, pipeline_parameters or {})
        description = getattr(pipeline_func, "description", None)
        if kubernetes_manifest_format:
            options = kubernetes_manifest_options or KubernetesManifestOptions()
            text = writing.to_text(_manifests(IR(spec, ir.platform), options, description))
        elif as_json and ir.platform:
            raise SpecError(f"cannot write {path}: Kubernetes settings need a .yaml file")
        elif as_json:
            text = writing.to_text([spec], as_json=True)
        else:
            text = writing.compiled_yaml(IR(spec, ir.platform), description)
        writing.write_whole(path, text)


def _overridden(
    ir: IR, name: str | None, display_name: str | None, defaults: Mapping[str, Any]
) -> dict[str, Any]:
    from component_sdk._compile.spec import check_pipeline_name
    from component_sdk._ir.parameters import Inputs

    about = dict(ir.spec["pipelineInfo"])
    if name is not None:
        about["name"] = check_pipeline_name(name)
    if display_name:
        about["displayName"] = display_name
    root = ir.spec["root"]
    if defaults:
        parameters = dict(root.get("inputDefinitions", {}).get("parameters", {}))
        for key, value in Inputs(ir).parameters(defaults).items():
            port = {**parameters[key], "defaultValue": value}
            if value is None:  # the IR spells that as an optional input with no default
                del port["defaultValue"]
                port["isOptional"] = True
            parameters[key] = port
        root = {**root, "inputDefinitions": {**root["inputDefinitions"], "parameters": parameters}}
    return {**ir.spec, "pipelineInfo": about, "root": root}


def _manifests(
    ir: IR, options: KubernetesManifestOptions, description: str | None
) -> list[dict[str, Any]]:
    def resource(kind: str, name: str, **spec: Any) -> dict[str, Any]:
        metadata = {"name": name, "namespace": options.namespace}
        return {
            "apiVersion": "pipelines.kubeflow.org/v2beta1",
            "kind": kind,
            "metadata": {key: value for key, value in metadata.items() if value},
            "spec": {k: v for k, v in {**spec, "description": description}.items() if v},
        }

    name = options.pipeline_name or ir.spec["pipelineInfo"]["name"]
    version_name = options.pipeline_version_name or name
    version = resource(
        "PipelineVersion",
        version_name,
        displayName=options.pipeline_version_display_name or version_name,
        pipelineName=name,
        pipelineSpec=ir.spec,
        platformSpec=ir.platform,
    )
    if not options.include_pipeline_manifest:
        return [version]
    return [resource("Pipeline", name, displayName=options.pipeline_display_name or name), version]
