"""The command `translator`."""

import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from nmt_inputters import InputtersError
from onnx_io import OnnxIOError
from translator._errors import TranslatorError
from translator.cli import _export, _score, _train, _translate

__all__ = ["main"]

# What the extra `train` installs, by the names that are imported.
TRAINING_MODULES = {
    *("autograph_passes", "component_sdk", "langcodes", "onnx", "onnx_ir", "onnxscript"),
    *("pydantic", "torch", "transformers"),
}
NEEDS_TRAIN = (
    "training and exporting need the extra `train`. In Throughline's checkout: "
    'pip install ./packages/[acno]* "./packages/translator[train]"'
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (_export.export, _train.train, _translate.translate, _score.score):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print("translator", version("throughline-translator"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Any translation model in, one ONNX file out.

    Example: translator export google-t5/t5-small --src-lang en --tgt-lang de --out en-de.onnx
    """


def main() -> None:
    """Run the command with `sys.argv`, and exit with its status."""
    if sys.stdout is None:
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    # Samples may hold what the terminal's encoding lacks.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in TRAINING_MODULES:
            raise
        sys.exit(f"error: {NEEDS_TRAIN}")
    except (TranslatorError, InputtersError, OnnxIOError, OSError) as error:
        sys.exit(f"error: {error}")
