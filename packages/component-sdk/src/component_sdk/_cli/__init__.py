"""The command `component-sdk`."""

import sys
from typing import Annotated

import typer

from component_sdk._cli.build import build_command
from component_sdk._cli.compile import compile_command
from component_sdk._cli.gc import gc_command
from component_sdk._cli.logs import logs_command
from component_sdk._cli.report import report_command
from component_sdk._cli.run import run_command
from component_sdk._cli.runs import runs_command
from component_sdk._cli.submit import submit_command
from component_sdk._errors import ArgumentError, Error
from component_sdk._runner.model.values import integers_of_any_size
from component_sdk._version import __version__

app = typer.Typer(
    name="component-sdk",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("compile")(compile_command)
app.command("run")(run_command)
app.command("runs")(runs_command)
app.command("logs")(logs_command)
app.command("report")(report_command)
app.command("gc")(gc_command)
app.command("submit")(submit_command)
app.command("build")(build_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"component-sdk {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Compile and run Kubeflow pipelines.

    Example: component-sdk run train.py epochs=3
    """


def main() -> None:
    # Users' text may hold what the terminal's encoding lacks.
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    try:
        with integers_of_any_size():
            app(prog_name="component-sdk")
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ArgumentError) else 1)
