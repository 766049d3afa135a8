"""The main job: check the inputs, run a pipeline, and put its results in the user's folder."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import component_sdk
from translator import cmudict, data, pipeline
from translator.errors import TranslatorError
from translator.files import replacing
from translator.recipes import RECIPES

Files = tuple[Path, Path]


def choose_pipeline(training: Files | None, held_out: Files | None) -> tuple[Any, dict[str, Path]]:
    if training is None:
        return pipeline.pronounce, {"dictionary": cmudict.dictionary_file()}
    data.check_files(*training, fewest_pairs=1 if held_out else 2)
    files = {"src": training[0], "tgt": training[1]}
    if held_out is None:
        return pipeline.translate, files
    data.check_files(*held_out, fewest_pairs=1)
    files |= {"valid_src": held_out[0], "valid_tgt": held_out[1]}
    return pipeline.translate_with_validation, files


def check_writable(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise TranslatorError(f"{out}: cannot write in this folder: {error.strerror}") from None


def publish(outputs: dict[str, Any], out: Path) -> None:
    test_data = out / "test_data_set_0"
    test_data.mkdir(exist_ok=True)
    copies = {test_data / file.name: file for file in Path(outputs["test_data"].path).iterdir()}
    for target, source in {**copies, out / "model.onnx": outputs["model"].path}.items():
        with replacing(target) as temporary:
            shutil.copyfile(source, temporary)
    with replacing(out / "report.json") as temporary:
        report = json.dumps(outputs["report"].metadata, indent=2, ensure_ascii=False)
        temporary.write_text(f"{report}\n", encoding="utf-8")


def train(
    out: Path, training: Files | None, held_out: Files | None, steps: int | None, dask: str | None
) -> component_sdk.Run:
    chosen, files = choose_pipeline(training, held_out)
    check_writable(out)
    arguments: dict[str, object] = {name: str(path.absolute()) for name, path in files.items()}
    arguments["steps"] = steps or RECIPES["subwords" if training else "letters"].steps
    try:
        run = component_sdk.run(chosen, arguments, root=out / "store", dask=dask, show_output=True)
    except component_sdk.RunFailed as error:
        for task in error.run.failed if error.run else []:
            # A fault in the user's text needs no traceback.
            if task.error and task.error.type == TranslatorError.__name__:
                names = " and ".join(map(str, training or files.values()))
                raise TranslatorError(f"{names}: {task.error.message}") from None
        raise
    publish(run.outputs, out)
    return run
