"""The translator's own arithmetic and data rules, against PyTorch's and the plain definitions."""

import zlib

import pytest
import torch
from torch.nn import functional as F

from translator import cmudict, data, evaluation
from translator.loss import backpropagate
from translator.model import Transformer
from translator.optimizers import Muon
from translator.recipes import RECIPES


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


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_follows_torchs(shape):
    ours, theirs = torch.ones(shape, requires_grad=True), torch.ones(shape, requires_grad=True)
    optimizers = [Muon([ours], 0.1, 0.1), torch.optim.Muon([theirs], lr=0.1, weight_decay=0.1)]
    for _ in range(4):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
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


def test_any_listed_pronunciation_counts():
    pairs = [("read", "R EH D"), ("read", "R IY D"), ("cat", "K AE T")]
    assert evaluation.word_error(pairs, {"read": "R EH D", "cat": "K AA T"}) == {"word_error": 0.5}
