"""The exported T5 files against Hugging Face's `generate`."""

from pathlib import Path

import export_t5
import onnxruntime
import pytest
import transformers

import onnx_io

NAME = "google-t5/t5-small"
SENTENCES = Path(export_t5.__file__).with_name("sentences.txt").read_text().splitlines()
# Low enough that some sentences reach it.
MAX_NEW_TOKENS = 20


def until_end(rows, eos_id):
    return [row[: row.index(eos_id) + 1] if eos_id in row else row for row in rows.tolist()]


@pytest.mark.parametrize("beams", [1, 4])
def test_one_file_gives_the_tokens_of_generate(tmp_path, beams):
    model = transformers.T5ForConditionalGeneration.from_pretrained(NAME)
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    export_t5.export(NAME, tmp_path / "t5.onnx", beams, MAX_NEW_TOKENS)
    assert [file.name for file in tmp_path.iterdir()] == ["t5.onnx"]
    with onnx_io.load(tmp_path / "t5.onnx") as saved:
        assert [node.op_type for node in saved.walk()].count("Loop") == 1

    session = onnxruntime.InferenceSession(tmp_path / "t5.onnx")
    prompts = [f"translate English to German: {sentence}" for sentence in SENTENCES]
    for batch in (prompts, prompts[:1], prompts[3:5]):
        inputs = tokenizer(batch, padding=True, return_tensors="pt")
        expected = model.generate(**inputs, num_beams=beams, max_new_tokens=MAX_NEW_TOKENS)
        (tokens,) = session.run(None, {name: ids.numpy() for name, ids in inputs.items()})
        eos_id = tokenizer.eos_token_id
        assert until_end(tokens, eos_id) == until_end(expected, eos_id)
