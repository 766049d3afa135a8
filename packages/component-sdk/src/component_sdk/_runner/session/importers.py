"""Makes an artifact of a file, folder or address that exists outside the run."""

import dataclasses
import os
from urllib.parse import unquote, urlsplit

from component_sdk._ir.spec import ANY_ARTIFACT
from component_sdk._runner.disk.contents import ABSENT, is_remote
from component_sdk._runner.flow.graph import Node
from component_sdk._runner.flow.placeholders import expand_constant
from component_sdk._runner.flow.wiring import constant_of
from component_sdk._runner.model.values import Artifact, Json, TaskError, Values
from component_sdk._runner.storage.cache import Cache
from component_sdk._runtime.artifacts import artifact_from_json
from component_sdk._runtime.values import as_text


def run_importer(node: Node, importer: Json, inputs: Values, names: Json, cache: Cache) -> Values:
    source = importer["artifactUri"]
    # kfp leaves its own marker in an f-string here, and the right text in the `uri` input.
    uri = inputs.parameters.get(source.get("runtimeParameter", "uri"), constant_of(source))
    schema = importer.get("typeSchema", {}).get("schemaTitle", ANY_ARTIFACT)
    metadata = expand_constant(importer.get("metadata", {}), names, inputs.parameters)
    afresh = names["pipeline_job_uuid"] if importer.get("reimport") else ""
    artifact = import_artifact(as_text(uri or ""), schema, metadata, cache, afresh=afresh)
    return Values(artifacts={name: [artifact] for name in node.outputs("artifacts")})


def import_artifact(
    uri: str,
    schema: str,
    metadata: Json,
    cache: Cache,
    *,
    afresh: str = "",
    may_be_absent: bool = False,
) -> Artifact:
    """A remote artifact cannot be read here, so only `afresh` makes it count as changed."""
    if not uri:  # as a path, it would mean the working folder
        raise TaskError("the artifact's path or URI is empty")
    if uri.startswith("file://"):
        uri = unquote(urlsplit(uri).path)
    try:
        if is_remote(uri):
            mounted = artifact_from_json(Artifact(uri, schema, {}, "").as_ir("")).path
            digest = cache.measure(mounted or uri)[0]
            return Artifact(uri, schema, metadata, f"{uri} {digest} {afresh}", imported=True)
        path = os.path.abspath(os.path.expanduser(uri))
        digest, stamp = cache.measure(path)
    except OSError as error:
        raise TaskError(f"cannot read {error.filename}: {error.strerror}") from None
    if (stored := cache.made_here(path)) is not None:
        return dataclasses.replace(stored, schema=schema, metadata=metadata)
    # An artifact such as Metrics may be its metadata alone.
    if digest == ABSENT and not may_be_absent:
        raise TaskError(f"there is no file or folder {path}")
    if digest != ABSENT and not os.path.isfile(path) and not os.path.isdir(path):
        raise TaskError(f"{path} is a pipe or a device; save what it gives to a file first")
    return Artifact(path, schema, metadata, digest, stamp, imported=True)
