"""`translator translate`."""

import json
import math
import queue
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from nmt_inputters import read_lines
from translator._errors import TranslatorError
from translator._files import check_writable, replacing
from translator._runtime.translator import BATCH_SIZE, MAX_BEAMS, Hypothesis, Translator
from translator.cli import _options
from translator.cli._options import Device, LineWarnings, line_progress, option

# Lines sorted by length together. More would pad less, and answer later.
LINES_AT_ONCE = 1024
# How long a group waits for a line that may be on its way.
GATHERING_SECONDS = 0.005


def waiting_lines(lines: Iterable[str]) -> Iterator[list[str]]:
    """Groups of the lines that have arrived, so that one on a pipe waits for no other."""
    arrived = queue.Queue[str | BaseException](2 * LINES_AT_ONCE)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(EOFError())
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    group: list[str] = []
    while True:
        try:
            item = arrived.get(timeout=GATHERING_SECONDS if group else None)
        except queue.Empty:
            item = None
        if isinstance(item, str):
            group.append(item)
        if group and (not isinstance(item, str) or len(group) == LINES_AT_ONCE):
            yield group
            group = []
        if isinstance(item, EOFError):
            return
        if isinstance(item, BaseException):
            raise item


def as_json(source: str, hypotheses: list[Hypothesis]) -> str:
    found = [
        {"text": one.text, "score": one.score if math.isfinite(one.score) else None}
        for one in hypotheses
    ]
    line = {"source": source, "text": hypotheses[0].text, "hypotheses": found}
    return json.dumps(line, ensure_ascii=False)


def as_lines(hypotheses: list[Hypothesis], n_best: int) -> str:
    """Always `n_best` lines, so that a line's number tells its source."""
    texts = [" ".join(hypothesis.text.splitlines()) for hypothesis in hypotheses]
    return "\n".join([*texts, *[""] * (n_best - len(texts))])


def open_input(path: Path | None) -> tuple[Iterable[str], int | None]:
    """The lines, and their number if it can be known."""
    if path is not None:
        # Counting reads a file through, so a fault in it shows before any work.
        return read_lines(path), sum(1 for _ in read_lines(path)) if path.is_file() else None
    if sys.stdin is None:
        raise TranslatorError("standard input is closed: give --input FILE")
    # Not `sys.stdin` itself, whose lock the reading thread would hold when Python ends.
    return read_lines(open(sys.stdin.fileno(), "rb", closefd=False)), None


def open_output(path: Path | None, stack: ExitStack) -> BinaryIO:
    if path is None:
        return sys.stdout.buffer
    if path.is_dir():
        raise TranslatorError(f"{path}: it is a folder, and --output names a file")
    if not path.exists():
        check_writable(path.parent)
    return stack.enter_context(stack.enter_context(replacing(path)).open("wb"))


def translate(
    model: _options.ModelFile,
    source: Annotated[Path | None, option("By default, standard input.", "--input")] = None,
    target: Annotated[Path | None, option("By default, standard output.", "--output")] = None,
    beams: _options.Beams = None,
    n_best: Annotated[int, typer.Option(help="Translations of a line.", min=1, max=MAX_BEAMS)] = 1,
    batch_size: _options.BatchSize = BATCH_SIZE,
    max_length: _options.MaxLength = None,
    split_sentences: _options.Split = True,
    threads: _options.Threads = None,
    device: _options.OnDevice = Device.cpu,
    json_lines: Annotated[bool, option("Print an object for each line.", "--json")] = False,
) -> None:
    """Translate text, line by line.

    Example: translator translate en-de.onnx --input test.en --output test.de --beams 4
    """
    if beams is not None and n_best > beams:
        raise typer.BadParameter("--n-best cannot be more than --beams")
    source, target = (None if path == Path("-") else path for path in (source, target))
    translator = Translator(model, threads, device=device.value)
    (lines, count), done = open_input(source), 0
    warnings = LineWarnings(str(source or "standard input"))
    with ExitStack() as stack:
        output = open_output(target, stack)
        is_typed = source is None and sys.stdin.isatty()
        bar = stack.enter_context(line_progress(not is_typed and not output.isatty()))
        task = bar.add_task("Translating", total=count)
        for group in waiting_lines(lines):
            with warnings.after(done):
                found = translator.search(
                    group,
                    beams=beams,
                    n_best=n_best,
                    batch_size=batch_size,
                    max_length=max_length,
                    split_sentences=split_sentences,
                )
            for line, hypotheses in zip(group, found, strict=True):
                text = as_json(line, hypotheses) if json_lines else as_lines(hypotheses, n_best)
                output.write(f"{text}\n".encode())
            output.flush()
            done += len(group)
            bar.update(task, completed=done)
    warnings.finish()
