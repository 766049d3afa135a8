"""The main job: check the inputs, run the pipeline, and put its results in the user's folder."""

import json
import shutil
from pathlib import Path
from typing import Any

import component_sdk
import onnx_io
from translator._errors import TranslatorError
from translator._files import check_writable, replacing
from translator._models import opening
from translator._pipeline.config import Config, TextFiles
from translator._pipeline.graph import pipeline_for
from translator._pipeline.report_page import report_page
from translator._training import corpora


def check_text(text: TextFiles, fewest_pairs: int) -> None:
    """Read it through, so that a fault in it shows before anything runs."""
    count = sum(1 for _ in corpora.read_pairs(corpora.open_corpus(text.src, text.tgt, text.names)))
    if count < fewest_pairs:
        cause = f"{count} lines have text on both sides, and {fewest_pairs} or more are needed"
        raise TranslatorError(f"{text}: {cause}")


def check_inputs(config: Config) -> None:
    training, validation = config.training_text(), config.validation_text()
    if config.start:
        opening.check_name(config.start)
    for text in training:
        check_text(text, fewest_pairs=1 if validation or len(training) > 1 else 2)
    if validation:
        check_text(validation, fewest_pairs=1)
    check_writable(config.out)


def copy_files(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for file in source.iterdir():
        with replacing(target / file.name) as temporary:
            shutil.copyfile(file, temporary)


def publish(outputs: dict[str, Any], out: Path) -> None:
    files, report = Path(outputs["files"].path), outputs["report"].metadata
    copy_files(Path(outputs["weights"].path), out / opening.WEIGHTS_FOLDER)
    copy_files(files / "test_data_set_0", out / "test_data_set_0")
    with onnx_io.load(files / "model.onnx") as model:
        onnx_io.save(model, out / "model.onnx")
    as_json = json.dumps(report, indent=2, ensure_ascii=False)
    for name, text in {"report.json": f"{as_json}\n", "report.html": report_page(report)}.items():
        with replacing(out / name) as temporary:
            temporary.write_text(text, encoding="utf-8")


def train(config: Config) -> component_sdk.Run:
    check_inputs(config)
    pipeline, store = pipeline_for(config), config.out / "store"
    try:
        run = component_sdk.run(pipeline, {}, root=store, dask=config.dask, show_output=True)
    except component_sdk.RunFailed as error:
        for task in error.run.failed if error.run else []:
            # A fault in the user's text or model needs no traceback.
            if task.error and task.error.type == TranslatorError.__name__:
                texts = [] if task.name == "load-model" else config.training_text()
                names = ", ".join(map(str, texts))
                raise TranslatorError(f"{names}: " * bool(names) + task.error.message) from None
        raise TranslatorError(str(error)) from None
    except component_sdk.Error as error:
        raise TranslatorError(str(error)) from None
    publish(run.outputs, config.out)
    return run
