"""The training loop: its arithmetic against PyTorch's, its ends, and going on after a kill."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
import torch
from torch.nn import functional as F
from translator_runs import sentences, word_for_word

from translator import TranslatorError
from translator._models.model import load_model, save_model
from translator._search.eager import translate_eagerly
from translator._training import batches, corpora, launch, run
from translator._training.loss import backpropagate
from translator._training.new_model import new_model
from translator._training.optimizers import Muon
from translator._training.recipes import RECIPES, Limits, Recipe, Shape
from translator._training.trainer import CHECKPOINT, HISTORY, Job, Trainer

PAIRS = [(line, word_for_word(line)) for line in sentences(400, seed=0)]
RECIPE = RECIPES["small"] | {"batch_tokens": 256, "validations": 4}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    shape = Shape(width=48, hidden=64, heads=2, encoder_layers=1, decoder_layers=1)
    model = new_model(lambda: PAIRS, "subwords", shape, 50, seed=0)
    save_model(model, folder / "start")
    batches.save_tokenizers(model, folder / "tokenizers")
    texts = {"right": PAIRS, "few": PAIRS[:10], "long": [("dog " * 60, "Hund")] * 7 + PAIRS[:3]}
    for name, pairs in texts.items():
        corpora.write_pairs(pairs, folder / name)
        batches.encode(folder / name, folder / "tokenizers", folder / f"{name}-ids")
    return folder


def job_for(inputs, folder, recipe=None, validation="right", **changes):
    folder.mkdir(exist_ok=True)
    settings = {
        "start": inputs / "start",
        "corpora": {inputs / "right-ids": 1},
        "validation_text": inputs / validation,
        "validation_ids": inputs / f"{validation}-ids",
        "recipe": Recipe(**RECIPE | (recipe or {})),
        "limits": Limits(steps=120),
        "seed": 0,
        "is_trained": False,
    }
    return Job(**settings | changes, checkpoints=folder, out=folder / "out")


def trained(job, processes=1):
    launch.train(job, processes)
    return json.loads((job.out / HISTORY).read_text()), load_model(job.out)


def same_weights(one, other):
    pairs = zip(one.network.parameters(), other.network.parameters(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


@pytest.fixture(scope="module")
def unbroken(inputs, tmp_path_factory):
    job = job_for(inputs, tmp_path_factory.mktemp("unbroken"))
    return job, *trained(job)


def test_the_loss_has_the_gradients_of_cross_entropy():
    inputs = [torch.randn(300, 16, requires_grad=True), torch.randn(40, 16, requires_grad=True)]
    targets, bias = torch.randint(40, (300,)), torch.randn(40)
    logits = F.linear(*inputs, bias)
    expected = torch.autograd.grad(F.cross_entropy(logits, targets, label_smoothing=0.1), inputs)
    loss = backpropagate(*inputs, bias, targets, 0.1)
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


def test_it_learns_and_scores_as_it_goes(unbroken):
    _, history, model = unbroken
    assert [point["step"] for point in history["validations"]] == [30, 60, 90, 120]
    assert (history["stopped_by"], history["precision"]) == ("steps", "float32")
    assert history["loss"][-1][1] < history["loss"][0][1] / 4
    assert translate_eagerly(model, ["red dog", "big house"], 2) == ["rot Hund", "groß Haus"]


def test_it_learns_in_bfloat16(inputs, tmp_path, unbroken):
    history, model = trained(job_for(inputs, tmp_path, {"precision": "bfloat16"}))
    assert history["validations"][-1]["bleu"] > 80
    assert not same_weights(model, unbroken[2])


def test_an_interrupted_run_ends_with_the_weights_of_an_unbroken_one(inputs, tmp_path, unbroken):
    job = job_for(inputs, tmp_path)
    first = Trainer(job)
    while_unfinished = (first.progress.step < 100 for _ in first.steps())
    assert not all(while_unfinished)
    second = Trainer(job)
    second.restore()
    assert 0 < second.progress.step < 100
    history, model = trained(job)
    assert same_weights(model, unbroken[2])
    assert history == unbroken[1]


def test_another_seed_gives_other_weights(inputs, tmp_path, unbroken):
    assert not same_weights(trained(job_for(inputs, tmp_path, seed=1))[1], unbroken[2])


@pytest.mark.parametrize(("validation", "keeps_best"), [("right", True), ("few", False)])
def test_it_stops_when_scores_fall_and_keeps_the_best(
    validation, keeps_best, inputs, tmp_path, unbroken
):
    """A trained model is ruined by rates that are far too high."""
    changes = {"start": unbroken[0].out, "is_trained": True, "limits": Limits(steps=40, patience=2)}
    ruinous = {"matrix_rate": 3.0, "learning_rate": 1.0, "validations": 10}
    history, model = trained(job_for(inputs, tmp_path, ruinous, validation, **changes))
    assert (history["stopped_by"], history["steps"]) == ("patience", 8)
    assert history["best_step"] == (0 if keeps_best else 8)
    assert same_weights(model, unbroken[2]) == keeps_best


def test_it_stops_at_its_time_limit(inputs, tmp_path):
    history, _ = trained(job_for(inputs, tmp_path, limits=Limits(minutes=0.01)))
    assert history["stopped_by"] == "minutes"
    assert history["validations"][-1]["step"] == history["steps"]


def test_a_run_that_diverges_says_so(inputs, tmp_path):
    with pytest.raises(TranslatorError, match="lower the rates"):
        trained(job_for(inputs, tmp_path, {"learning_rate": 1e30}))


def test_corpora_mix_by_size_or_by_weight_and_long_pairs_are_counted(inputs):
    folders, recipe = [inputs / "right-ids", inputs / "long-ids"], Recipe(**RECIPE, max_tokens=50)
    shares, pairs = run.mix(folders, [0, 0], recipe)
    assert shares[folders[0]] == pytest.approx(40 * shares[folders[1]])
    assert run.describe_pairs(pairs) == "Training on 403 pairs; left out: 7 too long"
    assert list(run.mix(folders, [0, 3], recipe)[0].values()) == [1, 3]


def processes_of(job):
    listed = subprocess.check_output(["ps", "-ww", "-eo", "args"], text=True)
    return [line for line in listed.splitlines() if str(job.checkpoints / "launch") in line]


def test_a_killed_data_parallel_run_ends_its_processes_and_goes_on_with_fewer(
    inputs, tmp_path, capsys
):
    job = job_for(inputs, tmp_path, limits=Limits(steps=120))
    program = (
        "import sys; from translator._training.launch import Job, train;"
        "train(Job.model_validate_json(sys.argv[1]), 2)"
    )
    with subprocess.Popen([sys.executable, "-c", program, job.model_dump_json()]) as caller:
        while not (tmp_path / CHECKPOINT).exists():
            assert caller.poll() is None
            time.sleep(0.02)
        assert len(processes_of(job)) == 3
        os.kill(caller.pid, signal.SIGKILL)
    while processes_of(job):
        time.sleep(0.1)
    assert not job.out.exists()
    history, _ = trained(job)
    assert "Going on from the checkpoint at step" in capsys.readouterr().err
    assert history["validations"][-1]["bleu"] > 90


@pytest.mark.slow
def test_two_processes_train_to_the_end(inputs, tmp_path, unbroken):
    history, model = trained(job_for(inputs, tmp_path), processes=2)
    assert history["validations"][-1]["bleu"] > 90
    assert not same_weights(model, unbroken[2])
