"""Training text in a model's own ids, and the loaders that read it."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

from nmt_inputters import HuggingFaceTokenizer, Loader, PreparedCorpus, Vocabs, prepare
from translator._models import tokenizer_json
from translator._models.model import Model
from translator._training.corpora import corpus_in

TOKENIZER_FILES = {"src": "source.json", "tgt": "target.json"}


def save_tokenizers(model: Model, folder: Path) -> None:
    """Two tokenizers that give every id that the network sees, start and end tokens included."""
    search = model.search
    start = [search.start_id, *([] if search.forced_first_id is None else [search.forced_first_id])]
    target = tokenizer_json.reading_text_only(tokenizer_json.spec_of(model.codec.target))
    target = tokenizer_json.with_template(target, start, search.end_ids[:1])
    folder.mkdir()
    model.codec.source.save(str(folder / TOKENIZER_FILES["src"]))
    tokenizer_json.build(target).save(str(folder / TOKENIZER_FILES["tgt"]))


def most_tokens(model: Model) -> int:
    """How many tokens of text fit the model's positions, beside those that are put around it."""
    around_target = 3
    around = max(len(model.codec.source.encode("")), around_target)
    return model.network.architecture.max_positions - around


def encode(text: Path, tokenizers: Path, folder: Path) -> None:
    sides: dict[Any, str] = TOKENIZER_FILES
    made = {
        side: HuggingFaceTokenizer(tokenizers / name, side=side) for side, name in sides.items()
    }
    vocabs = Vocabs({side: tokenizer.vocab for side, tokenizer in made.items()})
    prepare(corpus_in(text), vocabs, folder, transforms=made.values())


def loader_for(
    weights: dict[Path, float], batch_tokens: int, max_tokens: int, **options: Any
) -> Loader:
    # A run reports what it leaves out itself, once.
    logging.getLogger("nmt_inputters").setLevel(logging.ERROR)
    corpora = [PreparedCorpus(folder, weight=weight) for folder, weight in weights.items()]
    limits: dict[str, Any] = {"src_max_length": max_tokens, "tgt_max_length": max_tokens}
    return Loader(corpora, corpora[0].vocabs, max_tokens=batch_tokens, **limits, **options)


def count_pairs(folder: Path, batch_tokens: int, max_tokens: int) -> Counter[str]:
    """How many pairs are `used`, `too_long`, or `empty` once the tokenizers have read them."""
    loader = loader_for({folder: 1}, batch_tokens, max_tokens)
    used = sum(len(batch.src) for batch in loader)
    skipped = loader.skipped
    return Counter(
        used=used, too_long=skipped["length"] + skipped["too_long"], empty=skipped["empty"]
    )
