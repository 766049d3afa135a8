"""The steps of training, as component-sdk components.

A step imports what it needs in its body, so its cached result depends on those modules alone.
"""

from collections import Counter
from pathlib import Path
from typing import Any

from component_sdk import dsl
from component_sdk.dsl import Artifact, Dataset, Input, Metrics, Model, Output


@dsl.component
def read_text(
    src: Input[Dataset], tgt: Input[Dataset], names: list[str], pairs: Output[Dataset]
) -> None:
    """Two files, or with `names`, the sides of one."""
    from translator._training import corpora

    left_out = Counter[str]()
    corpus = corpora.open_corpus(Path(src.path), Path(tgt.path), names)
    corpora.write_pairs(corpora.read_pairs(corpus, left_out), Path(pairs.path))
    pairs.metadata["empty"] = left_out["empty"]


@dsl.component
def read_dictionary(dictionary: Input[Dataset], pairs: Output[Dataset]) -> None:
    """The pronouncing dictionary, as pairs."""
    from translator._training import cmudict, corpora

    corpora.write_pairs(cmudict.pronunciations(Path(dictionary.path)), Path(pairs.path))


@dsl.component
def hold_out(
    training: Output[Dataset],
    validation: Output[Dataset],
    test: Output[Dataset],
    corpus: Input[Dataset] | None = None,
    corpora: Input[list[Dataset]] | None = None,
    given: Input[Dataset] | None = None,
) -> None:
    """Split one corpus or several, unless validation text is `given`."""
    from translator._training.corpora import split

    texts = [corpus] if corpus else corpora or []
    parts = (Path(part.path) for part in (training, validation, test))
    is_apart = split(
        [Path(text.path) for text in texts], Path(given.path) if given else None, *parts
    )
    training.metadata["empty"] = sum(text.metadata.get("empty", 0) for text in texts)
    test.metadata["scored_on"] = "test" if is_apart else "validation"


@dsl.component
def build_vocabularies(
    pairs: Input[Dataset],
    settings: dict[str, Any],
    model: Output[Model],
    tokenizers: Output[Artifact],
) -> None:
    """A model from nothing: its tokenizers, and random weights."""
    from translator._models.model import save_model
    from translator._training import batches, corpora, new_model, recipes

    folders = corpora.numbered_folders(Path(pairs.path))
    made = new_model.new_model(
        lambda: corpora.pairs_in(*folders),
        settings["unit"],
        recipes.Shape(**settings["shape"]),
        settings["max_tokens"],
        settings["seed"],
        settings.get("src_lang"),
    )
    save_model(made, Path(model.path))
    batches.save_tokenizers(made, Path(tokenizers.path))
    model.metadata.update(defaults=recipes.RECIPES[settings["kind"]], is_trained=False)
    model.metadata["most_tokens"] = batches.most_tokens(made)


@dsl.component
def load_model(
    pairs: Input[Dataset],
    name: str,
    task: dict[str, Any],
    model: Output[Model],
    tokenizers: Output[Artifact],
    folder: Input[Model] | None = None,
) -> None:
    """A trained model, from the Hub or a `folder`, with the characters that the text needs."""
    import sys

    from translator._models import opening
    from translator._models.model import save_model
    from translator._training import batches, corpora, new_characters, run

    opened = opening.open_model(folder.path if folder else name, opening.Task(**task), name)
    text = corpora.pairs_in(*corpora.numbered_folders(Path(pairs.path)))
    covering, new = new_characters.cover(opened.model, text)
    if new:
        print(f"Characters added to the vocabulary: {len(new):,}", file=sys.stderr)
    save_model(covering, Path(model.path))
    batches.save_tokenizers(covering, Path(tokenizers.path))
    model.metadata.update(defaults=run.going_on_defaults(covering), is_trained=True)
    model.metadata["most_tokens"] = batches.most_tokens(covering)


@dsl.component
def encode_text(pairs: Input[Dataset], tokenizers: Input[Artifact], ids: Output[Dataset]) -> None:
    """Each corpus, prepared in the model's ids."""
    from translator._training import batches, corpora

    Path(ids.path).mkdir()
    for text in corpora.numbered_folders(Path(pairs.path)):
        batches.encode(text, Path(tokenizers.path), Path(ids.path, text.name))
    ids.metadata.update(pairs.metadata)


@dsl.component(checkpoint_ignores=["processes"])
def train(
    start: Input[Model],
    tokenizers: Input[Artifact],
    ids: Input[Dataset],
    validation: Input[Dataset],
    settings: dict[str, Any],
    processes: int,
    weights: Output[Model],
) -> None:
    """The best weights of a run, with its history as their metadata."""
    from translator._training import run

    settings = settings | start.metadata | ids.metadata
    history = run.train(
        Path(start.path),
        Path(tokenizers.path),
        Path(ids.path),
        Path(validation.path),
        settings,
        processes,
        dsl.checkpoint_dir(),
        Path(weights.path),
    )
    weights.metadata.update(history)


@dsl.component
def export(weights: Input[Model], search: dict[str, Any], int8: bool, files: Output[Model]) -> None:
    """A folder with `model.onnx` and its test data."""
    from translator._export.onnx_file import export
    from translator._models.model import load_model

    folder, model = Path(files.path), load_model(Path(weights.path)).searching_with(search)
    folder.mkdir()
    export(model, folder / "model.onnx", int8, folder / "test_data_set_0")


@dsl.component
def evaluate(
    files: Input[Model],
    weights: Input[Model],
    search: dict[str, Any],
    int8: bool,
    pairs: Input[Dataset],
    report: Output[Metrics],
) -> None:
    """The saved file's scores, with the run's history."""
    from translator._models.model import load_model
    from translator._pipeline.evaluation import evaluate
    from translator._training.corpora import pairs_in

    model = load_model(Path(weights.path)).searching_with(search)
    scores = evaluate(Path(files.path), model, int8, list(pairs_in(Path(pairs.path))))
    report.metadata.update(scores | pairs.metadata | weights.metadata, int8=int8)
