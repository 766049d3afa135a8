"""The translator's own arithmetic and data rules, against PyTorch's and the plain definitions."""

import json
import zlib
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

from nmt_inputters import Corpus
from translator import cmudict, data, evaluation
from translator.loss import backpropagate
from translator.model import Transformer
from translator.optimizers import Muon
from translator.recipes import RECIPES
from translator.text import Codec


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_the_loss_has_the_gradients_of_cross_entropy():
    inputs = [torch.randn(300, 16, requires_grad=True), torch.randn(40, 16, requires_grad=True)]
    targets = torch.randint(40, (300,))
    logits = inputs[0] @ inputs[1].T
    expected = torch.autograd.grad(F.cross_entropy(logits, targets, label_smoothing=0.1), inputs)
    loss = backpropagate(*inputs, targets, 0.1)
    torch.testing.assert_close([tensor.grad for tensor in inputs], list(expected))
    torch.testing.assert_close(loss, F.cross_entropy(logits, targets))


def test_muon_follows_torchs():
    shapes = [(16, 48), (48, 16), (16, 48)]
    ours, theirs = ([torch.ones(shape, requires_grad=True) for shape in shapes] for _ in range(2))
    optimizers = [Muon(ours, 0.1, 0.1), torch.optim.Muon(theirs, lr=0.1, weight_decay=0.1)]
    for _ in range(4):
        for scale, (matrix, twin) in enumerate(zip(ours, theirs, strict=True)):
            matrix.grad = torch.randn(matrix.shape) * 100**scale
            twin.grad = matrix.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)


def test_cached_steps_equal_the_whole_target_whatever_the_padding():
    model = Transformer(RECIPES["letters"], 20, pad_id=1).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    src, tgt = torch.randint(4, 20, (2, 5)), torch.randint(4, 20, (2, 6))
    expected = (model(src, tgt) @ model.embedding.weight.T).log_softmax(2)
    sources, mask = model.encode(F.pad(src, (0, 3), value=1))
    caches = [(keys[:, :, :0], values[:, :, :0]) for keys, values in sources]
    for step in range(6):
        log_probs, caches = model.step(tgt[:, step], step, sources, mask, caches)
        torch.testing.assert_close(log_probs, expected[:, step])


def test_training_text_is_split_at_every_kind_of_space_as_input_is():
    corpus = Corpus(["red\u00a0dog", "\u00a0"], ["roter\u2009Hund ", "nichts"])
    assert list(data.read_pairs(corpus)) == [("red dog", "roter Hund")]


def test_dictionary_entries(tmp_path):
    entries = ["a.m. EY2 EH1 M", "it's IH1 T S # a remark", "it's(2) IH0 T S", "it's(3) AH0 T S"]
    (tmp_path / "dict").write_text("\n".join(entries))
    assert cmudict.pronunciations(tmp_path / "dict") == [("it's", "IH T S"), ("it's", "AH T S")]


def test_the_held_out_words_are_those_whose_checksum_divides_by_50(tmp_path):
    pairs = cmudict.pronunciations(cmudict.dictionary_file())
    data.write_pairs(pairs, tmp_path / "all")
    data.split(data.corpus_in(tmp_path / "all"), tmp_path / "training", tmp_path / "held")
    for name, is_held in [("training", False), ("held", True)]:
        expected = [p for p in pairs if (zlib.crc32(p[0].encode()) % 50 == 0) == is_held]
        assert list(data.read_pairs(data.corpus_in(tmp_path / name))) == expected


def stored_codec(unit):
    """Metadata as a release wrote it. Never write these files again: add a new folder."""
    file = Path(__file__).with_name("stored") / "version-1" / f"{unit}.json"
    return Codec.from_metadata(json.loads(file.read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    ("unit", "line", "ids", "text"),
    [
        ("letters", "cafe's", [7, 6, 9, 8, 10, 15], "c a f e ' s"),
        ("subwords", "red dog", [4, 13, 12, 11, 9], "red dog"),
    ],
)
def test_version_1_of_the_metadata_opens(unit, line, ids, text):
    codec = stored_codec(unit)
    assert list(codec.vocabs["src"].encode(codec.tokens(line))) == ids
    assert (codec.unit, codec.text(ids)) == (unit, text)


@pytest.mark.parametrize("typed", ["CAFE'S", "Café’s", "cafe\u0301's", "ｃａｆｅ's"])
def test_a_word_as_people_type_it(typed):
    assert stored_codec("letters").tokens(typed) == list("cafe's")


@pytest.mark.parametrize(("target", "read_as"), [("rot hund", "red dog"), ("rot Hund", "Red DOG")])
def test_capitals_are_kept_only_by_a_model_that_has_seen_some(target, read_as):
    codec = Codec.learn(Corpus(["red dog"], [target]), "subwords")
    assert "".join(codec.tokens("Red DOG")).replace("▁", " ").strip() == read_as


def test_any_listed_pronunciation_counts():
    pairs = [("read", "R EH D"), ("read", "R IY D"), ("cat", "K AE T")]
    assert evaluation.word_error(pairs, {"read": "R EH D", "cat": "K AA T"}) == {"word_error": 0.5}
