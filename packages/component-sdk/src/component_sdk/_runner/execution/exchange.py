"""The executor input that a task is given, and the outputs taken from it afterwards."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import replace

from component_sdk._ir.spec import ANY_ARTIFACT
from component_sdk._runner.disk.contents import combine, content_digest, digest_of, is_remote, stamp
from component_sdk._runner.model.jobs import Job
from component_sdk._runner.model.values import (
    Artifact,
    Json,
    TaskError,
    Values,
    conform,
    from_text,
    parameter_type,
)


def new_output_folder(task_folder: str) -> str:
    """Each execution has its own, so a lost worker that still writes spoils nothing."""
    for number in itertools.count(1):
        folder = os.path.join(task_folder, f"attempt-{number}")
        try:
            os.mkdir(folder)
        except FileExistsError:
            continue
        break
    return folder


def executor_input(job: Job, folder: str) -> Json:
    def output_artifact(name: str, definition: Json) -> Json:
        artifact = Artifact(os.path.join(folder, _file_name(name)), schema_of(definition), {}, "")
        return {"artifacts": [artifact.as_ir(name)]}

    definitions = job.output_definitions
    return {
        "inputs": {
            "parameterValues": job.inputs.parameters,
            "artifacts": {
                name: {"artifacts": [artifact.as_ir(name) for artifact in group]}
                for name, group in job.inputs.artifacts.items()
            },
        },
        "outputs": {
            "parameters": {
                name: {"outputFile": os.path.join(folder, _file_name(name))}
                for name in definitions.get("parameters", {})
            },
            "artifacts": {
                name: output_artifact(name, definition)
                for name, definition in definitions.get("artifacts", {}).items()
            },
            "outputFile": os.path.join(folder, "executor-output.json"),
        },
    }


def take_outputs(job: Job, offered: Json, reported: Json) -> Values:
    """What the task `reported`, and otherwise what it wrote to the places it was `offered`."""
    outputs = Values()
    for name, definition in job.output_definitions.get("parameters", {}).items():
        kind, what = parameter_type(definition), f"the output '{name}'"
        if name in reported.get("parameterValues", {}):
            outputs.parameters[name] = conform(reported["parameterValues"][name], kind, what)
            continue
        try:
            path = offered["parameters"][name]["outputFile"]
            with open(path, encoding="utf-8", newline="") as file:
                outputs.parameters[name] = from_text(file.read(), kind, what)
        except FileNotFoundError:
            raise TaskError(f"the task ended without giving {what}") from None
    for name, definition in job.output_definitions.get("artifacts", {}).items():
        places = offered["artifacts"][name]["artifacts"]
        entries = reported.get("artifacts", {}).get(name, {}).get("artifacts", places)
        outputs.artifacts[name] = [
            _reported_artifact(entry, places[0]["uri"], schema_of(definition)) for entry in entries
        ]
    neighbours = _neighbours(job, offered, outputs)
    for group in outputs.artifacts.values():
        group[:] = [
            # A remote one cannot be read here, so it counts as new whenever its task runs.
            replace(artifact, digest=digest_of([artifact.uri, offered["outputFile"]]))
            if is_remote(artifact.uri)
            else _measured(replace(artifact, beside=neighbours.get(artifact.uri, ())))
            for artifact in group
        ]
    return outputs


def changed_inputs(inputs: Values) -> list[str]:
    """The inputs whose bytes differ from those that the task's key was made of."""
    return [
        name
        for name, group in inputs.artifacts.items()
        if any(
            _stamp(artifact) != artifact.stamp and _measured(artifact).digest != artifact.digest
            for artifact in group
            if not is_remote(artifact.uri)
        )
    ]


def _reported_artifact(entry: Json, offered_uri: str, schema: str) -> Artifact:
    uri = entry.get("custom_path") or entry.get("customPath") or entry.get("uri") or offered_uri
    uri = uri if is_remote(uri) else os.path.abspath(uri)
    return Artifact(uri, schema, entry.get("metadata") or {}, "")


def _neighbours(job: Job, offered: Json, outputs: Values) -> dict[str, Sequence[str]]:
    """By URI, the undeclared files that the next task can reach from an artifact's path."""
    folder = os.path.dirname(offered["outputFile"])
    uris = [artifact.uri for group in outputs.artifacts.values() for artifact in group]
    declared = {offered["outputFile"], *uris}
    declared.update(place["outputFile"] for place in offered["parameters"].values())
    names = sorted(os.listdir(folder)) if uris else []
    undeclared = [name for name in names if os.path.join(folder, name) not in declared]
    passed_on = {a.uri: a.beside for group in job.inputs.artifacts.values() for a in group}
    return passed_on | {uri: undeclared for uri in uris if os.path.dirname(uri) == folder}


def _stamp(artifact: Artifact) -> str:
    return combine(stamp(path)[0] for path in artifact.paths)


def _measured(artifact: Artifact) -> Artifact:
    # The stamp comes first, so that a change during the reading shows later.
    mark = _stamp(artifact)
    return replace(artifact, stamp=mark, digest=combine(map(content_digest, artifact.paths)))


def schema_of(definition: Json) -> str:
    return str(definition.get("artifactType", {}).get("schemaTitle", ANY_ARTIFACT))


def _file_name(name: str) -> str:
    """A component's YAML may name an output anything."""
    return name.replace("%", "%25").replace("/", "%2F").replace("\\", "%5C").replace("..", "%2E.")
