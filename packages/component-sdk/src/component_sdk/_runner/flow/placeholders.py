"""Expands `{{$...}}` in a pipeline's own text. What is put in is never read again."""

import json
import re
from typing import Any

from component_sdk._runner.model.values import Json, TaskError
from component_sdk._runtime.values import as_text

_PLACEHOLDER = re.compile(r"\{\{\$(.*?)\}\}")
_REFERENCE = re.compile(
    r"""\.(?P<side>inputs|outputs)\.(?P<kind>parameters|artifacts)\[(['"])(?P<name>.*?)\3\]"""
    r"""(?:\.(?P<field>\w+)(?:\[(['"])(?P<key>.*?)\6\])?)?"""
)
_UNKNOWN = object()


def expand_constant(constant: Any, names: Json, parameters: Json) -> Any:
    """Expand a constant at any depth. Text that is one placeholder alone takes its value's type.

    `names` holds the run's and the task's own placeholders, such as `pipeline_job_name`.
    """
    if isinstance(constant, list):
        return [expand_constant(item, names, parameters) for item in constant]
    if isinstance(constant, dict):
        return {
            as_text(expand_constant(key, names, parameters)): expand_constant(
                item, names, parameters
            )
            for key, item in constant.items()
        }
    if not isinstance(constant, str) or "{{$" not in constant:
        return constant
    known = {"inputs": {"parameterValues": parameters}}
    whole = _PLACEHOLDER.match(constant)
    if whole and whole[0] == constant and whole[1]:
        value = _look_up(whole[1], names, known)
        return constant if value is _UNKNOWN else value
    return _expand_text(constant, names, known)


def expand_command(words: list[str], names: Json, executor_input: Json) -> list[str]:
    """Expand a container's command line, with its `IfPresent` and `Concat` words."""
    return [part for word in words for part in _expand_word(word, names, executor_input)]


def names_used(text: str) -> list[str]:
    return [path.removeprefix(".") for path in _PLACEHOLDER.findall(text)]


def _expand_word(word: Any, names: Json, executor_input: Json) -> list[str]:
    if isinstance(word, str) and word.startswith(('{"IfPresent":', '{"Concat":')):
        word = json.loads(word)
    if isinstance(word, str):
        return [_expand_text(word, names, executor_input)]
    if isinstance(word, list):
        return expand_command(word, names, executor_input)
    if "Concat" in word:
        return ["".join(expand_command(word["Concat"], names, executor_input))]
    choice, inputs = word["IfPresent"], executor_input["inputs"]
    name = choice["InputName"]
    present = inputs["parameterValues"].get(name) is not None or name in inputs["artifacts"]
    return _expand_word(choice.get("Then" if present else "Else", []), names, executor_input)


def _expand_text(text: str, names: Json, executor_input: Json) -> str:
    def replacement(match: re.Match[str]) -> str:
        value = _look_up(match[1], names, executor_input)
        return match[0] if value is _UNKNOWN else as_text(value)

    return _PLACEHOLDER.sub(replacement, text)


def _look_up(path: str, names: Json, executor_input: Json) -> Any:
    """A constant has no outputs and no artifacts, so there their placeholders stay text."""
    in_command = "outputs" in executor_input
    if path.removeprefix(".") in names:
        return names[path.removeprefix(".")]
    if in_command and not path:
        return executor_input
    if in_command and path in (".outputs.output_file", ".outputMetadataUri"):
        return executor_input["outputs"]["outputFile"]
    reference = _REFERENCE.fullmatch(path)
    if not reference:
        return _UNKNOWN
    side, kind, name = reference["side"], reference["kind"], reference["name"]
    if (side, kind) == ("inputs", "parameters"):
        return executor_input[side]["parameterValues"].get(name, None if in_command else _UNKNOWN)
    if not in_command:
        return _UNKNOWN
    try:
        entry = executor_input[side][kind][name]
        if kind == "parameters":
            return entry["outputFile"]
        if reference["field"] is None:
            return entry["artifacts"]
        value = entry["artifacts"][0]["metadata" if reference["field"] == "metadata" else "uri"]
        return value if reference["key"] is None else value[reference["key"]]
    except LookupError:
        raise TaskError(f"the command uses {{{{${path}}}}}, which the task does not have") from None
