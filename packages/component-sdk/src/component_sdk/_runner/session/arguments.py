"""Checks a run's arguments against the pipeline's inputs, before anything runs."""

import os
from collections.abc import Mapping
from typing import Any

from component_sdk._errors import ArgumentError
from component_sdk._ir.parameters import Inputs
from component_sdk._ir.spec import IR
from component_sdk._runner.execution.exchange import schema_of
from component_sdk._runner.flow.graph import Node
from component_sdk._runner.model.values import (
    Artifact,
    Json,
    TaskError,
    Values,
)
from component_sdk._runner.session.importers import import_artifact
from component_sdk._runner.storage.cache import Cache
from component_sdk._runtime.values import WrongType, to_json


def bind(ir: IR, graph: Node, given: Mapping[str, Any], cache: Cache) -> Values:
    if not isinstance(given, Mapping):
        raise ArgumentError(f"the arguments must be a dict by name, not {type(given).__name__}")
    inputs, artifacts = Inputs(ir), graph.inputs("artifacts")
    parameters = inputs.parameters({k: value for k, value in given.items() if k not in artifacts})
    places = {k: value for k, value in given.items() if k in artifacts and value is not None}
    inputs.check_complete(parameters | places)
    values = Values(parameters)
    for name, value in places.items():
        group = value if isinstance(value, list | tuple) else [value]
        try:
            if len(group) != 1 and not artifacts[name].get("isArtifactList"):
                raise TaskError(f"it takes one artifact, not {len(group)}")
            values.artifacts[name] = [_artifact(one, artifacts[name], cache) for one in group]
        except (TaskError, WrongType) as error:
            raise ArgumentError(f"the input '{name}' of '{graph.name}': {error}") from None
    return values


def _artifact(value: Any, definition: Json, cache: Cache) -> Artifact:
    if isinstance(value, str | os.PathLike):
        return import_artifact(os.fspath(value), schema_of(definition), {}, cache)
    if not hasattr(value, "uri"):
        raise TaskError(f"it must be a path or an artifact, not {type(value).__name__}")
    schema = getattr(value, "schema_title", schema_of(definition))
    metadata = to_json(value.metadata)
    return import_artifact(
        os.fspath(value.uri), schema, metadata, cache, may_be_absent=bool(metadata)
    )
