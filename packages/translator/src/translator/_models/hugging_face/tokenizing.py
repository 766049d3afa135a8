"""A transformers tokenizer, as the two standard tokenizers that a model file carries."""

from collections.abc import Mapping
from typing import Any

from translator._errors import TranslatorError
from translator._models import tokenizer_json
from translator._models.architecture import Architecture
from translator._models.hugging_face.languages import MARIAN_TOKEN, language_ids
from translator._models.tokenizer_json import Spec
from translator._text.codec import Codec, TextSettings

MAX_SOURCE_TOKENS = 512
# What `clean_up_tokenization_spaces` replaces in decoded text, in order.
CLEAN_UPS = [
    *((f" {mark}", mark) for mark in ".?!,"),
    (" ' ", "'"),
    *((f" {ending}", ending) for ending in ("n't", "'m", "'s", "'ve", "'re")),
]


def both_sides(tokenizer: Any) -> tuple[Spec, Spec]:
    def converted(processor: Any, ids: Mapping[str, int]) -> Spec:
        proto = processor.serialized_model_proto()
        return tokenizer_json.from_sentencepiece(proto, ids, str(tokenizer.unk_token))

    if hasattr(tokenizer, "backend_tokenizer"):
        return (tokenizer_json.spec_of(tokenizer.backend_tokenizer),) * 2
    if hasattr(tokenizer, "spm_source"):
        ids = tokenizer.encoder | tokenizer.get_added_vocab()
        target_ids = tokenizer.target_encoder if tokenizer.separate_vocabs else ids
        return converted(tokenizer.spm_source, ids), converted(tokenizer.spm_target, target_ids)
    if hasattr(tokenizer, "lang_token_to_id"):
        ids = tokenizer.encoder | tokenizer.get_added_vocab() | tokenizer.lang_token_to_id
        return (converted(tokenizer.sp_model, ids),) * 2
    raise TranslatorError(f"its tokenizer, {type(tokenizer).__name__}, is not supported")


def covering(spec: Spec, size: int, specials: set[str]) -> Spec:
    """The tokenizer with a piece for each row of the embedding, and its specials marked."""
    known = tokenizer_json.pieces_of(spec)
    size = max(size, max(known) + 1)
    pieces = [known.get(index, f"<unused {index}>") for index in range(size)]
    silent = [i for i, piece in enumerate(pieces) if piece in specials or i not in known]
    spec = tokenizer_json.with_pieces(spec, pieces)
    return tokenizer_json.with_added_tokens(spec, silent, special=True)


def template(tokenizer: Any, prefix: str | None) -> tuple[list[int], list[int]]:
    """The ids before and after a sentence's own."""
    bare, whole = (tokenizer("a", add_special_tokens=add)["input_ids"] for add in (False, True))
    start = next(i for i in range(len(whole)) if whole[i : i + len(bare)] == bare)
    if tokenizer.unk_token_id in whole[:start] + whole[start + len(bare) :]:
        raise TranslatorError("its tokenizer lacks the token of its source language")
    words = tokenizer((prefix or "").strip(), add_special_tokens=False)["input_ids"]
    if tokenizer.unk_token_id in words:
        raise TranslatorError(f"its tokenizer cannot spell the prefix {prefix!r}")
    return whole[:start] + words, whole[start + len(bare) :]


def convert_tokenizer(
    tokenizer: Any, architecture: Architecture, prefix: str | None, source_language: str | None
) -> Codec:
    languages = tokenizer.convert_ids_to_tokens(list(language_ids(tokenizer).values()))
    specials = {*tokenizer.all_special_tokens, *languages}
    source, target = both_sides(tokenizer)
    source = covering(source, architecture.encoder.vocab_size, specials)
    target = covering(target, architecture.decoder.vocab_size, specials)

    # A line for a multilingual Marian may begin with its own `>>deu<<`.
    targets = language_ids(tokenizer, MARIAN_TOKEN).values()
    source = tokenizer_json.with_added_tokens(source, targets, special=False)
    before, after = template(tokenizer, prefix)
    source = tokenizer_json.with_template(tokenizer_json.reading_text_only(source), before, after)

    target = target | {"post_processor": None}
    if tokenizer.clean_up_tokenization_spaces:
        steps = [
            {"type": "Replace", "pattern": {"String": old}, "content": new}
            for old, new in CLEAN_UPS
        ]
        decoders = [target["decoder"], {"type": "Fuse"}, *steps]
        target["decoder"] = {"type": "Sequence", "decoders": decoders}

    longest = min(architecture.max_positions, MAX_SOURCE_TOKENS)
    if len(before) + len(after) >= longest:
        raise TranslatorError(f"the prefix leaves no room in a source of {longest} tokens")
    settings = TextSettings(
        pad_id=tokenizer.pad_token_id,
        unk_id=tokenizer.unk_token_id,
        max_source_tokens=longest,
        source_language=source_language,
    )
    return Codec(tokenizer_json.build(source), tokenizer_json.build(target), settings)
