"""The pipeline that joins the steps, for one set of settings."""

from pathlib import Path
from typing import Any, NamedTuple

from component_sdk import dsl
from component_sdk.dsl import Dataset, Metrics, Model
from translator._models import opening
from translator._pipeline import steps
from translator._pipeline.config import Config, TextFiles
from translator._training import cmudict


class Results(NamedTuple):
    files: Model
    weights: Model
    report: Metrics


def imported(path: Any, kind: type[Dataset | Model] = Dataset) -> Any:
    """A path as an artifact, so that the cache knows it by its contents."""
    uri = str(path.absolute()) if isinstance(path, Path) else path
    return dsl.importer(artifact_uri=uri, artifact_class=kind).output


def read(text: Any) -> Any:
    return steps.read_text(src=imported(text.src), tgt=imported(text.tgt), names=text.names).output


def as_item(text: TextFiles) -> dict[str, Any]:
    return {"src": str(text.src.absolute()), "tgt": str(text.tgt.absolute()), "names": text.names}


def split_text(config: Config) -> Any:
    texts, inputs = config.training_text(), {}
    if not texts:
        dictionary = imported(cmudict.dictionary_file())
        inputs["corpus"] = steps.read_dictionary(dictionary=dictionary).output
    elif len(texts) == 1:
        inputs["corpus"] = read(texts[0])
    else:
        with dsl.ParallelFor([as_item(text) for text in texts]) as text:
            pairs = read(text)
        inputs["corpora"] = dsl.Collected(pairs)
    if given := config.validation_text():
        inputs["given"] = read(given)
    return steps.hold_out(**inputs).outputs


def starting_model(config: Config, pairs: Any) -> Any:
    if config.start is None:
        settings = {
            "unit": "subwords" if config.training_text() else "letters",
            "kind": config.kind,
            "shape": config.shape().model_dump(),
            "max_tokens": config.recipe().max_tokens,
            **config.model_dump(include={"seed", "src_lang"}, exclude_none=True),
        }
        return steps.build_vocabularies(pairs=pairs, settings=settings).outputs
    task = config.model_dump(include={"prefix", "src_lang", "tgt_lang"}, exclude_none=True)
    folder = opening.own_weights(config.start) or Path(config.start)
    local = {"folder": imported(folder, Model)} if folder.is_dir() else {}
    return steps.load_model(pairs=pairs, name=config.start, task=task, **local).outputs


def pipeline_for(config: Config) -> Any:
    settings = {
        "training": config.training,
        "limits": config.limits().model_dump(exclude_none=True),
        "weights": [text.weight or 0 for text in config.training_text()] or [0],
        "seed": config.seed,
    }
    saving = {"search": config.search.model_dump(exclude_none=True), "int8": config.int8}

    @dsl.pipeline
    def translator() -> Results:
        text = split_text(config)
        start = starting_model(config, text["training"])
        weights = steps.train(
            start=start["model"],
            tokenizers=start["tokenizers"],
            ids=steps.encode_text(pairs=text["training"], tokenizers=start["tokenizers"]).output,
            validation=text["validation"],
            settings=settings,
            processes=config.processes,
        ).output
        files = steps.export(weights=weights, **saving).output
        report = steps.evaluate(files=files, weights=weights, pairs=text["test"], **saving).output
        return Results(files, weights, report)

    return translator
