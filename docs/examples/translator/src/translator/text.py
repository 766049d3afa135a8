"""From text to tokens and back: all that a model file needs beside its graph."""

import base64
import io
import json
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from random import Random
from typing import Self

from sentencepiece import SentencePieceTrainer

from nmt_inputters import Corpus, Example, SentencePiece, Vocabs, build_vocabs
from translator.data import read_pairs
from translator.errors import TranslatorError

FORMAT_VERSION = 1
SETTINGS_KEY, VOCABS_KEY = "translator.text", "translator.vocabs"
SUBWORDS = 5000
# No longer line is trained on, and a longer one is translated in parts.
MOST_TOKENS = 200

Tokenizer = Callable[[Example, Random], Example]


def spell(example: Example, rng: Random) -> Example:
    """Lower-case letters without accents, and the apostrophe as a keyboard has it."""
    word = unicodedata.normalize("NFKD", "".join(example.src).lower().replace("’", "'"))
    return replace(example, src=[letter for letter in word if not unicodedata.combining(letter)])


def tokenizer_for(subword_model: bytes) -> Tokenizer:
    return SentencePiece(subword_model) if subword_model else spell


def learn_subwords(corpus: Corpus) -> bytes:
    characters = {character for pair in read_pairs(corpus) for character in "".join(pair)}
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=(side for pair in read_pairs(corpus) for side in pair),
        model_writer=model,
        model_type="bpe",
        # Scripts such as Chinese have more characters than that, and small corpora fewer pieces.
        vocab_size=max(SUBWORDS, 2 * len(characters)),
        hard_vocab_limit=False,
        character_coverage=1.0,
        split_by_unicode_script=False,
        input_sentence_size=2_000_000,
        minloglevel=2,
    )
    return model.getvalue()


class Codec:
    """One vocabulary for both sides. Without a subword model, sources are spelled in letters."""

    def __init__(self, vocabs: Vocabs, subword_model: bytes) -> None:
        self.vocabs, self.subword_model = vocabs, subword_model
        self.unit = "subwords" if subword_model else "letters"
        self.tokenizer = tokenizer_for(subword_model)
        self.knows_capitals = any(token != token.lower() for token in vocabs["src"].tokens)

    @classmethod
    def learn(cls, corpus: Corpus, unit: str) -> Self:
        model = learn_subwords(corpus) if unit == "subwords" else b""
        return cls(build_vocabs(corpus, share=True, transforms=[tokenizer_for(model)]), model)

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Self:
        if SETTINGS_KEY not in metadata or VOCABS_KEY not in metadata:
            raise TranslatorError("it has no vocabularies, so `translator train` did not write it")
        settings = json.loads(metadata[SETTINGS_KEY])
        if settings["version"] > FORMAT_VERSION:
            raise TranslatorError(f"its format version {settings['version']} needs a newer release")
        subword_model = base64.b64decode(settings["subword_model"])
        return cls(Vocabs.from_json(metadata[VOCABS_KEY]), subword_model)

    def to_metadata(self) -> dict[str, str]:
        subword_model = base64.b64encode(self.subword_model).decode()
        settings = {"version": FORMAT_VERSION, "subword_model": subword_model}
        return {SETTINGS_KEY: json.dumps(settings), VOCABS_KEY: self.vocabs.to_json()}

    def tokens(self, line: str) -> list[str]:
        words = (line if self.knows_capitals else line.lower()).split()
        return self.tokenizer(Example(words), Random(0)).src

    def text(self, ids: Iterable[int]) -> str:
        tokens = self.vocabs["tgt"].decode(ids, strip=True)
        if isinstance(self.tokenizer, SentencePiece):
            tokens = self.tokenizer.decode(tokens).split()
        return " ".join(tokens)
