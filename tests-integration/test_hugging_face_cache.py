"""A plain greedy loop over Hugging Face's own models and caches gives `generate`'s tokens."""

import hugging_face_cache
import onnx
import onnxruntime
import pytest
import torch
import transformers
from model_files import load_model

NEW_TOKENS = 24
SENTENCES = [
    f"{subject} {action}."
    for subject in ["A dog", "The old man", "My little sister", "Nobody in this town"]
    for action in ["sleeps", "reads a book", "is walking to the station", "sings", "has won"]
]


def assert_same_as_generate(model, batches, folder):
    path = folder / "model.onnx"
    hugging_face_cache.export(model, path, NEW_TOKENS)
    assert [node.op_type for node in onnx.load(path).graph.node].count("Loop") == 1
    session = onnxruntime.InferenceSession(path)
    for input_ids in batches:
        expected = model.generate(
            input_ids,
            attention_mask=torch.ones_like(input_ids),
            max_new_tokens=NEW_TOKENS,
            do_sample=False,
        )
        start = 1 if model.config.is_encoder_decoder else input_ids.shape[1]
        (tokens,) = session.run(None, {"input_ids": input_ids.numpy()})
        assert tokens.tolist() == expected[:, start:].tolist()


def tiny_t5():
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(
        vocab_size=20,
        decoder_start_token_id=0,
        initializer_factor=3.0,
        attn_implementation="eager",
        **sizes,
    )
    return transformers.T5ForConditionalGeneration(config)


def tiny_gpt2():
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 64}
    config = transformers.GPT2Config(
        vocab_size=20, bos_token_id=1, eos_token_id=1, initializer_range=1.0, **sizes
    )
    return transformers.GPT2LMHeadModel(config)


@pytest.mark.parametrize("make", [tiny_t5, tiny_gpt2])
def test_with_random_weights(make, tmp_path):
    torch.manual_seed(0)
    batches = [torch.randint(2, 20, shape) for shape in [(1, 1), (1, 7), (3, 4), (5, 12)]]
    assert_same_as_generate(make().eval(), batches, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "prefix"),
    [("google-t5/t5-small", "translate English to German: "), ("distilbert/distilgpt2", "")],
)
def test_pretrained(name, prefix, tmp_path):
    model = load_model(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    batches = [tokenizer(prefix + text, return_tensors="pt").input_ids for text in SENTENCES]
    assert_same_as_generate(model, batches, tmp_path)
