from typing import Dict, List, NamedTuple, Optional

import pydantic

from component_sdk import dsl
from component_sdk.dsl import Artifact, Dataset, Input, InputPath, Model, Output, OutputPath


@dsl.component
def nothing():
    pass


@dsl.component(base_image="python:3.12-slim", packages_to_install=["a"], pip_index_urls=["b"])
def Every_kind__of_parameter_(
    a: int,
    b: float,
    c: str,
    d: bool,
    e: list,
    f: dict,
    g: List[int],
    h: Dict[str, float],
    i: list[dict[str, int]],
    required: Optional[int],
    j: int = 0,
    k: float = 1,
    m: str = "",
    n: bool = False,
    o: list = [1, "a", [2.5]],
    p: dict = {"a": {"b": True}},
    q: Optional[str] = None,
    r: int | None = 3,
    s: List[str] = [],
    t: str = "yes",
    u: str = "1e3",
    v: str = "é {{$}}",
) -> List[str]:
    return []


@dsl.component
def every_kind_of_artifact(
    a: Input[Dataset],
    b: Model,
    c: Input[List[Artifact]],
    d: List[Model],
    e: InputPath("Dataset"),
    f: InputPath(Model),
    g: InputPath(),
    h: Output[dsl.Metrics],
    i: Output[dsl.ClassificationMetrics],
    j: Output[dsl.SlicedClassificationMetrics],
    k: Output[dsl.HTML],
    m: Output[dsl.Markdown],
    n: OutputPath(str),
    o: OutputPath(Dict[str, int]),
    p: OutputPath("Model"),
    q: OutputPath(),
    r: OutputPath("Integer"),
    s: Input[Dataset] = None,
    t: Optional[Input[Model]] = None,
    u: Optional[Dataset] = None,
    v: Input[List[Dataset]] = None,
) -> Dataset:
    return a


@dsl.component
def documented(text: str, data: Input[Dataset], model: Output[Model], count: int = 1) -> NamedTuple(
    "Outputs", [("total", int), ("copy", Dataset)]
):
    """Does a thing.

    At length,
    over two lines.

    Args:
        text: Some text,
            wrapped.
        data: The data.
        model: The model.
        count (int): How many.

    Returns:
        total: The sum.
        copy: The data again.
    """


@dsl.component
def documented_without_returns(text: str, model: Output[Model]):
    """Does a thing.

    :param text: Some text.
    :param model: The model.
    """


@dsl.component
def documented_as_numpy(text: str) -> int:
    """Does a thing.

    Parameters
    ----------
    text : str
        Some text.

    Returns
    -------
    int
        Its length.
    """


class Settings(pydantic.BaseModel):
    rate: float


@dsl.container_component
def with_status(status: dsl.PipelineTaskFinalStatus, config: dsl.TaskConfig):
    return dsl.ContainerSpec("alpine", ["echo", status, config])


@dsl.component(target_image="registry.example/team/image:1", base_image="python:3.12")
def in_an_image(settings: Settings) -> Settings:
    return settings


@dsl.component(
    task_config_passthroughs=[
        dsl.TaskConfigField.RESOURCES,
        dsl.TaskConfigPassthrough(dsl.TaskConfigField.ENV, apply_to_task=True),
    ],
    artifact_previews=False,
)
def launches(config: dsl.TaskConfig):
    pass


def helper():
    pass


@dsl.component(
    artifact_preview_rows=False,
    additional_funcs=[helper],
    use_venv=True,
    install_kfp_package=False,
    kfp_package_path="somewhere",
    pip_trusted_hosts=["host"],
    embedded_artifact_path=__file__,
)
def other_options(asset: dsl.EmbeddedInput[Dataset], x: int):
    pass


class VertexModel(Artifact):
    schema_title = "google.VertexModel"
    schema_version = "1.2.3"


@dsl.container_component
def own_type(a: Input[VertexModel], b: Output[VertexModel]):
    return dsl.ContainerSpec("alpine", args=[a.uri, b.uri])


@dsl.container_component
def every_placeholder(
    text: str,
    data: Input[Dataset],
    many: Input[List[Dataset]],
    model: Output[Model],
    size: OutputPath(int),
    maybe: Optional[str] = None,
) -> dsl.ContainerSpec:
    return dsl.ContainerSpec(
        image="alpine:3",
        command=["sh", "-c", f"cp {data.path} {model.path} && echo {text} > {size}"],
        args=[
            text,
            data.uri,
            data.metadata,
            data.metadata["rows"],
            many,
            model.uri,
            model.metadata,
            model.metadata["kind"],
            dsl.PIPELINE_TASK_EXECUTOR_INPUT_PLACEHOLDER,
            dsl.PIPELINE_TASK_EXECUTOR_OUTPUT_PATH_PLACEHOLDER,
            dsl.ConcatPlaceholder(["é", text, dsl.IfPresentPlaceholder("maybe", maybe, "none")]),
            dsl.IfPresentPlaceholder("maybe", ["--maybe", dsl.ConcatPlaceholder([maybe, "!"])]),
            dsl.IfPresentPlaceholder(input_name="maybe", then="yes", else_=["no", text]),
        ],
    )


@dsl.pipeline(
    name="My Pipeline!", display_name="Mine", description="Two\nlines", pipeline_root="gs://b"
)
def described(data: Input[Dataset], many: List[Dataset], text: str = "a") -> Model:
    """Not this.

    Args:
        data: The data.
        text: The text.
    """
    nothing()
    launches().set_cpu_limit("1").set_env_variable("A", "b")
    return every_placeholder(text=text, data=data, many=many).outputs["model"]


@dsl.pipeline(pipeline_config=dsl.PipelineConfig(artifact_previews=False))
def from_its_docstring(data: Dataset) -> NamedTuple("Outputs", total=int, copy=Artifact):
    """The summary.

    The rest.
    """
    launches()
    task = documented(text="a", data=data)
    outputs = NamedTuple("Outputs", total=int, copy=Artifact)
    return outputs(task.outputs["total"], task.outputs["copy"])
