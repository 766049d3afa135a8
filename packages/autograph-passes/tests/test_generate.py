"""Hugging Face's own `generate`, exported unedited, against eager `generate`."""

import logging

import pytest

pytest.importorskip("torch")
pytest.importorskip("transformers")

import numpy as np
import onnx
import torch
import transformers
from exporting import operators, runner
from tiny_transformers import VOCABULARY, batches, generate, model_that_stops, tiny_model

from autograph_passes import BackendError, ConversionError, convert, export_generate

slow = pytest.mark.slow
LIMIT = {"max_new_tokens": 9}
PROCESSORS = {"repetition_penalty": 1.7, "no_repeat_ngram_size": 2, "min_new_tokens": 2}
BANS = {"bad_words_ids": [[4], [5, 6]], "suppress_tokens": [7], "sequence_bias": [[[8, 9], 2.0]]}
BEAMS = {"num_beams": 3}


class Generate(torch.nn.Module):
    def __init__(self, model, **options):
        super().__init__()
        self.model, self.options = model, options

    def forward(self, input_ids, attention_mask):
        return self.model.generate(input_ids, attention_mask=attention_mask, **self.options)


def with_stock_export(model, **options):
    program = torch.onnx.export(
        convert(Generate(model, **options)).eval(),
        next(batches(model)),
        dynamic_shapes=({0: "batch", 1: "length"},) * 2,
        verbose=False,
    )
    return program.model_proto


def exported(model, folder, **options):
    export_generate(model, folder / "model.onnx", **options)
    assert [file.name for file in folder.iterdir()] == ["model.onnx"]
    return onnx.load(folder / "model.onnx")


def assert_same_tokens(proto, model, cases, **options):
    assert operators(proto.graph).count("Loop") >= 1
    run = runner(proto)
    for inputs in cases:
        assert run(*inputs)[0].tolist() == generate(model, inputs, **options).tolist(), inputs


@pytest.mark.parametrize(
    ("family", "options"),
    [
        pytest.param("mistral", {}, id="mistral"),
        *(
            pytest.param(family, options, id=f"{family}{name}", marks=slow)
            for family, name, options in [
                *((family, "", {}) for family in ("t5", "marian", "bart", "gpt2", "llama")),
                ("qwen2", "", {}),
                *((family, "-beams", BEAMS) for family in ("t5", "marian", "gpt2", "mistral")),
                ("bart", "-beams-processors", BEAMS | PROCESSORS | {"length_penalty": 2.0}),
                ("llama", "-beams-early", BEAMS | {"early_stopping": True}),
                ("gpt2", "-processors", PROCESSORS),
                ("t5", "-bans", BANS),
                ("gpt2", "-uncached", {"use_cache": False}),
            ]
        ),
    ],
)
def test_tokens_of_a_module_that_calls_generate(family, options, caplog):
    model = model_that_stops(family, **LIMIT, **options)
    with caplog.at_level(logging.WARNING, "transformers"):
        transformers.logging.enable_propagation()
        proto = with_stock_export(model, **LIMIT, **options)
    assert "right-padding" not in caplog.text
    assert_same_tokens(proto, model, batches(model), **LIMIT, **options)


@slow
def test_whisper(tmp_path):
    model = model_that_stops("whisper", **LIMIT)
    assert_same_tokens(exported(model, tmp_path, **LIMIT), model, batches(model), **LIMIT)


@slow
@pytest.mark.parametrize("options", [{}, BEAMS], ids=["greedy", "beams"])
def test_scores_from_export_generate(options, tmp_path):
    # The tiny T5 is so sure of its tokens that some of its beams tie exactly.
    model = model_that_stops("gpt2" if options else "t5", **LIMIT, **options).train()
    options = LIMIT | options | {"output_scores": True, "return_dict_in_generate": True}
    proto = exported(model, tmp_path, **options)
    assert model.training
    assert [each.name for each in proto.graph.input] == ["input_ids", "attention_mask"]
    run, names = runner(proto), [each.name for each in proto.graph.output]
    assert {"sequences", "scores"} <= set(names)
    for inputs in batches(model.eval()):
        expected = generate(model, inputs, **options)
        for name, actual in zip(names, run(*inputs), strict=True):
            wanted = torch.stack(expected[name]) if name == "scores" else expected[name]
            np.testing.assert_allclose(actual, wanted, rtol=2e-3, atol=2e-3, err_msg=name)


@slow
def test_a_module_may_return_the_whole_result():
    model = model_that_stops("gpt2", **LIMIT)
    options = LIMIT | {"output_scores": True, "return_dict_in_generate": True}
    run = runner(with_stock_export(model, **options))
    for inputs in batches(model):
        expected, (sequences, scores) = generate(model, inputs, **options), run(*inputs)
        assert sequences.tolist() == expected.sequences.tolist()
        np.testing.assert_allclose(scores, torch.stack(expected.scores), rtol=2e-3, atol=2e-3)


@slow
def test_sampling_draws_each_step_from_the_same_distribution(tmp_path):
    model, rows = tiny_model("gpt2"), 4000
    options = {"do_sample": True, "top_k": 6, "top_p": 0.9, "temperature": 3.0}
    options |= {"max_new_tokens": 3, "min_new_tokens": 3}
    inputs = torch.tensor([[4, 5]]).repeat(rows, 1), torch.ones(rows, 2, dtype=torch.int64)
    (actual,) = runner(exported(model, tmp_path, **options))(*inputs)
    expected = generate(model, inputs, **options).numpy()
    for step in range(2, 5):
        shares = [np.bincount(x[:, step], minlength=VOCABULARY) / rows for x in (actual, expected)]
        assert np.count_nonzero(shares[0]) > 2
        # Five standard deviations of the difference between two shares.
        np.testing.assert_allclose(*shares, atol=5 * (0.5 / rows) ** 0.5)


SUBJECTS = ["A dog", "The old teacher", "Two young men from the village", "My sister", "Nobody"]
ENDINGS = ["runs", "reads a book in the park", "is waiting for the last train home", "said that"]


@slow
@pytest.mark.timeout(3000)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        pytest.param("google-t5/t5-small", {}, id="t5-small"),
        pytest.param("google-t5/t5-small", {"num_beams": 4}, id="t5-small-beams"),
        pytest.param("distilbert/distilgpt2", {}, id="distilgpt2"),
        pytest.param("HuggingFaceTB/SmolLM2-135M-Instruct", {}, id="SmolLM2"),
    ],
)
def test_pretrained(name, options, tmp_path):
    is_t5 = "t5" in name
    family = transformers.AutoModelForSeq2SeqLM if is_t5 else transformers.AutoModelForCausalLM
    model = family.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.padding_side = "right" if is_t5 else "left"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    options = options | {"max_new_tokens": 20, "pad_token_id": tokenizer.pad_token_id}
    task = "translate English to German: " * is_t5
    prompts = [f"{task}{subject} {ending}" for subject in SUBJECTS for ending in ENDINGS]
    groups = [prompts[:1], prompts[1:3], prompts[3:10], prompts[10:]]
    encoded = [tokenizer(group, padding=True, return_tensors="pt") for group in groups]
    cases = [(each.input_ids, each.attention_mask) for each in encoded]
    assert_same_tokens(exported(model, tmp_path, **options), model, cases, **options)


def test_a_version_that_does_not_fit_is_named(monkeypatch):
    from autograph_passes import _transformers, to_code

    (function,) = _transformers._SHORTCUTS
    monkeypatch.setitem(_transformers._SHORTCUTS, function, "mask.all()")
    with pytest.raises(BackendError, match=rf"transformers {transformers.__version__}: .*tested"):
        to_code(transformers.GenerationMixin.generate)


def test_a_failed_export_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_text("old")
    with pytest.raises(ConversionError, match="has `generate`"):
        export_generate(torch.nn.Linear(1, 1), path)
    with pytest.raises(ValueError, match="no_such_option"):
        export_generate(tiny_model("gpt2"), path, no_such_option=1)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]
