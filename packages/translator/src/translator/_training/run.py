"""A whole training run: its starting model, its mix of corpora, and what it reports."""

import json
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from translator._errors import TranslatorError
from translator._models.model import Model
from translator._training import batches, launch, recipes
from translator._training.corpora import numbered_folders, pairs_in, write_pairs
from translator._training.recipes import Defaults, Limits, Recipe
from translator._training.trainer import HISTORY, Job
from translator._training.validation import some_sources


def going_on_defaults(model: Model) -> Defaults:
    """The recipe for a model that has been trained before."""
    architecture = model.network.architecture
    if model.codec.subword_model is None:
        is_t5 = architecture.positions == "relative"
        return recipes.T5_FINE_TUNING if is_t5 else recipes.FINE_TUNING
    kinds = ["small", "base", "big"] if model.codec.settings.has_sentences else ["letters"]
    kind = min(kinds, key=lambda kind: abs(recipes.SHAPES[kind]["width"] - architecture.width))
    defaults = recipes.RECIPES[kind]
    rates = {name: recipes.GOING_ON * defaults[name] for name in ("learning_rate", "matrix_rate")}
    return defaults | rates


def mix(
    folders: Sequence[Path], weights: Sequence[float | None], recipe: Recipe
) -> tuple[dict[Path, float], Counter[str]]:
    """Each corpus's weight, and the count of all their pairs. By default every pair is equal."""
    counts = [
        batches.count_pairs(folder, recipe.batch_tokens, recipe.max_tokens) for folder in folders
    ]
    total = sum(counts, Counter[str]())
    if not total["used"]:
        most = min(recipe.max_tokens, recipe.batch_tokens)
        raise TranslatorError(
            f"no pair has at most {most} tokens on both sides: put one sentence on each line"
        )
    if not any(weights):
        weights = [count.total() / total.total() for count in counts]
    shares = zip(folders, weights, counts, strict=True)
    return {folder: weight or 1 for folder, weight, count in shares if count["used"]}, total


def describe_pairs(pairs: Mapping[str, int]) -> str:
    causes = {"empty": "with an empty side", "too_long": "too long"}
    left_out = ", ".join(f"{pairs[key]:,} {cause}" for key, cause in causes.items() if pairs[key])
    return f"Training on {pairs['used']:,} pairs; left out: {left_out or 'none'}"


def train(
    start: Path,
    tokenizers: Path,
    ids: Path,
    validation: Path,
    settings: Mapping[str, Any],
    processes: int,
    checkpoints: Path,
    out: Path,
) -> dict[str, Any]:
    """Write the trained model to `out`, and give the run's history."""
    recipe = Recipe(**settings["defaults"] | settings["training"])
    max_tokens = min(recipe.max_tokens, settings["most_tokens"])
    recipe = recipe.model_copy(update={"max_tokens": max_tokens})
    corpora, pairs = mix(numbered_folders(ids), settings["weights"], recipe)
    pairs["empty"] += settings["empty"]
    print(describe_pairs(pairs), file=sys.stderr, flush=True)

    text, encoded = checkpoints / "validation-text", checkpoints / "validation-ids"
    write_pairs(some_sources(pairs_in(validation), recipe.validation_lines), text)
    batches.encode(text, tokenizers, encoded)
    job = Job(
        start=start,
        corpora=corpora,
        validation_text=text,
        validation_ids=encoded,
        recipe=recipe,
        limits=Limits(**settings["limits"]),
        seed=settings["seed"],
        is_trained=settings["is_trained"],
        checkpoints=checkpoints,
        out=out,
    )
    launch.train(job, processes)
    history: dict[str, Any] = json.loads((out / HISTORY).read_bytes())
    (out / HISTORY).unlink()
    left_out = {cause: pairs[cause] for cause in ("empty", "too_long")}
    return history | {"pairs": pairs["used"], "left_out": left_out}
