"""A model's two tokenizers, and the metadata in which its file carries them."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple, Protocol, Self

from tokenizers import Tokenizer

from nmt_inputters import Vocab, Vocabs

FORMAT_VERSION = 2
SETTINGS_KEY, VOCABS_KEY = "translator.text", "translator.vocabs"
SOURCE_KEY, TARGET_KEY = "translator.source_tokenizer", "translator.target_tokenizer"


class Encoded(NamedTuple):
    ids: list[int]
    # The stretches of text that became the unknown token.
    unknown: list[str]


@dataclass(frozen=True)
class TextSettings:
    pad_id: int
    unk_id: int
    max_source_tokens: int
    # False for a model of single words, whose lines have no sentences.
    has_sentences: bool = True
    source_language: str | None = None


class TextCodec(Protocol):
    """What translating needs from the metadata of any format version."""

    @property
    def settings(self) -> TextSettings: ...

    def encode(self, text: str) -> Encoded: ...

    def decode(self, ids: Sequence[int]) -> str: ...


@dataclass(frozen=True)
class Codec:
    # It adds the prefix, the language token and the end token itself.
    source: Tokenizer
    target: Tokenizer
    settings: TextSettings
    # For a model trained from nothing: its SentencePiece model, or b"" if it reads letters.
    subword_model: bytes | None = None

    def encode(self, text: str) -> Encoded:
        encoding = self.source.encode(text)
        unknown = [
            text[start:end].strip()
            for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True)
            if token == self.settings.unk_id
        ]
        return Encoded(encoding.ids, unknown)

    def decode(self, ids: Sequence[int]) -> str:
        return self.target.decode(ids).strip(" ")

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Self:
        settings = json.loads(metadata[SETTINGS_KEY])
        del settings["version"]
        model = settings.pop("subword_model", None)
        return cls(
            Tokenizer.from_str(metadata[SOURCE_KEY]),
            Tokenizer.from_str(metadata[TARGET_KEY]),
            TextSettings(**settings),
            None if model is None else base64.b64decode(model),
        )

    def to_metadata(self) -> dict[str, str]:
        settings = {"version": FORMAT_VERSION, **asdict(self.settings)}
        metadata = {SOURCE_KEY: self.source.to_str(), TARGET_KEY: self.target.to_str()}
        if self.subword_model is not None:
            # Programs that read version 1's entries keep working on newly trained models.
            settings["subword_model"] = base64.b64encode(self.subword_model).decode()
            ids = self.target.get_vocab()
            vocab = Vocab(sorted(ids, key=ids.__getitem__))
            metadata[VOCABS_KEY] = Vocabs({"src": vocab, "tgt": vocab}).to_json()
        return {**metadata, SETTINGS_KEY: json.dumps(settings)}
