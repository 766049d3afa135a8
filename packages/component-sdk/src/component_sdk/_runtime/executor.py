"""Call a component's function on a backend's executor input."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import os
import re
import shutil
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
        if inspect.iscoroutine(result):
            import asyncio

            result = asyncio.run(result)
    finally:
        os.environ.pop(TASK_ROOT_VARIABLE, None)
    if not returned and result is not None:
        raise WrongType(f"{function.__name__} returned a value, but has no return annotation")
    results = _fields(result, returned) if is_tuple else [result]
    for index, slot in enumerate(returned):
        call.take_returned(slot, results[index])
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
        planned = [entry["artifacts"][0] for entry in self.outputs.get("artifacts", {}).values()]
        # A backend uploads what lies beside the planned artifacts, not beside the output file.
        beside = artifact_from_json(planned[0]).path if planned else self.outputs.get("outputFile")
        self.root = os.path.dirname(beside or "")

    def argument(self, slot: Slot) -> Any:
        if slot.role == "embedded":
            return slot.type(uri=inspect.unwrap(self.function).__globals__[ASSET])
        if slot.role == "input":
            return self._input_artifact(slot) if slot.is_artifact else self._input_parameter(slot)
        if not slot.is_artifact:
            return _with_folder(self.outputs["parameters"][slot.name]["outputFile"])
        artifact = self.artifacts[slot.name] = self._planned(slot)
        return artifact.path if slot.as_path else artifact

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
        if slot.as_path:
            return _write(os.path.join(self.root, "inputs", slot.name), as_text(value))
        if kind is str and value is not None:
            return as_text(value)  # as a backend does to a loop's item
        return from_json(value, slot.type, f"the input {slot.name!r}", lenient=True)

    def take_returned(self, slot: Slot, value: Any) -> None:
        where = f"the output {slot.name!r}"
        if not slot.is_artifact:
            plain = to_json(value, where, slot.type)
            if type(plain) is float and json_type(slot.type) is int:
                raise WrongType(f"{where} must be int, but is the float {plain}")
            checked = from_json(plain, slot.type, where)
            self.parameters[slot.name] = to_json(checked, where, slot.type)
            return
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
        artifacts = {name: {"artifacts": [_finish(name, a)]} for name, a in self.artifacts.items()}
        sections = {"parameterValues": self.parameters, "artifacts": artifacts}
        return {name: section for name, section in sections.items() if section}


def _finish(name: str, artifact: Any) -> dict[str, Any]:
    """The artifact as JSON, with its contents in place if they were written elsewhere."""
    elsewhere = getattr(artifact, "custom_path", "")
    if elsewhere:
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
    fields.update(error_code=code and int(code), error_message=error.get("message"))
    return kind(**{field.name: fields.get(field.name) for field in dataclasses.fields(kind)})
