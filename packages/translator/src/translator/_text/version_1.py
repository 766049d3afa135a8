"""The metadata of format version 1: one vocabulary, and perhaps a SentencePiece model."""

import base64
import json
import unicodedata
from collections.abc import Mapping, Sequence
from random import Random

from nmt_inputters import Example, SentencePiece, Vocabs
from translator._text.codec import SETTINGS_KEY, VOCABS_KEY, Encoded, TextSettings

MAX_SOURCE_TOKENS = 200


def spell(word: str) -> list[str]:
    """Lower-case letters without accents, and the apostrophe as a keyboard has it."""
    word = unicodedata.normalize("NFKD", word.lower().replace("’", "'"))
    return [letter for letter in word if not unicodedata.combining(letter)]


class Version1Codec:
    def __init__(self, metadata: Mapping[str, str]) -> None:
        model = base64.b64decode(json.loads(metadata[SETTINGS_KEY])["subword_model"])
        self.subwords = SentencePiece(model) if model else None
        self.vocab = vocab = Vocabs.from_json(metadata[VOCABS_KEY])["src"]
        self.knows_capitals = any(token != token.lower() for token in vocab.tokens)
        assert vocab.pad_id is not None and vocab.unk_id is not None
        self.settings = TextSettings(vocab.pad_id, vocab.unk_id, MAX_SOURCE_TOKENS, bool(model))

    def encode(self, text: str) -> Encoded:
        words = (text if self.knows_capitals else text.lower()).split()
        if self.subwords is None:
            tokens = spell("".join(words))
        else:
            tokens = self.subwords(Example(words), Random(0)).src
        unknown = [token.strip("▁") for token in tokens if token not in self.vocab]
        return Encoded(self.vocab.encode(tokens), list(filter(None, unknown)))

    def decode(self, ids: Sequence[int]) -> str:
        tokens = self.vocab.decode(ids, strip=True)
        return " ".join(tokens if self.subwords is None else self.subwords.decode(tokens).split())
