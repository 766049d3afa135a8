"""`translator train`."""

import json
from collections.abc import Mapping
from enum import StrEnum
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any

import typer

from translator.cli import _options
from translator.cli._options import option, warn

# In 8 bits, a difference in the last bit of an input can change a whole step of rounding.
EXPECTED_AGREEMENT = {False: 0.95, True: 0.5}


class Size(StrEnum):
    small = "small"
    base = "base"
    big = "big"


def corpora_of(files: list[Path], weights: list[float]) -> list[dict[str, Any]] | None:
    if weights and len(weights) != len(files):
        raise typer.BadParameter("give one --weight for each --corpus, or none")
    return [
        {"path": file, "weight": weight} for file, weight in zip_longest(files, weights)
    ] or None


def show_report(report: Mapping[str, Any], tasks: list[Any], out: Path) -> None:
    from translator._pipeline.report_page import headline

    for task in tasks:
        took = f" in {task.seconds:.1f} s" if task.state == "ran" else ""
        print(f"{task.name:20}{task.state}{took}")
    for sample in report["samples"]:
        print()
        for name in ("source", "output", "reference"):
            print(f"{name:>9}: {sample[name]}")
    print(f"\n{headline(report)}")
    print(f"onnxruntime agrees with eager PyTorch on {report['agreement']:.2%} of those compared")
    print(f"Saved {out / 'model.onnx'} and {out / 'report.html'}")


def train(
    out: Annotated[Path | None, option("The folder for model.onnx and the reports.")] = None,
    src: Annotated[Path | None, option("Source text, a sentence a line.")] = None,
    tgt: Annotated[Path | None, option("Its translations, line by line.")] = None,
    corpus: Annotated[
        list[Path] | None, option("A CSV, TSV, JSON Lines, Parquet or TMX file. Repeat it to mix.")
    ] = None,
    weight: Annotated[list[float] | None, option("Each --corpus's share, in order.")] = None,
    src_lang: _options.SrcLang = None,
    tgt_lang: _options.TgtLang = None,
    valid_src: Annotated[Path | None, option("Source text to score on.")] = None,
    valid_tgt: Annotated[Path | None, option("Its translations.")] = None,
    valid: Annotated[Path | None, option("Or one file to score on, as for --corpus.")] = None,
    start: Annotated[
        str | None, option("Fine-tune a Hugging Face model, or an earlier run.", "--from")
    ] = None,
    prefix: _options.Prefix = None,
    size: Annotated[Size | None, option("Of a model from nothing; small by default.")] = None,
    steps: Annotated[int | None, option("Batches to train on.")] = None,
    minutes: Annotated[float | None, option("Time to train for.")] = None,
    patience: Annotated[int | None, option("Stop after this many scores are no better.")] = None,
    seed: Annotated[int | None, option("For the first weights, the order and dropout.")] = None,
    processes: Annotated[int | None, option("Train data-parallel; one for each GPU.")] = None,
    int8: Annotated[bool | None, option("Save the weights in 8 bits.", "--int8/--float32")] = None,
    config: Annotated[Path | None, option("A TOML file of settings; flags go first.")] = None,
    dask: Annotated[str | None, option("A Dask scheduler's address.")] = None,
    as_json: _options.Json = False,
) -> None:
    """Train or fine-tune a model. Given no text, it learns English pronunciation from CMUdict.

    Example: translator train --out model --src train.en.gz --tgt train.de.gz
    """
    from translator._pipeline import job
    from translator._pipeline.config import WrongCall, load_config

    flags = {
        "out": out,
        "src": src,
        "tgt": tgt,
        "src_lang": src_lang,
        "tgt_lang": tgt_lang,
        "valid_src": valid_src,
        "valid_tgt": valid_tgt,
        "valid": valid,
        "prefix": prefix,
        "steps": steps,
        "minutes": minutes,
        "patience": patience,
        "seed": seed,
        "processes": processes,
        "int8": int8,
        "dask": dask,
        "corpora": corpora_of(corpus or [], weight or []),
        "from": start,
        "size": size and size.value,
    }
    try:
        settings = load_config(config, flags)
    except WrongCall as error:
        raise typer.BadParameter(str(error)) from None
    run = job.train(settings)
    report = run.outputs["report"].metadata
    tasks = [task for task in run.tasks if task.state != "imported"]
    if as_json:
        print(json.dumps({**report, "tasks": {task.name: task.state for task in tasks}}))
    else:
        show_report(report, tasks, settings.out)
    if report["best_step"] == 0:
        warn("training did not improve the validation score, so the starting weights were kept")
    if report["agreement"] < EXPECTED_AGREEMENT[settings.int8]:
        warn("the saved file often disagrees with eager PyTorch")
