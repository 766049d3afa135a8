"""Hugging Face's models through the one file, against `generate`."""

import json
import statistics

import onnx
import pytest
import tiny_models
import torch
from tiny_models import SENTENCES, TASKS, generate, save_tiny_model
from translator_runs import assert_one_line, nested_graphs, translator

from translator import Translator
from translator._export.int8 import Int8Matrix
from translator._models.opening import Task, open_model
from translator._search.beam_search import BeamSearch
from translator._search.operators import Matrix, largest

pytestmark = pytest.mark.filterwarnings("ignore::translator.TranslatorWarning")
T5 = "google-t5/t5-small"
LINES = SENTENCES[:12]


def export(model, path, *options):
    result = translator("export", model, "--out", path, *options)
    assert result.returncode == 0, result.stderr.decode()
    assert result.stderr == b""
    return Translator(path, threads=1)


def flags(family):
    return [f"--{name.replace('_', '-')}={value}" for name, value in TASKS[family].items()]


def assert_batch_changes_nothing(file, lines):
    for beams in (1, 4):
        alone, together = (file.search(lines, beams=beams, batch_size=n) for n in (1, 32))
        assert [found[0].text for found in alone] == [found[0].text for found in together]
        scores = [found[0].score for found in together]
        assert [found[0].score for found in alone] == pytest.approx(scores, abs=1e-5)


@pytest.mark.parametrize(
    "family",
    [name if name == "marian" else pytest.param(name, marks=pytest.mark.slow) for name in TASKS],
)
def test_each_family_gives_the_text_and_scores_of_generate(family, tmp_path):
    folder = save_tiny_model(family, tmp_path)
    file = export(folder, tmp_path / "tiny.onnx", *flags(family))
    for options in ({}, {"num_beams": 1}, {"num_beams": 3}):
        texts, scores = generate(family, folder, LINES, **options)
        found = file.search(LINES, beams=options.get("num_beams"), split_sentences=False)
        assert [best.text for (best,) in found] == texts
    assert [best.score for (best,) in found] == pytest.approx(scores.tolist(), abs=1e-4)
    assert_batch_changes_nothing(file, LINES)


@pytest.mark.slow
def test_every_generation_setting_exports(tmp_path):
    settings = {
        "no_repeat_ngram_size": 2,
        "repetition_penalty": 1.3,
        "min_length": 6,
        "length_penalty": 2.0,
        "early_stopping": "never",
        "begin_suppress_tokens": list(range(120, 160)),
        "bad_words_ids": [[9], *([i, i + 1] for i in range(5, 200))],
        "renormalize_logits": False,
    }
    folder = save_tiny_model("marian", tmp_path, **settings)
    file = export(folder, tmp_path / "tiny.onnx")
    for beams in (1, 4):
        texts, _ = generate("marian", folder, LINES, num_beams=beams)
        assert file.translate(LINES, beams=beams, split_sentences=False) == texts


def test_int8_holds_each_matrix_once_in_8_bits(tmp_path):
    folder = save_tiny_model("t5", tmp_path)
    file = export(folder, tmp_path / "tiny.onnx", "--int8", *flags("t5"))
    model = onnx.load(tmp_path / "tiny.onnx")
    onnx.checker.check_model(model)
    vocab_size = json.loads((folder / "config.json").read_text())["vocab_size"]
    graphs = list(nested_graphs(model.graph))
    tensors = [tensor for graph in graphs for tensor in graph.initializer]
    matrices = [tensor for tensor in tensors if len(tensor.dims) == 2 and min(tensor.dims) >= 32]
    # onnxruntime packs weights ahead of time only where they lie close to their product.
    step = graphs[-1]
    own = {*(t.name for t in step.initializer), *(node.output[0] for node in step.node)}
    assert {node.input[1] in own for node in step.node if node.op_type == "MatMulInteger"} == {True}
    assert {tensor.data_type for tensor in matrices} == {onnx.TensorProto.INT8}
    assert sum(vocab_size in tensor.dims for tensor in matrices) == 1
    assert_batch_changes_nothing(file, LINES)


@pytest.mark.parametrize("never_negative", [False, True])
def test_int8_products_are_close_in_rows_of_any_size(never_negative):
    torch.manual_seed(0)
    weight = torch.randn(24, 65) * torch.logspace(-3, 3, 24)[:, None]
    x = torch.randn(9, 65) * torch.logspace(-4, 4, 9)[:, None]
    x = x.relu() if never_negative else x
    error = Int8Matrix(weight)(x, never_negative) - Matrix(weight)(x)
    assert (error.abs() < 0.01 * x.norm(dim=1)[:, None] * weight.norm(dim=1)).all()
    assert not Int8Matrix(weight)(torch.zeros(1, 65), never_negative).any()


@pytest.mark.slow
def test_int8_with_biases_gives_the_scores_of_eager_pytorch(tmp_path):
    folder = save_tiny_model("marian", tmp_path)
    file = export(folder, tmp_path / "tiny.onnx", "--int8")
    model = open_model(str(folder), Task(), "tiny").model
    found = file.search(LINES, beams=2, max_length=3, split_sentences=False)
    search, options = BeamSearch(model, Int8Matrix), torch.tensor([[2], [3]])
    with torch.no_grad():
        eager = [search(torch.tensor([model.codec.encode(x).ids]), *options) for x in LINES]
    errors = [abs(best.score - out[2][0, 0]) for (best,), out in zip(found, eager, strict=True)]
    assert statistics.median(errors) < 1e-3


@pytest.mark.parametrize("length", [5000, 32128, 58101, 65003])
@pytest.mark.parametrize("count", [2, 512])
def test_the_largest_logits_are_those_of_topk(length, count):
    x = torch.randperm(6 * length, generator=torch.Generator().manual_seed(0)).reshape(2, 3, -1)
    assert all(map(torch.equal, largest(x.float(), count), x.float().topk(count)))


def test_an_export_that_cannot_start_writes_nothing(tmp_path):
    out = tmp_path / "model.onnx"
    assert_one_line(translator("export", tmp_path / "none", "--out", out), "no such folder")
    assert_one_line(translator("export", T5, "--out", tmp_path), "it is a folder")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_t5_small(tmp_path):
    languages = ["--src-lang", "en", "--tgt-lang", "de"]
    file = export(T5, tmp_path / "float32.onnx", *languages)
    for beams in (1, 4):
        texts, _ = generate("t5", T5, LINES, num_beams=beams, max_new_tokens=64)
        assert file.translate(LINES, beams=beams, split_sentences=False) == texts
    small = export(T5, tmp_path / "int8.onnx", *languages, "--int8")
    assert sum(map(str.__eq__, small.translate(LINES, beams=4), texts)) >= 0.7 * len(LINES)
    sizes = [(tmp_path / f"{name}.onnx").stat().st_size for name in ("int8", "float32")]
    assert sizes[0] <= 0.3 * sizes[1]
    assert_batch_changes_nothing(small, LINES)


@pytest.mark.slow
def test_a_model_over_2_gib_keeps_its_weights_beside_the_file(tmp_path, monkeypatch):
    wide = {"d_model": 1024, "encoder_ffn_dim": 36_000, "decoder_ffn_dim": 100_000}
    monkeypatch.setattr(tiny_models, "SIZES", tiny_models.SIZES | wide | {"init_std": 0.05})
    folder = save_tiny_model("nllb", tmp_path / "large", max_length=5)
    result = translator(
        "export", folder, "--out", tmp_path / "large.onnx", *flags("nllb"), "--json"
    )
    assert b"keep them together" in result.stderr, result.stderr.decode()
    assert json.loads(result.stdout)["bytes"] > 2**31
    texts, _ = generate("nllb", folder, LINES[:2])
    assert Translator(tmp_path / "large.onnx").translate(LINES[:2]) == texts
