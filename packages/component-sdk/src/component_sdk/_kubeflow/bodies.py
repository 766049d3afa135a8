"""What goes into the requests that create a run or upload a pipeline."""

import json
import mimetypes
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from component_sdk._compile import cluster
from component_sdk._errors import ArgumentError
from component_sdk._files import documents, writing
from component_sdk._files.loading import load_ir
from component_sdk._ir.parameters import Inputs
from component_sdk._ir.spec import IR
from component_sdk._runtime.values import WrongType, to_json

_EQUALS = 1
_ARCHIVES = (".zip", ".tar.gz", ".tgz")


def without_none(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def name_filter(name: str) -> str:
    predicate = {"operation": _EQUALS, "key": "display_name", "stringValue": name}
    # The server URL-decodes a filter a second time; JSON's escapes come through either way.
    return json.dumps({"predicates": [predicate]}).replace("%", r"\u0025").replace("+", r"\u002b")


def for_cluster(pipeline: Any) -> IR:
    return cluster.for_cluster(load_ir(pipeline))


def run_fields(
    ir: IR | None,
    arguments: Mapping[str, Any] | None,
    pipeline_root: str | None,
    enable_caching: bool | None,
    cache_key: str | None,
) -> dict[str, Any]:
    """A run's `runtime_config`, and its `pipeline_spec` if it brings its own."""
    values = Inputs(ir).parameters(arguments or {}) if ir else dict(arguments or {})
    try:
        config = without_none(parameters=to_json(values, "arguments"), pipeline_root=pipeline_root)
        fields = {"runtime_config": config}
        if ir:
            spec = (
                ir.spec if enable_caching is None else _cached(ir.spec, enable_caching, cache_key)
            )
            both = {"pipeline_spec": spec, "platform_spec": ir.platform}
            fields["pipeline_spec"] = both if ir.platform else spec
        json.dumps(fields, allow_nan=False)
    except (WrongType, ValueError) as error:
        raise ArgumentError(f"cannot send the run to a server: {error}") from None
    return fields


def _cached(spec: dict[str, Any], enabled: bool, key: str | None) -> dict[str, Any]:
    """The spec with caching set on its top-level tasks, which is how far kfp's client goes."""
    dag = spec["root"]["dag"]
    tasks = {}
    for name, task in dag.get("tasks", {}).items():
        own_key = task.get("cachingOptions", {}).get("cacheKey")
        options = without_none(enableCache=enabled or None, cacheKey=key or own_key)
        tasks[name] = {**task, "cachingOptions": options}
    return {**spec, "root": {**spec["root"], "dag": {**dag, "tasks": tasks}}}


def upload(pipeline: Any) -> tuple[str, dict[str, Any]]:
    """A pipeline's or a file's own name, and the form that uploads it as UTF-8."""
    ir = for_cluster(pipeline)
    name = ir.spec["pipelineInfo"]["name"]
    if not isinstance(pipeline, str | os.PathLike):
        text = writing.compiled_yaml(ir, getattr(pipeline, "description", None))
        return name, _form("pipeline.yaml", text.encode())
    path = Path(pipeline)
    if path.name.endswith(_ARCHIVES):
        return name, _form(path.name, path.read_bytes())
    known = path.suffix in (".yaml", ".yml", ".json")
    return name, _form(path.name if known else "pipeline.yaml", documents.read_text(path).encode())


def _form(file_name: str, content: bytes) -> dict[str, Any]:
    kind = mimetypes.guess_type(file_name)[0] or "application/octet-stream"
    return {"uploadfile": (file_name, content, kind)}
