"""BLEU and chrF by sacrebleu, with a tokeniser that suits the references' script."""

from collections.abc import Sequence
from typing import TypedDict

import regex
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

KANA = r"[\p{Hiragana}\p{Katakana}]"
OTHER_UNSPACED = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"


class Scores(TypedDict):
    bleu: float
    chrf: float
    bleu_signature: str
    chrf_signature: str


def tokenizer_for(references: Sequence[str]) -> str:
    """The name of sacrebleu's tokeniser. Its default finds no words in an unspaced script."""
    text = "".join(references)
    letters, han, kana, other = (
        len(regex.findall(script, text)) for script in (r"\p{L}", r"\p{Han}", KANA, OTHER_UNSPACED)
    )
    # A character of these scripts says as much as several Latin letters.
    if 4 * (han + kana + other) <= letters:
        return "13a"
    return "zh" if han > 10 * (kana + other) else "char"


def score(outputs: Sequence[str], references: Sequence[str], tokenize: str | None = None) -> Scores:
    tokenize = tokenize or tokenizer_for(references)
    bleu, chrf = BLEU(tokenize=tokenize, force=True), CHRF()
    if all(len(bleu.tokenizer(line).split()) < bleu.max_ngram_order for line in references):
        # With no four words in a row, even the references themselves would score zero.
        bleu = BLEU(tokenize=tokenize, force=True, effective_order=True)
    return Scores(
        bleu=bleu.corpus_score(outputs, [references]).score,
        chrf=chrf.corpus_score(outputs, [references]).score,
        bleu_signature=str(bleu.get_signature()),
        chrf_signature=str(chrf.get_signature()),
    )
