"""Opening a Hugging Face model by its name or folder, and checking what we made of it."""

import sys
import warnings
from typing import Any

import torch
import transformers

from translator._errors import TranslatorError, one_line
from translator._models.hugging_face.generation import search_settings
from translator._models.hugging_face.languages import Task, choose_languages, prefix_for
from translator._models.hugging_face.tokenizing import convert_tokenizer
from translator._models.hugging_face.weights import CONVERTERS
from translator._models.model import Model

SAMPLE = "The small dog sleeps in a red house, and 12 birds sing."


def pretrained(loader: Any, name: str, **options: object) -> Any:
    try:
        with warnings.catch_warnings():
            # Marian's tokenizer asks for a library that it then never calls.
            warnings.filterwarnings("ignore", ".*sacremoses")
            return loader.from_pretrained(name, **options)
    except Exception as error:  # Each file that can be missing or damaged has its own class.
        raise TranslatorError(f"transformers cannot open it: {one_line(error)}") from None


@torch.no_grad()
def check_logits(model: Model, original: Any) -> None:
    """Refuse a variant of a family that our Transformer would compute wrongly in silence."""
    architecture = model.network.architecture
    ids = torch.arange(4, min(architecture.decoder.vocab_size, architecture.encoder.vocab_size))
    ids = ids[ids != model.search.pad_id][None, : min(7, architecture.max_positions)]
    real = torch.ones_like(ids, dtype=torch.bool)
    ours = model.network.logits(model.network(ids, real, ids))
    theirs = original(input_ids=ids, attention_mask=real.long(), decoder_input_ids=ids).logits
    if not torch.allclose(ours, theirs, atol=1e-3 * float(theirs.abs().max()), rtol=0):
        raise TranslatorError("it is a variant of its family that is not supported")


def check_tokens(model: Model, tokenizer: Any, prefix: str | None) -> None:
    words = [word for word in SAMPLE.split() if not model.codec.encode(word).unknown]
    text = " ".join(words)
    expected = tokenizer(f"{(prefix or '').strip()} {text}".strip())["input_ids"]
    if model.codec.encode(text).ids != expected:
        raise TranslatorError("its tokenizer has settings that are not supported")


def load_pretrained(name: str, task: Task) -> tuple[Model, str | None]:
    """The model, and the prefix that its source tokenizer now adds."""
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    config = pretrained(transformers.AutoConfig, name)
    if config.model_type not in CONVERTERS:
        raise TranslatorError(
            f"it is a {config.model_type} model; those that can be used are Marian (opus-mt), "
            "M2M100, NLLB, mBART, T5 and mT5"
        )
    tokenizer = pretrained(transformers.AutoTokenizer, name)
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise TranslatorError("its tokenizer's files are missing")
    original, loaded = pretrained(
        transformers.AutoModelForSeq2SeqLM, name, dtype=torch.float32, output_loading_info=True
    )
    if missing := sorted(set(loaded["missing_keys"]) - {"final_logits_bias"}):
        raise TranslatorError(f"its weights lack {len(missing)} tensors, such as {missing[0]}")
    search = choose_languages(
        tokenizer, search_settings(original.generation_config, tokenizer), task
    )
    network = CONVERTERS[config.model_type](original).convert()
    prefix = prefix_for(config, tokenizer, task)
    codec = convert_tokenizer(tokenizer, network.architecture, prefix, task.src_lang)
    model = Model(network, codec, search)
    check_logits(model, original)
    check_tokens(model, tokenizer, prefix)
    return model, prefix
