"""Call a component's function on a backend's executor input."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import os
import re
from collections.abc import Callable
from typing import Any

from .artifacts import artifact_from_json
from .loading import ASSET
from .names import TASK_ROOT_VARIABLE
from .signature import NO_DEFAULT, Slot, read_signature
from .values import ANY_KEYS, WrongType, as_text, from_json, json_type, to_json, unwrap


def execute(function: Callable[..., Any], executor_input: dict[str, Any]) -> dict[str, Any]:
    """Run the function, and give the executor output."""
    arguments, returned, is_tuple = read_signature(function)
    call = _Call(function, executor_input)
    values = {slot.name: call.argument(slot) for slot in arguments}
    os.environ[TASK_ROOT_VARIABLE] = call.root
    try:
        result = function(**values)
        # feature: async
        if inspect.iscoroutine(result):
            import asyncio

            result = asyncio.run(result)
    finally:
        os.environ.pop(TASK_ROOT_VARIABLE, None)
    if not returned and result is not None:
        raise WrongType(f"{function.__name__} returned a value, but has no return annotation")
    results = [result]
    # feature: tuple
    if is_tuple:
        results = _fields(result, returned)
    for index, slot in enumerate(returned):
        call.take_returned(slot, results[index])
    # feature: paths
    for slot in arguments:
        if slot.role == "output" and not slot.is_artifact:
            call.take_written(slot, values[slot.name])
    return call.output()


def _fields(result: Any, slots: list[Slot]) -> list[Any]:
    names = [slot.name for slot in slots]
    if all(hasattr(result, name) for name in names) and type(result) not in (tuple, list):
        return [getattr(result, name) for name in names]
    if isinstance(result, dict) and set(result) == set(names):
        return [result[name] for name in names]
    if type(result) in (tuple, list) and len(result) == len(names):
        return list(result)
    raise WrongType(f"the function must return the fields {names}, but returned {result!r:.200}")


def _with_folder(path: str) -> str:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    return path


def _write(path: str, text: str) -> str:
    with open(_with_folder(path), "w", encoding="utf-8", newline="") as file:
        file.write(text)
    return path


class _Call:
    """The inputs and outputs of one call."""

    def __init__(self, function: Callable[..., Any], executor_input: dict[str, Any]) -> None:
        self.function = function
        self.inputs = executor_input.get("inputs", {})
        self.outputs = executor_input.get("outputs", {})
        self.parameters: dict[str, Any] = {}
        self.artifacts: dict[str, Any] = {}
        self.root = os.path.dirname(self.outputs.get("outputFile") or "")
        # A backend uploads what lies beside the planned artifacts, not beside the output file.
        # feature: artifacts
        for entry in list(self.outputs.get("artifacts", {}).values())[:1]:
            self.root = os.path.dirname(artifact_from_json(entry["artifacts"][0]).path)

    def argument(self, slot: Slot) -> Any:
        # feature: asset
        if slot.role == "embedded":
            return slot.type(uri=inspect.unwrap(self.function).__globals__[ASSET])
        # feature: artifacts
        if slot.is_artifact:
            if slot.role == "input":
                return self._input_artifact(slot)
            artifact = self.artifacts[slot.name] = self._planned(slot)
            return artifact.path if slot.as_path else artifact
        # feature: paths
        if slot.role == "output":
            return _with_folder(self.outputs["parameters"][slot.name]["outputFile"])
        return self._input_parameter(slot)

    def _planned(self, slot: Slot) -> Any:
        fields = self.outputs["artifacts"][slot.name]["artifacts"][0]
        artifact = artifact_from_json(fields, slot.type)
        _with_folder(artifact.path)
        return artifact

    def _input_artifact(self, slot: Slot) -> Any:
        given = self.inputs.get("artifacts", {}).get(slot.name, {}).get("artifacts", [])
        artifacts = [artifact_from_json(copy.deepcopy(fields), slot.type) for fields in given]
        if not artifacts and slot.default is None:
            return None
        if slot.is_list:
            return artifacts
        if not artifacts:
            raise WrongType(f"the input artifact {slot.name!r} was not given")
        return artifacts[0].path if slot.as_path else artifacts[0]

    def _input_parameter(self, slot: Slot) -> Any:
        given = self.inputs.get("parameterValues", {})
        value = copy.deepcopy(given.get(slot.name))
        kind, nullable = unwrap(slot.type)
        # feature: backend
        if slot.backend_type:
            return _backend_record(kind, value or {})
        if value is None and not (nullable and slot.name in given):
            if slot.default is NO_DEFAULT:
                if nullable:
                    return None
                raise WrongType(f"the input {slot.name!r} has no value")
            if slot.default is None:
                return None
            value = to_json(slot.default, annotation=slot.type)
        # feature: paths
        if slot.as_path:
            return _write(os.path.join(self.root, "inputs", slot.name), as_text(value))
        if kind is str and value is not None:
            return as_text(value)  # as a backend does to a loop's item
        return from_json(value, slot.type, f"the input {slot.name!r}", lenient=True)

    def take_returned(self, slot: Slot, value: Any) -> None:
        where = f"the output {slot.name!r}"
        # feature: returned-artifacts
        if slot.is_artifact:
            self._take_artifact(slot, value, where)
            return
        plain = to_json(value, where, slot.type)
        if type(plain) is float and json_type(slot.type) is int:
            raise WrongType(f"{where} must be int, but is the float {plain}")
        self.parameters[slot.name] = to_json(from_json(plain, slot.type, where), where, slot.type)

    def _take_artifact(self, slot: Slot, value: Any, where: str) -> None:
        artifact = self._planned(slot)
        if isinstance(value, str):
            _write(artifact.path, value)
        elif not hasattr(value, "schema_title"):
            raise WrongType(f"{where} must be a {slot.type.__name__}, but is {value!r:.200}")
        elif len({value.schema_title, slot.type.schema_title} - {"system.Artifact"}) > 1:
            raise WrongType(f"{where} must be a {slot.type.__name__}, not {type(value).__name__}")
        else:
            value.name, value.uri = value.name or artifact.name, value.uri or artifact.uri
            artifact = value
        self.artifacts[slot.name] = artifact

    def take_written(self, slot: Slot, path: str) -> None:
        where = f"the output {slot.name!r}"
        if not os.path.isfile(path):
            raise WrongType(f"{where} was not written to its path")
        with open(path, encoding="utf-8", newline="") as file:
            text = file.read()
        if json_type(slot.type) is bool:
            text = text.lower()  # str(True)
        value = from_json(text, slot.type, where, lenient=True)
        self.parameters[slot.name] = to_json(value, where, slot.type)

    def output(self) -> dict[str, Any]:
        output: dict[str, Any] = {"parameterValues": self.parameters} if self.parameters else {}
        # feature: artifacts
        for name, artifact in self.artifacts.items():
            output.setdefault("artifacts", {})[name] = {"artifacts": [_finish(name, artifact)]}
        return output


def _finish(name: str, artifact: Any) -> dict[str, Any]:
    """The artifact as JSON, with its contents in place if they were written elsewhere."""
    elsewhere = getattr(artifact, "custom_path", "")
    # feature: custom-path
    if elsewhere:
        import shutil

        artifact.custom_path = ""
        if os.path.isdir(elsewhere):
            shutil.copytree(elsewhere, artifact.path, dirs_exist_ok=True)
        elif elsewhere != artifact.path:
            shutil.copyfile(elsewhere, _with_folder(artifact.path))
    metadata = to_json(artifact.metadata, f"{name}.metadata", ANY_KEYS)
    return {"name": artifact.name, "uri": os.fspath(artifact.uri), "metadata": metadata}


def _backend_record(kind: Any, value: dict[str, Any]) -> Any:
    fields = {re.sub("[A-Z]", r"_\g<0>", key).lower(): item for key, item in value.items()}
    error = fields.get("error") or {}
    code = error.get("code")
    if "state" in fields:  # a backend gives its metadata store's word
        words = {"COMPLETE": "SUCCEEDED", "CACHED": "SUCCEEDED", "CANCELED": "CANCELLED"}
        fields["state"] = words.get(fields["state"], fields["state"])
    fields.update(error_code=code and int(code), error_message=error.get("message"))
    return kind(**{field.name: fields.get(field.name) for field in dataclasses.fields(kind)})
