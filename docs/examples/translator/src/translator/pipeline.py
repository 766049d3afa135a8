"""The steps of training as component-sdk components, and the pipelines that join them.

A step imports what it needs in its body, so its cached result depends on those modules alone.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

from component_sdk import dsl
from component_sdk.dsl import Artifact, Dataset, Input, Metrics, Model, Output


@dsl.component
def read_text(src: Input[Dataset], tgt: Input[Dataset], pairs: Output[Dataset]) -> None:
    from nmt_inputters import Corpus
    from translator import data

    data.write_pairs(data.read_pairs(Corpus(src.path, tgt.path)), Path(pairs.path))


@dsl.component
def read_dictionary(dictionary: Input[Dataset], pairs: Output[Dataset]) -> None:
    from translator import cmudict, data

    data.write_pairs(cmudict.pronunciations(Path(dictionary.path)), Path(pairs.path))


@dsl.component
def hold_out(pairs: Input[Dataset], training: Output[Dataset], held_out: Output[Dataset]) -> None:
    from translator import data

    data.split(data.corpus_in(Path(pairs.path)), Path(training.path), Path(held_out.path))


@dsl.component
def build_vocabularies(pairs: Input[Dataset], unit: str, codec: Output[Artifact]) -> None:
    from translator import data, text

    learned = text.Codec.learn(data.corpus_in(Path(pairs.path)), unit)
    Path(codec.path).write_text(json.dumps(learned.to_metadata()))


def read_codec(codec: Artifact) -> Any:
    from translator import text

    return text.Codec.from_metadata(json.loads(Path(codec.path).read_text()))


@dsl.component
def train(
    pairs: Input[Dataset], codec: Input[Artifact], steps: int, weights: Output[Model]
) -> None:
    from translator import data, training

    corpus, checkpoint = data.corpus_in(Path(pairs.path)), dsl.checkpoint_dir() / "checkpoint.pt"
    device = training.train(corpus, read_codec(codec), steps, checkpoint, Path(weights.path))
    weights.metadata.update(steps=steps, device=device)


@dsl.component
def export(
    weights: Input[Model], codec: Input[Artifact], model: Output[Model], test_data: Output[Dataset]
) -> None:
    from translator.export import export

    export(Path(weights.path), read_codec(codec), Path(model.path), Path(test_data.path))


@dsl.component
def evaluate(
    model: Input[Model], weights: Input[Model], pairs: Input[Dataset], report: Output[Metrics]
) -> None:
    from translator import data, evaluation

    held_out = list(data.read_pairs(data.corpus_in(Path(pairs.path))))
    report.metadata.update(evaluation.evaluate(Path(model.path), Path(weights.path), held_out))
    report.metadata.update(weights.metadata)


class Results(NamedTuple):
    model: Model
    test_data: Dataset
    report: Metrics


def imported(path: str) -> Any:
    return dsl.importer(artifact_uri=path, artifact_class=Dataset).output


def learn(training: Any, held_out: Any, unit: str, steps: int) -> Results:
    codec = build_vocabularies(pairs=training, unit=unit).output
    weights = train(pairs=training, codec=codec, steps=steps).output
    exported = export(weights=weights, codec=codec).outputs
    report = evaluate(model=exported["model"], weights=weights, pairs=held_out).output
    return Results(exported["model"], exported["test_data"], report)


@dsl.pipeline
def pronounce(dictionary: str, steps: int) -> Results:
    parts = hold_out(pairs=read_dictionary(dictionary=imported(dictionary)).output).outputs
    return learn(parts["training"], parts["held_out"], "letters", steps)


@dsl.pipeline
def translate(src: str, tgt: str, steps: int) -> Results:
    parts = hold_out(pairs=read_text(src=imported(src), tgt=imported(tgt)).output).outputs
    return learn(parts["training"], parts["held_out"], "subwords", steps)


@dsl.pipeline
def translate_with_validation(
    src: str, tgt: str, valid_src: str, valid_tgt: str, steps: int
) -> Results:
    training = read_text(src=imported(src), tgt=imported(tgt)).output
    held_out = read_text(src=imported(valid_src), tgt=imported(valid_tgt)).output
    return learn(training, held_out, "subwords", steps)
