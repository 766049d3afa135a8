"""Checks a run's arguments against the pipeline's inputs, before anything runs."""

import os
from collections.abc import Mapping
from typing import Any

from component_sdk._errors import ArgumentError
from component_sdk._runner.execution.exchange import schema_of
from component_sdk._runner.flow.graph import Node
from component_sdk._runner.importers import import_artifact
from component_sdk._runner.storage.cache import Cache
from component_sdk._runner.values import (
    Artifact,
    Json,
    TaskError,
    Values,
    conform,
    parameter_type,
)
from component_sdk._runtime.values import WrongType, to_json


def check_names(given: Mapping[str, Any], known: list[str], pipeline: str) -> None:
    for name in given:
        if name not in known:
            import difflib

            close = difflib.get_close_matches(str(name), known, n=1)
            inputs = f"its inputs are {', '.join(known)}" if known else "it takes none"
            hint = f"did you mean '{close[0]}'?" if close else inputs
            raise ArgumentError(f"'{pipeline}' has no input '{name}'; {hint}")


def bind(graph: Node, given: Mapping[str, Any], cache: Cache) -> Values:
    if not isinstance(given, Mapping):
        raise ArgumentError(f"the arguments must be a dict by name, not {type(given).__name__}")
    parameters, artifacts = graph.inputs("parameters"), graph.inputs("artifacts")
    definitions = parameters | artifacts
    check_names(given, list(definitions), graph.name)
    missing = [
        f"'{name}'"
        for name, definition in definitions.items()
        if name not in given
        and not definition.get("isOptional")
        and "defaultValue" not in definition
    ]
    if missing:
        raise ArgumentError(f"'{graph.name}' needs a value for {', '.join(missing)}")
    values = Values()
    for name, value in given.items():
        try:
            if name in parameters:
                values.parameters[name] = _parameter(value, parameters[name])
            elif value is not None or not artifacts[name].get("isOptional"):
                group = value if isinstance(value, list | tuple) else [value]
                if len(group) != 1 and not artifacts[name].get("isArtifactList"):
                    raise TaskError(f"it takes one artifact, not {len(group)}")
                values.artifacts[name] = [_artifact(one, artifacts[name], cache) for one in group]
        except (TaskError, WrongType) as error:
            raise ArgumentError(f"the argument '{name}' of '{graph.name}': {error}") from None
    return values


def _parameter(value: Any, definition: Json) -> Any:
    plain = to_json(os.fspath(value) if isinstance(value, os.PathLike) else value)
    plain = conform(plain, parameter_type(definition), "it")
    if plain is not None and (choices := definition.get("literals")) and plain not in choices:
        raise TaskError(f"it must be one of {', '.join(map(repr, choices))}, not {plain!r}")
    return plain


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
