"""The command `translator`."""

import itertools
import json
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer

import component_sdk
from nmt_inputters import InputtersError, read_lines
from onnx_io import OnnxIOError
from translator.errors import TranslatorError

LINES_AT_ONCE = 1000
EXPECTED_AGREEMENT = 0.995

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def show_version(wanted: bool) -> None:
    if wanted:
        print("translator", version("throughline-translator"))
        raise typer.Exit


@app.callback()
def options(
    _: Annotated[
        bool, typer.Option("--version", callback=show_version, help="Show the version.")
    ] = False,
) -> None:
    """Text in, a trained translator out as one ONNX file.

    Example: translator train --out model --src train.en --tgt train.de
    """


def both(src: Path | None, tgt: Path | None, names: str) -> tuple[Path, Path] | None:
    if src and tgt:
        return src, tgt
    if src or tgt:
        raise typer.BadParameter(f"{names} go together")
    return None


def show_report(report: dict[str, Any]) -> None:
    for sample in report["samples"]:
        print(
            *(f"{name:>9}: {sample[name]}" for name in ("source", "output", "reference")), sep="\n"
        )
        print()
    if "bleu" in report:
        print(f"BLEU {report['bleu']:.2f} on {report['held_out']} held-out lines")
    else:
        print(f"Word error {report['word_error']:.1%} on {report['held_out']} held-out words")
    print(f"onnxruntime gives the tokens of eager PyTorch for {report['agreement']:.2%} of them")


@app.command()
def train(
    out: Annotated[Path, typer.Option(help="The folder for model.onnx and report.json.")],
    src: Annotated[Path | None, typer.Option(help="Source text, a sentence a line.")] = None,
    tgt: Annotated[Path | None, typer.Option(help="Its translations, line by line.")] = None,
    valid_src: Annotated[Path | None, typer.Option(help="Source text to score on.")] = None,
    valid_tgt: Annotated[Path | None, typer.Option(help="Its translations.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Batches to train on.")] = None,
    dask: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Train a model. Without --src, it learns English pronunciation from CMUdict.

    Example: translator train --out model --src train.en.gz --tgt train.de.gz
    """
    from translator import job

    training = both(src, tgt, "--src and --tgt")
    held_out = both(valid_src, valid_tgt, "--valid-src and --valid-tgt")
    if held_out and not training:
        raise typer.BadParameter("--valid-src and --valid-tgt need --src and --tgt")
    run = job.train(out, training, held_out, steps, dask)
    report = run.outputs["report"].metadata
    tasks = [task for task in run.tasks if task.state != "imported"]
    if as_json:
        print(json.dumps({**report, "tasks": {task.name: task.state for task in tasks}}))
    else:
        for task in tasks:
            took = f" in {task.seconds:.1f} s" if task.state == "ran" else ""
            print(f"{task.name:20}{task.state}{took}")
        print()
        show_report(report)
        print(f"Saved {out / 'model.onnx'}")
    if report["agreement"] < EXPECTED_AGREEMENT:
        print("warning: the saved file often disagrees with eager PyTorch", file=sys.stderr)


@app.command()
def translate(model: Annotated[Path, typer.Argument(help="A file from `train`.")]) -> None:
    """Translate standard input, line by line.

    Example: translator translate model/model.onnx < test.en
    """
    from translator import runtime

    file, lines = runtime.ModelFile(model), read_lines(sys.stdin.buffer)
    while some := list(itertools.islice(lines, 1 if sys.stdin.isatty() else LINES_AT_ONCE)):
        for translation in runtime.translate(some, file.codec, file.search):
            sys.stdout.buffer.write(f"{translation}\n".encode())
        sys.stdout.buffer.flush()


def main() -> None:
    # Samples may hold what the terminal's encoding lacks.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (TranslatorError, InputtersError, OnnxIOError, component_sdk.Error, OSError) as error:
        sys.exit(f"error: {error}")
