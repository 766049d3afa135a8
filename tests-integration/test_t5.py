"""The exported T5 files against Hugging Face's `generate`."""

from pathlib import Path

import export_t5
import onnxruntime
import pytest
import torch
import transformers

import onnx_io

# Low enough that some sentences reach it.
MAX_NEW_TOKENS = 20


@pytest.fixture
def t5_small():
    name = "google-t5/t5-small"
    lines = Path(export_t5.__file__).with_name("sentences.txt").read_text().splitlines()
    prompts = [f"translate English to German: {line}" for line in lines]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return name, tokenizer(prompts, padding=True, return_tensors="pt").input_ids


@pytest.fixture
def tiny_t5(tmp_path_factory):
    """One layer, which exports quickly. Half taught to copy, so that its beams compete."""
    torch.manual_seed(0)
    sizes = {"vocab_size": 12, "d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 1}
    config = transformers.T5Config(**sizes, num_heads=4, decoder_start_token_id=0)
    model, folder = transformers.T5ForConditionalGeneration(config), tmp_path_factory.mktemp("t5")
    ends = torch.randint(1, 24, (24, 1))
    ids = torch.randint(2, 12, (24, 24)).scatter(1, ends, 1) * (torch.arange(24) <= ends)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(60):
        model(ids, ids != 0, labels=ids.masked_fill(ids == 0, -100)).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    return str(folder), ids


def until_end(rows, eos_id):
    return [row[: row.index(eos_id) + 1] if eos_id in row else row for row in rows.tolist()]


@pytest.mark.parametrize("beams", [1, 4])
@pytest.mark.parametrize("case", ["tiny_t5", pytest.param("t5_small", marks=pytest.mark.slow)])
def test_one_file_gives_the_tokens_of_generate(request, tmp_path, case, beams):
    name, all_ids = request.getfixturevalue(case)
    export_t5.export(name, tmp_path / "t5.onnx", beams, MAX_NEW_TOKENS)
    assert [file.name for file in tmp_path.iterdir()] == ["t5.onnx"]
    with onnx_io.load(tmp_path / "t5.onnx") as saved:
        assert [node.op_type for node in saved.walk()].count("Loop") == 1

    model = transformers.T5ForConditionalGeneration.from_pretrained(name)
    session = onnxruntime.InferenceSession(tmp_path / "t5.onnx")
    for ids in (all_ids, all_ids[:1, :8], all_ids[3:5]):
        inputs = {"input_ids": ids, "attention_mask": (ids != model.config.pad_token_id).long()}
        expected = model.generate(**inputs, num_beams=beams, max_new_tokens=MAX_NEW_TOKENS)
        (tokens,) = session.run(None, {key: value.numpy() for key, value in inputs.items()})
        eos_id = model.config.eos_token_id
        assert until_end(tokens, eos_id) == until_end(expected, eos_id)
        assert len(ids) < 3 or len({len(row) for row in until_end(expected, eos_id)}) > 2
