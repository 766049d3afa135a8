"""`component-sdk build`."""

import contextlib
import enum
import sys
from pathlib import Path
from typing import Annotated

import typer

from component_sdk._cli.common import AsJson, print_json


class Engine(enum.Enum):
    docker = "docker"
    podman = "podman"


def build_command(
    folder: Annotated[Path, typer.Argument(help="The folder with the components' code.")],
    build: Annotated[bool, typer.Option("--build", help="Build the image.")] = False,
    push: Annotated[bool, typer.Option("--push", help="Build the image and push it.")] = False,
    engine: Annotated[
        Engine | None, typer.Option(help="What to build with.  [default: the first one found]")
    ] = None,
    platform: Annotated[
        str, typer.Option(help="The image's platform: that of the cluster's nodes.")
    ] = "linux/amd64",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that you wrote or edited.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write the build context for the components that name a target_image.

    Example: component-sdk build src --push
    """
    from component_sdk._images.context import write_context
    from component_sdk._images.engine import build_image

    with contextlib.redirect_stdout(sys.stderr):
        context = write_context(folder.resolve(), overwrite=overwrite)
    for name in context.kept:
        print(f"kept your {name}; --overwrite replaces it", file=sys.stderr)
    if build or push:
        build_image(context, engine=engine.value if engine else None, platform=platform, push=push)
    if as_json:
        print_json(vars(context) | {"built": build or push, "pushed": push})
        return
    for name in context.written:
        print(f"wrote {folder / name}")
    for image in context.images if build or push else ():
        print(f"{'pushed' if push else 'built'} {image}")
