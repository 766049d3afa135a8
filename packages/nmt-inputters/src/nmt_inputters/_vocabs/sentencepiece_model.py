"""A SentencePiece model: its processor, pieces and settings."""

from typing import Any

from .._errors import InputError, import_extra
from .special_tokens import guess_specials, with_lacking_specials
from .vocab import Specials, Vocab

WORD_START = "▁"
# The library's own normalizers. None of their rules matches across a space.
_BUILT_IN_NORMALIZERS = ("nmt_nfkc", "nmt_nfkc_cf", "nfkc", "nfkc_cf", "identity")


class SentencePieceModel:
    def __init__(self, content: bytes, name: str) -> None:
        library, schema = (
            import_extra(module, "sentencepiece", "A SentencePiece model")
            for module in ("sentencepiece", "sentencepiece.sentencepiece_model_pb2")
        )
        self.processor = library.SentencePieceProcessor()
        try:
            self.processor.LoadFromSerializedProto(content)
        except (RuntimeError, OSError, ValueError) as error:
            raise InputError.at(name, None, "this is not a SentencePiece model") from error
        self._content, self._proto = content, schema.ModelProto.FromString(content)
        listed = [(each.piece, each.score, each.type) for each in self._proto.pieces]
        kinds = schema.ModelProto.SentencePiece
        self.pieces: list[str] = [piece for piece, _, _ in listed]
        self.scores: dict[str, float] = {p: s for p, s, kind in listed if kind == kinds.NORMAL}
        self.user_defined: list[str] = [p for p, _, kind in listed if kind == kinds.USER_DEFINED]
        self._has_unused = any(kind == kinds.UNUSED for _, _, kind in listed)
        trainer = self._proto.trainer_spec
        self.is_unigram: bool = trainer.model_type == trainer.UNIGRAM
        self.is_bpe: bool = trainer.model_type == trainer.BPE

    def __reduce__(self) -> tuple[Any, ...]:
        return SentencePieceModel, (self._content, "<model bytes>")

    def cuts_words_apart(self) -> bool:
        """Whether every word starts a new piece, and is normalized without its neighbours."""
        normalizer, pieces = self._proto.normalizer_spec, [*self.scores, *self.user_defined]
        return (
            (self.is_unigram or self.is_bpe)
            and normalizer.name in _BUILT_IN_NORMALIZERS
            and normalizer.add_dummy_prefix
            and normalizer.escape_whitespaces
            and not self._proto.trainer_spec.treat_whitespace_as_suffix
            and WORD_START in pieces  # else an unknown piece could reach into the next word
            and not any(WORD_START in piece.lstrip(WORD_START) or " " in piece for piece in pieces)
            and not self._has_unused
        )

    def vocab(self) -> Vocab:
        """The pieces with the model's ids."""
        model = self.processor
        own = model.unk_id(), model.pad_id(), model.bos_id(), model.eos_id()
        usual = guess_specials(self.pieces)
        specials = (self.pieces[n] if n >= 0 else s for n, s in zip(own, usual, strict=True))
        return with_lacking_specials(self.pieces, Specials(*specials))
