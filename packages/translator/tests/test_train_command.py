"""The main job, through its command."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import time
from html import unescape
from types import SimpleNamespace

import onnx
import pytest
import sacrebleu
from tiny_models import save_tiny_model
from translator_runs import (
    COMMAND,
    nested_graphs,
    sentences,
    steps_that_ran,
    train,
    translate,
    translator,
    word_for_word,
    write_corpus,
    write_pairs,
)

STEPS, TOO_LONG, ONE_SIDED = 150, 3, 7
SPELLINGS = {"thousand": "10³", "want": "می\u200cخواهم", "many": "10\u00a0000", "tag": "<b>x</b>"}
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    pairs = [(line, word_for_word(line)) for line in sentences(400, seed=0)]
    left_out = [("dog " * 300, "Hund")] * TOO_LONG + [("dog", "")] * ONE_SIDED
    src, tgt = write_pairs(folder, "train", [*pairs, *left_out, *[*SPELLINGS.items()] * 5])
    src.write_bytes(gzip.compress(src.read_bytes()))
    valid = write_pairs(
        folder, "valid", [("tag", SPELLINGS["tag"]), *list(dict(pairs).items())[:4]]
    )
    files = ["--src", src, "--tgt", tgt, "--valid-src", valid[0], "--valid-tgt", valid[1]]
    out = folder / "out"
    report = train("--out", out, *files, "--steps", STEPS)
    model = shutil.copy(out / "model.onnx", tmp_path_factory.mktemp("alone") / "copy.onnx")
    return SimpleNamespace(out=out, files=files, tgt=tgt, report=report, model=model)


def test_it_reports_its_scores(first_run):
    saved = json.loads((first_run.out / "report.json").read_text(encoding="utf-8"))
    assert saved["agreement"] == 1
    assert len(saved["samples"]) == saved["held_out"] == 5
    outputs, references = ([row[k] for row in saved["samples"]] for k in ("output", "reference"))
    bleu = sacrebleu.corpus_bleu(outputs, [references], tokenize="none").score
    assert saved["bleu"] == first_run.report["bleu"] >= bleu
    assert saved["chrf"] == sacrebleu.corpus_chrf(outputs, [references]).score > 50
    assert saved["left_out"] == {"empty": ONE_SIDED, "too_long": TOO_LONG}
    assert [point["step"] for point in saved["validations"]] == list(range(15, STEPS + 1, 15))


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_the_report_in_a_browser(first_run, tmp_path):
    page = first_run.out / "report.html"
    options = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", "--dump-dom"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    dom = subprocess.check_output([BROWSER, *options, *offline, page.as_uri()], encoding="utf-8")
    curves = [points.split() for points in re.findall(r'<polyline points="([^"]*)"', dom)]
    assert [len(points) for points in curves] == [STEPS, 10, 10, 10]
    cells = [unescape(cell) for cell in re.findall(r"<td[^>]*>([^<]*)</td>", dom)]
    assert {text for row in first_run.report["samples"] for text in row.values()} <= set(cells)
    assert SPELLINGS["tag"] in cells
    assert not re.search(r"\b(src|href)=", dom)


def test_the_file_is_valid_and_its_loops_pad_nothing(first_run):
    model = onnx.load(first_run.model)
    onnx.checker.check_model(model)
    _, batches, steps = nested_graphs(model.graph)
    assert "Pad" not in {node.op_type for node in [*batches.node, *steps.node]}
    ends = model.graph.input[0], model.graph.output[0]
    axes = {e.name: [axis.dim_param for axis in e.type.tensor_type.shape.dim] for e in ends}
    assert axes == {"src": ["batch", "source_length"], "tgt": ["batch", "target_length"]}


def test_the_test_data_verifies(first_run):
    command = [sys.executable, "-m", "onnx_io", "verify", first_run.out / "model.onnx"]
    assert subprocess.run(command).returncode == 0


def test_translations_keep_their_lines(first_run):
    lines = ["", *sentences(1200, seed=2), "  ", "dog", ""]
    output = translate(first_run.model, "\n".join(lines).encode() + b"\n")
    assert [bool(line) for line in output] == [bool(line.strip()) for line in lines]
    right = sum(got == word_for_word(line) for got, line in zip(output, lines, strict=True))
    assert right > 0.8 * len(lines)


def test_targets_keep_their_spelling(first_run):
    assert translate(first_run.model, "\n".join(SPELLINGS).encode()) == list(SPELLINGS.values())


def test_the_same_command_runs_no_step_and_restores_the_model(first_run):
    (first_run.out / "model.onnx").unlink()
    again = train("--out", first_run.out, *first_run.files, "--steps", STEPS)
    assert steps_that_ran(again) == set()
    assert (first_run.out / "model.onnx").read_bytes() == first_run.model.read_bytes()


@pytest.mark.slow
def test_only_what_a_change_touches_runs_again(first_run, tmp_path):
    out = shutil.copytree(first_run.out, tmp_path / "out")
    arguments = ["--out", out, *first_run.files, "--steps", STEPS]
    assert steps_that_ran(train(*arguments, "--int8")) == {"export", "evaluate"}
    assert translate(out, b"red dog\n") == ["rot Hund"]
    changed = tmp_path / "train.de"
    changed.write_bytes(first_run.tgt.read_bytes().replace(b"Hund", b"Wolf"))
    assert {"build-vocabularies", "train"} <= steps_that_ran(train(*arguments, "--tgt", changed))


def kill_at_the_first_checkpoint(out, *arguments, **variables):
    command = [COMMAND, "train", "--out", *map(str, [out, *arguments])]
    with subprocess.Popen(command, env=os.environ | variables) as process:
        while not any("checkpoint.pt" in names for _, _, names in os.walk(out)):
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()


@pytest.mark.slow
def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(first_run, tmp_path):
    if first_run.report["device"] != "cpu":
        pytest.skip("only the CPU's arithmetic repeats exactly")
    out, arguments = tmp_path / "out", [*first_run.files, "--steps", STEPS]
    (temp := tmp_path / "temp").mkdir()
    kill_at_the_first_checkpoint(out, *arguments, TMPDIR=str(temp))
    resumed = translator("train", "--out", out, *arguments)
    assert re.search(rb"from the checkpoint at step [1-9]", resumed.stderr)
    unbroken, broken = (run / "weights" / "weights.pt" for run in (first_run.out, out))
    assert broken.read_bytes() == unbroken.read_bytes()
    assert list(out.rglob("*.tmp")) == []
    # Importing onnxruntime writes that one.
    assert {path.name for path in temp.rglob("*") if path.is_file()} <= {".ses"}


@pytest.mark.slow
def test_a_killed_run_goes_on_with_another_count_of_processes(first_run, tmp_path):
    arguments = [*first_run.files, "--steps", STEPS]
    kill_at_the_first_checkpoint(tmp_path, *arguments, "--processes", 2)
    resumed = translator("train", "--out", tmp_path, *arguments)
    assert re.search(rb"from the checkpoint at step [1-9]", resumed.stderr)
    assert translate(tmp_path, b"red dog\n") == ["rot Hund"]


@pytest.mark.slow
def test_it_goes_on_from_an_earlier_run_with_a_mix_of_tables(first_run, tmp_path):
    pairs = [(line, word_for_word(line).replace("Hund", "Wölf")) for line in sentences(400, seed=1)]
    rows = [f"{source};{target}" for source, target in [("EN", "DE"), *pairs[:200]]]
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress("\r\n".join(rows).encode("utf-8-sig")))
    records = [json.dumps({"translation": {"en": en, "de": de}}) for en, de in pairs[200:]]
    (tmp_path / "b.jsonl").write_text("\n".join(records))
    corpora = ["--corpus", tmp_path / "a.csv.gz", "--corpus", tmp_path / "b.jsonl"]
    options = ["--weight", 3, "--weight", 1, "--src-lang", "en", "--tgt-lang", "de"]
    train("--out", tmp_path, "--from", first_run.out, *corpora, *options, "--steps", 100)
    assert translate(tmp_path, b"red dog\n") == ["rot Wölf"]


@pytest.mark.slow
def test_it_fine_tunes_a_hugging_face_folder(tmp_path):
    src, tgt = write_corpus(tmp_path, count=400)
    folder, config = save_tiny_model("mbart50", tmp_path / "tiny"), tmp_path / "run.toml"
    config.write_text("[training]\nlearning_rate = 0.01\ndropout = 0.0\n")
    arguments = ["--out", tmp_path / "out", "--src", src, "--tgt", tgt, "--config", config]
    arguments += ["--from", folder, "--src-lang", "en", "--tgt-lang", "de", "--steps", 500]
    report = train(*arguments)
    assert report["validations"][0]["chrf"] + 30 < report["chrf"]
    assert report["agreement"] == 1
    assert steps_that_ran(train(*arguments)) == set()


@pytest.mark.slow
def test_with_no_text_it_learns_to_pronounce_on_dask(tmp_path):
    from distributed import LocalCluster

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
