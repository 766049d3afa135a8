"""The values that pass between tasks, and the IR's parameter types."""

import _thread
import contextlib
import json
import os
import reprlib
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from component_sdk._errors import Error
from component_sdk._ir.spec import PYTHON_TYPES
from component_sdk._runtime.artifacts import artifact_from_json
from component_sdk._runtime.values import truth_of

Json = dict[str, Any]


class TaskError(Error):
    """The runner could not start a task or take its result; the task fails with this."""


@dataclass(frozen=True)
class Artifact:
    uri: str
    schema: str
    metadata: Json
    digest: str
    """Of the contents."""
    stamp: str = ""
    """Of the files' sizes and times when the digest was taken."""
    imported: bool = False
    beside: Sequence[str] = ()
    """Names of undeclared files in its folder, such as `path + ".h5"`, which count as its own."""

    @property
    def paths(self) -> list[str]:
        return [self.uri, *(os.path.join(os.path.dirname(self.uri), n) for n in self.beside)]

    def as_ir(self, name: str) -> Json:
        return {
            "name": name,
            "uri": self.uri,
            "metadata": self.metadata,
            "type": {"schemaTitle": self.schema},
        }


@dataclass
class Values:
    """The inputs or outputs of a task. As in the IR, a lone artifact is a list of one."""

    parameters: Json = field(default_factory=dict)
    artifacts: dict[str, list[Artifact]] = field(default_factory=dict)

    def for_user(self, lists: frozenset[str]) -> Json:
        """By name, with `dsl` artifacts; those named in `lists` stay lists."""
        named = dict(self.parameters)
        for name, group in self.artifacts.items():
            objects = [artifact_from_json(artifact.as_ir(name)) for artifact in group]
            named[name] = objects[0] if len(objects) == 1 and name not in lists else objects
        return named


def parameter_type(definition: Json) -> str:
    return str(definition.get("parameterType", ""))


def conform(value: Any, kind: str, what: str) -> Any:
    """Give `value` the IR's type where nothing is lost by it, and refuse it otherwise."""
    expected = PYTHON_TYPES.get(kind)
    if expected is None or value is None or type(value) is expected:
        return value
    if expected is int and type(value) is float and value.is_integer():
        return int(value)
    if expected is float and type(value) is int:
        with contextlib.suppress(OverflowError):
            return float(value)
    raise TaskError(
        f"{what} must be {expected.__name__}, not {type(value).__name__}: {reprlib.repr(value)}"
    )


def from_text(text: str, kind: str, what: str) -> Any:
    """Read a value as a command line or an output file spells it."""
    expected = PYTHON_TYPES.get(kind, str)
    if expected is str:
        return text
    word = text.lstrip("\ufeff").strip()
    if expected is bool and (truth := truth_of(word)) is not None:
        return truth
    with contextlib.suppress(ValueError):
        return expected(word) if expected in (int, float) else conform(json.loads(word), kind, what)
    with contextlib.suppress(ValueError):
        # Such as 1e5, while a double still holds it exactly.
        if expected is int and abs(number := float(word)) < 2**53 and number.is_integer():
            return int(number)
    spelling = {bool: "true or false", list: "a JSON list", dict: "a JSON object"}
    raise TaskError(
        f"{what} must be {spelling.get(expected, expected.__name__)}, not {reprlib.repr(text)}"
    )


_lifted_limits: list[int] = []
_limit_lock = _thread.allocate_lock()  # `threading` would add its hooks to every fork


@contextlib.contextmanager
def integers_of_any_size() -> Iterator[None]:
    """Lift Python's limit on the digits of an int in text, until the last user is done."""
    with _limit_lock:
        _lifted_limits.append(sys.get_int_max_str_digits())
        sys.set_int_max_str_digits(0)
    try:
        yield
    finally:
        with _limit_lock:
            sys.set_int_max_str_digits(_lifted_limits.pop())
