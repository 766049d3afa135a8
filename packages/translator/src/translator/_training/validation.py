"""Scoring a model on held-out text while it trains."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

from translator._text.scores import score
from translator._training.corpora import Pair

Item = TypeVar("Item")


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count`, from all over the sequence."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def some_sources(pairs: Iterable[Pair], count: int) -> list[Pair]:
    """At most `count` different sources, each with all its translations."""
    pairs = list(pairs)
    chosen = set(spread(list(dict(pairs)), count))
    return [pair for pair in pairs if pair[0] in chosen]


def word_error(pairs: Sequence[Pair], outputs: Mapping[str, str]) -> float:
    """Any of a word's listed pronunciations is right."""
    right: dict[str, bool] = defaultdict(bool)
    for word, pronunciation in pairs:
        right[word] |= outputs[word] == pronunciation
    return 1 - fmean(right.values())


def scores_of(
    pairs: Sequence[Pair], outputs: Mapping[str, str], has_sentences: bool
) -> dict[str, float]:
    if not has_sentences:
        return {"word_error": word_error(pairs, outputs)}
    scores = score([outputs[source] for source, _ in pairs], [target for _, target in pairs])
    return {"bleu": scores["bleu"], "chrf": scores["chrf"]}


def merit(point: Mapping[str, float]) -> tuple[float, float]:
    """Greater for better weights. The loss tells equal scores apart, such as the early zeros."""
    quality = point["bleu"] if "bleu" in point else -point["word_error"]
    return quality, -point.get("validation_loss", 0.0)


def describe(point: Mapping[str, float]) -> str:
    quality = (
        f"BLEU {point['bleu']:.1f}" if "bleu" in point else f"word error {point['word_error']:.1%}"
    )
    loss = f", loss {point['validation_loss']:.2f}" if "validation_loss" in point else ""
    return f"Step {point['step']}: validation {quality}{loss}"
