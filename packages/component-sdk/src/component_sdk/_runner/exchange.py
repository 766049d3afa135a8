"""The executor input that a task is given, and the outputs taken from it afterwards."""

import dataclasses
import itertools
import os

from component_sdk._runner.contents import content_digest, is_remote, stamp
from component_sdk._runner.jobs import Job
from component_sdk._runner.values import (
    Artifact,
    Json,
    TaskError,
    Values,
    conform,
    from_text,
    parameter_type,
)

DEFAULT_SCHEMA = "system.Artifact"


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
            _measure(entry, places[0]["uri"], schema_of(definition)) for entry in entries
        ]
    return outputs


def have_changed(inputs: Values) -> bool:
    """Whether an input's bytes differ from those that the task's key was made of."""
    return any(
        not is_remote(artifact.uri)
        and stamp(artifact.uri)[0] != artifact.stamp
        and content_digest(artifact.uri) != artifact.digest
        for group in inputs.artifacts.values()
        for artifact in group
    )


def _measure(entry: Json, offered_uri: str, schema: str) -> Artifact:
    uri = entry.get("custom_path") or entry.get("customPath") or entry.get("uri") or offered_uri
    uri = uri if is_remote(uri) else os.path.abspath(uri)
    artifact = Artifact(uri, schema, entry.get("metadata") or {}, "", stamp(uri)[0])
    return dataclasses.replace(artifact, digest=content_digest(uri))


def schema_of(definition: Json) -> str:
    return str(definition.get("artifactType", {}).get("schemaTitle", DEFAULT_SCHEMA))


def _file_name(name: str) -> str:
    """A component's YAML may name an output anything."""
    return name.replace("%", "%25").replace("/", "%2F").replace("\\", "%5C").replace("..", "%2E.")
