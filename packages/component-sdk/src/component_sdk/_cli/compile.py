"""`component-sdk compile`."""

from pathlib import Path
from typing import Annotated

import typer

from component_sdk._cli.arguments import read_arguments
from component_sdk._cli.common import AsJson, print_json
from component_sdk._cli.targets import ArgumentsFile, Pairs, Target, load_target, plain_warnings
from component_sdk._errors import ArgumentError
from component_sdk._files.loading import load_ir
from component_sdk._ir.parameters import Inputs
from component_sdk.compiler import Compiler


def compile_command(
    target: Target,
    pairs: Pairs = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Where to write.  [default: PIPELINE-NAME.yaml]"
        ),
    ] = None,
    arguments: ArgumentsFile = None,
    name: Annotated[str | None, typer.Option(help="Another name for the pipeline.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a pipeline or a component as YAML; arguments become its defaults.

    Example: component-sdk compile train.py -o train.yaml
    """
    pipeline = load_target(target)
    ir = load_ir(pipeline)
    title = name or ir.spec["pipelineInfo"]["name"]
    path = output or Path(f"{Path(title).name}.yaml")
    if output is None and isinstance(pipeline, Path) and path.resolve() == pipeline.resolve():
        raise ArgumentError(f"{path} is the input; say where to write with --output")
    defaults = read_arguments(Inputs(ir), pairs or [], arguments)
    with plain_warnings():
        Compiler().compile(pipeline, path, pipeline_name=name, pipeline_parameters=defaults)
    if as_json:
        print_json({"name": title, "path": path})
    else:
        print(path)
