"""`dsl.importer`: an existing file or folder as an artifact."""

import os
from collections.abc import Mapping
from typing import Any

from component_sdk._authoring.channels import Channel, placeholder, substitute, template
from component_sdk._authoring.graph import Names, Source
from component_sdk._authoring.places import mistake
from component_sdk._authoring.task import PipelineTask
from component_sdk._components.base import BaseComponent
from component_sdk._ir.ports import Interface, Port, Type
from component_sdk._runtime.signature import is_artifact_type
from component_sdk._runtime.values import WrongType, to_json


class _Importer(BaseComponent):
    _is_container = False

    def __init__(self, interface: Interface, spec: dict[str, Any]) -> None:
        super().__init__("importer", interface)
        self._spec = spec

    def _executor(self) -> tuple[dict[str, Any], None]:
        return {"importer": self._spec}, None


def importer(
    artifact_uri: Any,
    artifact_class: type,
    reimport: bool = False,
    metadata: Mapping[str, Any] | None = None,
    download_to_workspace: bool = False,
) -> PipelineTask:
    """Make a task whose output is a file or folder that already exists.

    Args:
        artifact_uri: A local path or a URI, or a run-time value. A local file is used where it is,
            under its own name, and counts for the cache by its contents.
        artifact_class: The artifact's type, such as `dsl.Dataset`.
        reimport: Count a remote artifact as new in every run.
        metadata: The artifact's metadata.
        download_to_workspace: On a cluster, download it once into the run's workspace.

    Returns:
        The task; its `output` is the artifact.
    """
    if not is_artifact_type(artifact_class):
        raise mistake(f"artifact_class must be a type like dsl.Dataset, not {artifact_class!r}")
    uri = os.fspath(artifact_uri) if isinstance(artifact_uri, os.PathLike) else artifact_uri
    kind = Type.of_artifact(artifact_class)
    names = Names()
    inputs: dict[Source, str] = {}

    def as_input(source: Source) -> str:
        if source not in inputs:
            inputs[source] = names.claim("metadata")
        return placeholder(inputs[source])

    try:
        filled = to_json(substitute(dict(metadata or {}), as_input), "metadata")
    except WrongType as error:
        raise mistake(str(error)) from None
    fields = {
        "artifactUri": {"runtimeParameter": "uri"} if template(uri).sources else {"constant": uri},
        "typeSchema": kind.schema(),
        "reimport": bool(reimport),
        "metadata": filled,
        "downloadToWorkspace": bool(download_to_workspace),
    }
    ports = {name: Port(Type(source.type.name)) for source, name in inputs.items()}
    interface = Interface({"uri": Port(Type.of_parameter(str)), **ports}, {"artifact": Port(kind)})
    component = _Importer(interface, {key: value for key, value in fields.items() if value})
    return component(uri=uri, **{name: Channel(source) for source, name in inputs.items()})
