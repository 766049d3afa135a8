"""Scoring the saved file on held-out text, and checking it against eager PyTorch."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from sacrebleu.metrics.bleu import BLEU

from translator.data import Pair
from translator.runtime import Ids, ModelFile, translate
from translator.search import load_search

SAMPLES = 5


def word_error(pairs: list[Pair], outputs: dict[str, str]) -> dict[str, float]:
    """Any of a word's listed pronunciations is right."""
    right: dict[str, bool] = defaultdict(bool)
    for word, pronunciation in pairs:
        right[word] |= outputs[word] == pronunciation
    return {"word_error": 1 - fmean(right.values())}


def bleu(pairs: list[Pair], outputs: dict[str, str]) -> dict[str, float]:
    """On the text as given, and with the tokeniser that sacrebleu has for plain text."""
    hypotheses, references = [outputs[source] for source, _ in pairs], [tgt for _, tgt in pairs]
    return {
        name: BLEU(tokenize=tokenizer, force=True).corpus_score(hypotheses, [references]).score
        for name, tokenizer in (("bleu", "none"), ("bleu_13a", "13a"))
    }


def evaluate(model_file: Path, weights: Path, pairs: list[Pair]) -> dict[str, Any]:
    model = ModelFile(model_file)
    eager_search = load_search(weights, model.codec)
    same_tokens: list[bool] = []

    @torch.no_grad()
    def checked_search(src: Ids) -> Ids:
        tokens, eager = model.search(src), eager_search(torch.tensor(src)).numpy()
        decode = model.codec.vocabs["tgt"].decode
        for ours, expected in zip(tokens, eager, strict=True):
            same_tokens.append(decode(ours, strip=True) == decode(expected, strip=True))
        return tokens

    references = dict(pairs)
    sources = list(references)
    outputs = dict(zip(sources, translate(sources, model.codec, checked_search), strict=True))
    score = word_error if model.codec.unit == "letters" else bleu
    shown = sources[:: max(1, len(sources) // SAMPLES)][:SAMPLES]
    return {
        **score(pairs, outputs),
        "held_out": len(sources),
        "agreement": fmean(same_tokens),
        "samples": [{"source": s, "output": outputs[s], "reference": references[s]} for s in shown],
    }
