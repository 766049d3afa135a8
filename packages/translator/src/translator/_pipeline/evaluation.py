"""Scoring the saved file on held-out text, and checking it against eager PyTorch."""

import warnings
from pathlib import Path
from statistics import fmean
from typing import Any

from translator._errors import TranslatorWarning
from translator._export.onnx_file import matrix_kind
from translator._models.model import Model
from translator._runtime.translator import Translator
from translator._search.eager import translate_eagerly
from translator._text.scores import score, tokenizer_for
from translator._training.corpora import Pair
from translator._training.validation import spread, word_error

SAMPLES = 5
# Eager PyTorch is slow, so a large model is compared on fewer lines.
PARAMETERS_TIMES_LINES, FEWEST_LINES_COMPARED = 2 * 10**9, 20


def sentence_scores(outputs: list[str], references: list[str]) -> dict[str, Any]:
    """`bleu` takes text with spaces as it is given; `bleu_13a` uses sacrebleu's tokeniser."""
    if tokenizer_for(references) != "13a":
        return {**score(outputs, references)}
    return {**score(outputs, references, "none"), "bleu_13a": score(outputs, references)["bleu"]}


def agreement(model: Model, int8: bool, outputs: dict[str, str]) -> float:
    parameters = sum(parameter.numel() for parameter in model.network.parameters())
    sources = spread(
        list(outputs), max(FEWEST_LINES_COMPARED, PARAMETERS_TIMES_LINES // parameters)
    )
    eager = translate_eagerly(model, sources, model.search.beams, matrix_kind(int8))
    return fmean(outputs[source] == output for source, output in zip(sources, eager, strict=True))


def evaluate(folder: Path, model: Model, int8: bool, pairs: list[Pair]) -> dict[str, Any]:
    references = dict(pairs)
    with warnings.catch_warnings(action="ignore", category=TranslatorWarning):
        outputs = dict(zip(references, Translator(folder).translate(references), strict=True))
    if model.codec.settings.has_sentences:
        scores = sentence_scores([outputs[s] for s, _ in pairs], [target for _, target in pairs])
    else:
        scores = {"word_error": word_error(pairs, outputs)}
    shown = spread(list(references), SAMPLES)
    return {
        **scores,
        "held_out": len(references),
        "agreement": agreement(model, int8, outputs),
        "samples": [{"source": s, "output": outputs[s], "reference": references[s]} for s in shown],
    }
