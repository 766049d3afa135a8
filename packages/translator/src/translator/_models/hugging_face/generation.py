"""A model's `GenerationConfig`, as our search's settings."""

from typing import Any

from translator._errors import TranslatorError
from translator._models.architecture import SearchSettings

# Settings that would change the tokens and that the search lacks, with their neutral values.
UNSUPPORTED = {
    "do_sample": False,
    "num_beam_groups": 1,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1.0,
    "guidance_scale": 1.0,
    "penalty_alpha": 0.0,
    "exponential_decay_length_penalty": None,
    "force_words_ids": None,
    "sequence_bias": None,
    "stop_strings": None,
    "watermarking_config": None,
}


def as_ids(value: int | list[int] | None) -> tuple[int, ...]:
    return (value,) if isinstance(value, int) else tuple(value or ())


def search_settings(generation: Any, tokenizer: Any) -> SearchSettings:
    given = {name: value for name, value in generation.to_dict().items() if value is not None}
    for name, neutral in UNSUPPORTED.items():
        if given.get(name, neutral) != neutral:
            raise TranslatorError(
                f"its generation setting {name} = {given[name]} is not supported: "
                "save a copy of the model whose generation_config.json lacks it"
            )
    end_ids = as_ids(given.get("eos_token_id", tokenizer.eos_token_id))
    # As in `generate`, the end token cannot be a bad word.
    bad_words = [
        tuple(ids)
        for ids in given.get("bad_words_ids", [])
        if len(ids) > 1 or ids[0] not in end_ids
    ]
    # `max_length` and `min_length` count the start token, and ours do not.
    return SearchSettings(
        start_id=given.get(
            "decoder_start_token_id", given.get("bos_token_id", tokenizer.pad_token_id)
        ),
        end_ids=end_ids,
        pad_id=tokenizer.pad_token_id,
        beams=given.get("num_beams", 1),
        max_length=given.get("max_new_tokens", given.get("max_length", 1) - 1),
        min_length=given.get("min_new_tokens", max(0, given.get("min_length", 0) - 1)),
        length_penalty=given.get("length_penalty", 1.0),
        early_stopping=given.get("early_stopping", False),
        forced_first_id=given.get("forced_bos_token_id"),
        forced_end_id=next(iter(as_ids(given.get("forced_eos_token_id"))), None),
        banned=(*bad_words, *((token,) for token in given.get("suppress_tokens", []))),
        banned_first=as_ids(given.get("begin_suppress_tokens")),
        no_repeat_ngram_size=given.get("no_repeat_ngram_size", 0),
        repetition_penalty=given.get("repetition_penalty", 1.0),
        renormalize=given.get("renormalize_logits", False),
    )
