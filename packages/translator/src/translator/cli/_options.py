"""Options and output that several commands share."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from translator._errors import TranslatorWarning
from translator._runtime.translator import MAX_BEAMS, MAX_LENGTH

WARNINGS_SHOWN = 20


class Device(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


def option(help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, show_default=False, **settings)


ModelFile = Annotated[Path, typer.Argument(help="A file from `export` or `train`.")]
Json = Annotated[bool, option("Print JSON.", "--json")]
Beams = Annotated[
    int | None, option("The search's width; by default the model's own.", min=1, max=MAX_BEAMS)
]
BatchSize = Annotated[int, typer.Option(help="Sentences searched together.", min=1)]
MaxLength = Annotated[
    int | None, option("The most tokens in a sentence's translation.", min=1, max=MAX_LENGTH)
]
Threads = Annotated[int | None, option("By default, one for each core.", min=1, max=1024)]
OnDevice = Annotated[Device, typer.Option(help="Where onnxruntime computes.")]
Split = Annotated[
    bool,
    typer.Option(
        "--split-sentences/--no-split-sentences", help="Translate a line's sentences one by one."
    ),
]
Prefix = Annotated[str | None, option("Text put before each sentence, as T5 needs.")]
SrcLang = Annotated[str | None, option("The source's language, such as en.")]
TgtLang = Annotated[str | None, option("The target's language, such as de.")]


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


def line_progress(shown: bool) -> Progress:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    disable = not (shown and sys.stderr.isatty())
    console = Console(stderr=True)
    return Progress(*columns, console=console, disable=disable, redirect_stdout=False)


class LineWarnings:
    """Prints the warnings of many calls, with each line's number in the whole input."""

    def __init__(self, name: str) -> None:
        self.name, self.count = name, 0

    @contextmanager
    def after(self, lines_before: int) -> Iterator[None]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", TranslatorWarning)
            yield
        for warning in (each.message for each in caught):
            if isinstance(warning, TranslatorWarning):
                self.count += 1
                if self.count <= WARNINGS_SHOWN or not sys.stderr.isatty():
                    warn(f"{self.name}, line {lines_before + warning.line}: {warning.cause}")

    def finish(self) -> None:
        if self.count > WARNINGS_SHOWN and sys.stderr.isatty():
            warn(f"{self.count - WARNINGS_SHOWN:,} more; send standard error to a file to see all")
