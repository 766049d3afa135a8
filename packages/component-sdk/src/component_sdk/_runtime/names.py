"""The part of `dsl` that a component's body can use."""

from __future__ import annotations

import os
from pathlib import Path

from .artifacts import (
    HTML,
    Artifact,
    ClassificationMetrics,
    Dataset,
    Markdown,
    Metrics,
    Model,
    SlicedClassificationMetrics,
    uri_of,
)
from .signature import (
    EmbeddedInput,
    Input,
    InputPath,
    Output,
    OutputPath,
    PipelineTaskFinalStatus,
    TaskConfig,
)

__all__ = [
    "HTML",
    "PIPELINE_JOB_CREATE_TIME_UTC_PLACEHOLDER",
    "PIPELINE_JOB_ID_PLACEHOLDER",
    "PIPELINE_JOB_NAME_PLACEHOLDER",
    "PIPELINE_JOB_RESOURCE_NAME_PLACEHOLDER",
    "PIPELINE_JOB_SCHEDULE_TIME_UTC_PLACEHOLDER",
    "PIPELINE_ROOT_PLACEHOLDER",
    "PIPELINE_TASK_EXECUTOR_INPUT_PLACEHOLDER",
    "PIPELINE_TASK_EXECUTOR_OUTPUT_PATH_PLACEHOLDER",
    "PIPELINE_TASK_ID_PLACEHOLDER",
    "PIPELINE_TASK_NAME_PLACEHOLDER",
    "WORKSPACE_PATH_PLACEHOLDER",
    "Artifact",
    "ClassificationMetrics",
    "Dataset",
    "EmbeddedInput",
    "Input",
    "InputPath",
    "Markdown",
    "Metrics",
    "Model",
    "Output",
    "OutputPath",
    "PipelineTaskFinalStatus",
    "SlicedClassificationMetrics",
    "TaskConfig",
    "checkpoint_dir",
    "get_uri",
]

PIPELINE_JOB_NAME_PLACEHOLDER = "{{$.pipeline_job_name}}"
PIPELINE_JOB_RESOURCE_NAME_PLACEHOLDER = "{{$.pipeline_job_resource_name}}"
PIPELINE_JOB_ID_PLACEHOLDER = "{{$.pipeline_job_uuid}}"
PIPELINE_JOB_CREATE_TIME_UTC_PLACEHOLDER = "{{$.pipeline_job_create_time_utc}}"
PIPELINE_JOB_SCHEDULE_TIME_UTC_PLACEHOLDER = "{{$.pipeline_job_schedule_time_utc}}"
PIPELINE_TASK_NAME_PLACEHOLDER = "{{$.pipeline_task_name}}"
PIPELINE_TASK_ID_PLACEHOLDER = "{{$.pipeline_task_uuid}}"
PIPELINE_TASK_EXECUTOR_OUTPUT_PATH_PLACEHOLDER = "{{$.outputs.output_file}}"
PIPELINE_TASK_EXECUTOR_INPUT_PLACEHOLDER = "{{$}}"
PIPELINE_ROOT_PLACEHOLDER = "{{$.pipeline_root}}"
WORKSPACE_PATH_PLACEHOLDER = "{{$.workspace_path}}"

CHECKPOINT_VARIABLE = "COMPONENT_SDK_CHECKPOINT_DIR"
TASK_ROOT_VARIABLE = "COMPONENT_SDK_TASK_ROOT"


def get_uri(suffix: str = "Output") -> str:
    """A URI in the running task's own folder, for an artifact that the function returns.

    Args:
        suffix: The last part of the URI; give each returned artifact its own.

    Raises:
        RuntimeError: No task is running.
    """
    if TASK_ROOT_VARIABLE not in os.environ:
        raise RuntimeError("dsl.get_uri() can be called only inside a running task")
    return uri_of(os.path.join(os.environ[TASK_ROOT_VARIABLE], suffix))


def checkpoint_dir() -> Path:
    """A folder that outlives the task's retries and kills, and is removed when it succeeds.

    Where no runner or setting names one, it is a temporary folder that lasts for this process.
    """
    if CHECKPOINT_VARIABLE not in os.environ:
        import tempfile

        os.environ[CHECKPOINT_VARIABLE] = tempfile.mkdtemp(prefix="checkpoint-")
    folder = Path(os.environ[CHECKPOINT_VARIABLE])
    folder.mkdir(parents=True, exist_ok=True)
    return folder
