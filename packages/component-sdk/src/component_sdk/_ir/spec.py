"""The IR of anything that can be run: where authoring ends and running begins."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

STRING, INTEGER, DOUBLE = "STRING", "NUMBER_INTEGER", "NUMBER_DOUBLE"
BOOLEAN, LIST, STRUCT = "BOOLEAN", "LIST", "STRUCT"
FINAL_STATUS, TASK_CONFIG = "TASK_FINAL_STATUS", "TASK_CONFIG"
PYTHON_TYPES: dict[str, type] = {
    STRING: str,
    INTEGER: int,
    DOUBLE: float,
    BOOLEAN: bool,
    LIST: list,
    STRUCT: dict,
}
ANY_ARTIFACT = "system.Artifact"
# Starts the name of an input that carries the run's id, name or time into a longer constant.
RUN_FACT_PREFIX = "pipelinechannel--run--"
DEFAULT_IMAGE = "python:3.11"
NO_PREVIEWS = "--disable_artifact_previews"


class Expected(NamedTuple):
    """A value that a task makes again from its definition, and must find as the script had it."""

    name: str
    digest: str  # from `object_digest`
    depends_on_machine: bool


@dataclass(frozen=True)
class Origin:
    """What the author's machine knows about a Python component, and the YAML must not hold."""

    file: str
    import_root: str  # on sys.path, it makes the file's own package and siblings importable
    salt: str = ""  # a digest of the constants that the task computes again
    features: frozenset[str] = frozenset()  # of the executor, which its signature calls for
    expected_values: tuple[Expected, ...] = ()
    # Names whose embedded value holds a secret, with the environment variable that it is from.
    secrets: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class IR:
    """A PipelineSpec and a PlatformSpec as plain dicts. Their parts are shared: change none."""

    spec: dict[str, Any]
    platform: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)  # by executor label
    folder: Path | None = None  # of the file that it was read from
    # The inputs' annotations, which say more than the spec's types; a file has none.
    annotations: dict[str, Any] = field(default_factory=dict)
    # What runs here but not on Kubeflow's backend, each with the user's line and a way round.
    cluster_warnings: tuple[str, ...] = ()


def upstream_tasks(task: dict[str, Any]) -> list[str]:
    """The tasks that a PipelineTaskSpec waits for, by name or through an input."""
    inputs = task.get("inputs", {})
    references = [*inputs.get("parameters", {}).values(), *inputs.get("artifacts", {}).values()]
    keys = ("taskOutputParameter", "taskOutputArtifact", "taskFinalStatus")
    producers = [ref[key]["producerTask"] for ref in references for key in keys if key in ref]
    return list(dict.fromkeys([*task.get("dependentTasks", ()), *producers]))
