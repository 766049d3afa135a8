"""One-layer Hugging Face models with random weights, and padded batches for them."""

import torch
import transformers

VOCABULARY = 12
_IDS = {"vocab_size": VOCABULARY, "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}
_IDS |= {"tie_word_embeddings": False}
_BART = {"d_model": 16, "init_std": 0.7, "decoder_start_token_id": 2, **_IDS}
for _side in ("encoder", "decoder"):
    _BART |= {f"{_side}_layers": 1, f"{_side}_attention_heads": 2, f"{_side}_ffn_dim": 16}
_TEXT = {"max_position_embeddings": 64, "forced_eos_token_id": 1}
_LLAMA = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, **_IDS}
_LLAMA |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.7}
_T5 = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, **_IDS}
_SPEECH = {"num_mel_bins": 4, "max_source_positions": 6, "max_target_positions": 32}

CONFIGS = {
    "t5": _T5 | {"decoder_start_token_id": 0, "initializer_factor": 3.0},
    "marian": _BART | _TEXT,
    "bart": _BART | _TEXT,
    "gpt2": {"n_embd": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.7, **_IDS},
    "llama": _LLAMA,
    "mistral": _LLAMA | {"sliding_window": 4},
    "qwen2": _LLAMA,
    "whisper": _BART | _SPEECH | {"begin_suppress_tokens": [1], "suppress_tokens": [3]},
}


@torch.no_grad()
def tiny_model(family, seed=0):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(family, **CONFIGS[family])
    if family == "whisper":
        return transformers.AutoModelForSpeechSeq2Seq.from_config(config).eval()
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    # With its zero embedding, a window of padding gives all tokens exactly one score.
    torch.nn.init.normal_(model.get_input_embeddings().weight[0])
    return model


def batches(model):
    """Inputs of many batch sizes and lengths. The first is the one to trace with."""
    generator = torch.Generator().manual_seed(1)
    for size, length in [(3, 7), *((b, n) for b in (1, 1, 2, 5) for n in (1, 2, 4, 13))]:
        if model.main_input_name == "input_features":
            yield (torch.randn(size, 4, 12, generator=generator) * 3,)
            continue
        lengths = torch.randint(1, length + 1, (size, 1), generator=generator)
        mask = (torch.arange(length) < lengths).long()
        mask[0] = 1
        mask = mask if model.config.is_encoder_decoder else mask.flip(1)
        yield torch.randint(3, VOCABULARY, (size, length), generator=generator) * mask, mask


def generate(model, inputs, **options):
    """Eager `generate`; for Whisper the generic one."""
    mask = {"attention_mask": inputs[1]} if len(inputs) > 1 else {}
    return transformers.GenerationMixin.generate(model, inputs[0], **mask, **options)


def model_that_stops(family, **options):
    """Random weights often never stop. These stop after three or more different step counts."""
    for seed in range(40):
        model = tiny_model(family, seed)
        prompt = not model.config.is_encoder_decoder
        steps = {
            generate(model, inputs, **options).shape[1] - prompt * inputs[0].shape[1]
            for inputs in batches(model)
        }
        if len(steps) >= 3:
            return model
    raise AssertionError(f"no seed gives a {family} that stops at different times")
