"""Build and push a context with docker or podman."""

import subprocess

from component_sdk._errors import BuildError
from component_sdk._images.context import Context
from component_sdk._runner.execution.containers import find_engine

_STANDARD_ERROR = 2


def build_image(context: Context, *, engine: str | None, platform: str | None, push: bool) -> None:
    """Build one image, under every name that the components give it."""
    program = find_engine(engine)
    if program is None:
        raise BuildError(
            f"the context in {context.folder} is written, but building it needs "
            f"{engine or 'docker or podman'} on the PATH"
        )
    options = [word for image in context.images for word in ("--tag", image)]
    if platform:
        options += ["--platform", platform]
    steps = [["build", *options, str(context.folder)]]
    steps += [["push", image] for image in context.images if push]
    for step in steps:
        status = subprocess.run([program, *step], stdout=_STANDARD_ERROR, check=False).returncode
        if status:
            raise BuildError(
                f"{program} {step[0]} failed with status {status}; see its output above"
            )
