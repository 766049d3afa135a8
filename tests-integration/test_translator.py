"""The main job, through its command."""

import gzip
import json
import re
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import onnx
import pytest
import sacrebleu
from distributed import LocalCluster
from translator_runs import (
    COMMAND,
    sentences,
    steps_that_ran,
    train,
    translate,
    translator,
    word_for_word,
    write_corpus,
)

STEPS = 150


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    src, tgt = write_corpus(folder, count=400)
    src.write_bytes(gzip.compress(src.read_bytes()))
    files = ["--src", src, "--tgt", tgt]
    out = folder / "out"
    report = train("--out", out, *files, "--steps", STEPS)
    model = shutil.copy(out / "model.onnx", tmp_path_factory.mktemp("alone") / "copy.onnx")
    return SimpleNamespace(out=out, files=files, src=src, tgt=tgt, report=report, model=model)


def test_it_reports_its_score(first_run):
    saved = json.loads((first_run.out / "report.json").read_text(encoding="utf-8"))
    assert saved["agreement"] == 1
    assert len(saved["samples"]) == saved["held_out"] == 5
    outputs, references = (
        [row[key] for row in saved["samples"]] for key in ("output", "reference")
    )
    expected = sacrebleu.corpus_bleu(outputs, [references], tokenize="none").score
    assert saved["bleu"] == first_run.report["bleu"] == expected > 0


def test_the_file_is_valid_and_holds_the_loop(first_run):
    model = onnx.load(first_run.model)
    onnx.checker.check_model(model)
    assert [node.op_type for node in model.graph.node].count("Loop") == 1
    ends = [*model.graph.input, *model.graph.output]
    axes = [[axis.dim_param for axis in end.type.tensor_type.shape.dim] for end in ends]
    assert axes == [["batch", "source_length"], ["batch", "target_length"]]


def test_the_test_data_verifies(first_run):
    command = [sys.executable, "-m", "onnx_io", "verify", first_run.out / "model.onnx"]
    assert subprocess.run(command).returncode == 0


def test_translations_keep_their_lines(first_run):
    lines = ["", *sentences(1200, seed=2), "  ", "dog", ""]
    output = translate(first_run.model, "\n".join(lines).encode() + b"\n")
    assert [bool(line) for line in output] == [bool(line.strip()) for line in lines]
    right = sum(got == word_for_word(line) for got, line in zip(output, lines, strict=True))
    assert right > 0.8 * len(lines)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffred dog\r\n\r\nbig house\r\n".encode(),
        "red dog\n\nbig house".encode("utf-16"),
        " red \t dog \n\t\nbig\u00a0house\n".encode(),
        gzip.compress(b"red dog\n\nbig house\n"),
    ],
    ids=["bom-crlf", "utf-16", "spaces", "gzip"],
)
def test_input_as_people_save_it(first_run, saved):
    assert translate(first_run.model, saved) == ["rot Hund", "", "groß Haus"]


def test_odd_lines_give_one_line_each(first_run):
    lines = ["猫 🐈", "</s> <blank>", "red\u2028dog\x0c", "red dog " * 250, "\u200b"]
    assert len(translate(first_run.model, "\n".join(lines).encode())) == len(lines)
    assert translate(first_run.model, b"") == []


def test_translating_needs_no_torch(first_run):
    program = "import sys; sys.modules['torch'] = None; from translator.cli import main; main()"
    command = [sys.executable, "-c", program, "translate", first_run.model]
    assert subprocess.check_output(command, input=b"red dog\n") == b"rot Hund\n"


def test_the_same_command_runs_no_step_and_restores_the_model(first_run):
    (first_run.out / "model.onnx").unlink()
    again = train("--out", first_run.out, *first_run.files, "--steps", STEPS)
    assert steps_that_ran(again) == set()
    assert (first_run.out / "model.onnx").read_bytes() == first_run.model.read_bytes()


def test_only_what_a_change_touches_runs_again(first_run, tmp_path):
    src, tgt = (shutil.copy(file, tmp_path) for file in (first_run.src, first_run.tgt))
    arguments = ["--out", first_run.out, "--src", src, "--tgt", tgt]
    assert steps_that_ran(train(*arguments, "--steps", 8)) == {"train", "export", "evaluate"}
    (tmp_path / "train.de").write_bytes(first_run.tgt.read_bytes().replace(b"Hund", b"Wolf"))
    assert {"build-vocabularies", "train"} <= steps_that_ran(train(*arguments, "--steps", 8))


def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(first_run, tmp_path):
    if first_run.report["device"] != "cpu":
        pytest.skip("only the CPU's arithmetic repeats exactly")
    arguments = ["train", "--out", tmp_path, *first_run.files, "--steps", STEPS]
    with subprocess.Popen([COMMAND, *map(str, arguments)]) as process:
        while not any(tmp_path.rglob("checkpoint.pt")):
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    resumed = translator(*arguments)
    assert re.search(rb"from the checkpoint at step [1-9]", resumed.stderr)
    unbroken, broken = onnx.load(first_run.model), onnx.load(tmp_path / "model.onnx")
    assert broken.graph.initializer == unbroken.graph.initializer


def test_with_no_text_it_learns_to_pronounce_on_dask(tmp_path):
    with LocalCluster(
        n_workers=1,
        host="127.0.0.1",
        processes=True,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as cluster:
        report = train("--out", tmp_path, "--steps", 250, "--dask", cluster.scheduler_address)
        done = cluster.scheduler.task_prefixes.values()
        assert sum(prefix.state_counts["memory"] for prefix in done) >= len(report["tasks"])
    assert report["word_error"] < 0.95
    assert report["agreement"] >= 0.995
    lower, upper = translate(tmp_path / "model.onnx", b"banana\nBANANA\n")
    assert lower == upper
    assert re.fullmatch(r"B( [A-Z]{1,2})+", lower)


def assert_one_line(result, *parts):
    assert (result.returncode, result.stdout) == (1, b"")
    (line,) = result.stderr.decode().splitlines()
    for part in parts:
        assert part in line


@pytest.mark.parametrize("option", ["--tgt", "--valid-src"])
@pytest.mark.parametrize("content", [None, b"", b"one line\n", b"caf\xe9\n"])
def test_a_bad_file_stops_it_and_spares_the_earlier_model(tmp_path, option, content):
    src, tgt = write_corpus(tmp_path)
    bad, out = tmp_path / "bad.txt", tmp_path / "out"
    if content is not None:
        bad.write_bytes(content)
    out.mkdir()
    (out / "model.onnx").write_bytes(b"earlier")
    files = ["--src", src, "--tgt", tgt, "--valid-src", src, "--valid-tgt", tgt]
    assert_one_line(translator("train", "--out", out, *files, option, bad), "bad.txt")
    assert [file.read_bytes() for file in out.iterdir()] == [b"earlier"]


def test_an_unwritable_folder(tmp_path):
    src, tgt = write_corpus(tmp_path)
    result = translator("train", "--out", src / "out", "--src", src, "--tgt", tgt)
    assert_one_line(result, str(src / "out"), "cannot write")


def test_a_corpus_that_cannot_be_split(tmp_path):
    (tmp_path / "same.txt").write_text("again\n" * 5)
    files = ["--src", tmp_path / "same.txt", "--tgt", tmp_path / "same.txt"]
    assert_one_line(translator("train", "--out", tmp_path, *files), "same.txt", "held out")


@pytest.mark.parametrize("options", [["--src", "a"], ["--valid-src", "a", "--valid-tgt", "b"]])
def test_a_wrong_call(tmp_path, options):
    assert translator("train", "--out", tmp_path, *options).returncode == 2


def test_a_file_that_is_no_translator(first_run, tmp_path):
    assert_one_line(translator("translate", tmp_path / "none.onnx"), "none.onnx", "missing")
    model = onnx.load(first_run.model)
    for settings, cause in [('{"version": 99}', "newer"), ("{", "damaged"), (None, "vocabularies")]:
        metadata = {"translator.text": settings, "translator.vocabs": ""} if settings else {}
        onnx.helper.set_model_props(model, metadata)
        onnx.save(model, tmp_path / "other.onnx")
        assert_one_line(translator("translate", tmp_path / "other.onnx"), "other.onnx", cause)
    model = onnx.load(first_run.model)
    model.graph.node[0].op_type = "NoSuchOperator"
    onnx.save(model, tmp_path / "other.onnx")
    assert_one_line(translator("translate", tmp_path / "other.onnx"), "other.onnx", "NoSuch")
