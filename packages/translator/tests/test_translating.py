"""`Translator`, `translate` and `score`, on files that earlier releases wrote."""

import gzip
import json
import math
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import pytest
import sacrebleu
from translator_runs import COMMAND, assert_one_line, translate, translator

from translator import Translator, TranslatorError, TranslatorWarning

OLD, MODEL = (Path(__file__).parent / f"stored/version-{n}/model.onnx" for n in (1, 2))
SENTENCES = {
    "The dog sleeps.": "Der Hund schläft.",
    "The bird sings.": "Der Vogel singt.",
    "The house is red.": "Das Haus ist rot.",
    "We eat bread.": "Wir essen Brot.",
    "red dog": "roter Hund",
    "the house": "das Haus",
    "big dog": "großer Hund",
}


@pytest.fixture(scope="module")
def german():
    return Translator(MODEL, threads=1)


def test_a_file_of_version_1_translates_as_it_did():
    assert translate(OLD, b"red dog\n\nbig house\n") == ["roter Hund", "", "großes Haus"]
    with pytest.raises(TranslatorError, match="format version 1"):
        Translator(OLD).translate(["red dog"], beams=2)


@pytest.mark.parametrize("beams", [1, 4])
def test_a_file_of_version_2_translates_as_it_did(german, beams):
    assert german.translate(SENTENCES, beams=beams) == list(SENTENCES.values())


@pytest.mark.parametrize("repeats", [1, 30])
def test_every_sentence_of_a_line_is_translated(german, repeats):
    sources = list(SENTENCES)[:4] * repeats
    assert german.translate([" ".join(sources)]) == [" ".join(map(SENTENCES.get, sources))]


def test_search_gives_different_hypotheses_with_the_best_first(german):
    found, blank = german.search(["We eat bread.", " "], beams=4, n_best=3)
    scores = [hypothesis.score for hypothesis in found]
    assert (found[0].text, len({hypothesis.text for hypothesis in found})) == ("Wir essen Brot.", 3)
    assert scores == sorted(scores, reverse=True)
    assert -math.inf < scores[-1] < scores[0] < 0
    assert [hypothesis.text for hypothesis in blank] == [""]


def test_threads_change_no_result(german):
    lines, shared = list(SENTENCES) * 3, Translator(MODEL, threads=2)
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda size: shared.translate(lines, batch_size=size), [1, 32, 2] * 3)
    assert list(results) == [german.translate(lines)] * 9


def test_an_open_model_outlives_its_file(tmp_path):
    opened = Translator(shutil.copy(MODEL, tmp_path), threads=2)
    os.replace(shutil.copy(OLD, tmp_path / "new"), tmp_path / "model.onnx")
    assert opened.translate(SENTENCES, batch_size=1) == list(SENTENCES.values())


def test_max_length_cuts_the_translation(german):
    (short,) = german.translate(["The house is red."], beams=1, max_length=2)
    assert short and "Das Haus ist rot".startswith(short)


def test_unknown_characters_are_named(german):
    with pytest.warns(TranslatorWarning, match="line 2: .*Жук"):
        german.translate(["red dog", "The dog Жук sleeps."])
    result = translator("translate", MODEL, stdin="red dog\nred Жук\n".encode())
    assert "standard input, line 2: the model cannot read 'Жук'" in result.stderr.decode()


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ("red dog", {}, "list of strings"),
        (["a", None], {}, "line 2"),
        (["\ud800"], {}, "not valid text"),
        (["a"], {"beams": 0}, "beams"),
        (["a"], {"beams": 2, "n_best": 3}, "n_best"),
        (["a"], {"batch_size": 1.5}, "batch_size"),
    ],
)
def test_wrong_arguments(german, lines, options, message):
    with pytest.raises(TranslatorError, match=message):
        german.search(lines, **options)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffred dog\r\n\r\nbig dog\r\n".encode(),
        "red dog\n\nbig dog".encode("utf-16"),
        " red \t dog \n\t\nbig\u00a0dog\n".encode(),
        gzip.compress(b"red dog\n\nbig dog\n"),
    ],
    ids=["bom-crlf", "utf-16", "spaces", "gzip"],
)
def test_input_as_people_save_it(saved):
    assert translate(MODEL, saved) == ["roter Hund", "", "großer Hund"]


def test_odd_lines_give_one_line_each():
    lines = ["猫 🐈", "</s> <blank>", "red\u2028dog\x0c", "red dog " * 250, "\u200b"]
    assert len(translate(MODEL, "\n".join(lines).encode())) == len(lines)
    assert translate(MODEL, b"") == []


def test_files_in_and_out_with_json(tmp_path):
    source, target = tmp_path / "in.txt", tmp_path / "out.jsonl"
    source.write_text("red dog\n\n")
    options = ["--input", source, "--output", target, "--json", "--n-best", 2]
    assert translator("translate", MODEL, *options).stdout == b""
    first, blank = map(json.loads, target.read_text(encoding="utf-8").splitlines())
    assert (first["text"], len(first["hypotheses"]), blank["text"]) == ("roter Hund", 2, "")
    source.write_bytes(b"red dog\ncaf\xe9\n")
    assert_one_line(translator("translate", MODEL, *options), "in.txt", "2")
    assert len(target.read_text(encoding="utf-8").splitlines()) == 2


@pytest.mark.timeout(60)
def test_a_line_on_a_pipe_is_answered_at_once():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([COMMAND, "translate", MODEL], bufsize=0, **pipes) as process:
        for source, target in SENTENCES.items():
            process.stdin.write(f"{source}\n".encode())
            assert process.stdout.readline().decode() == f"{target}\n"


def test_standard_input_closed():
    command = ["sh", "-c", '"$0" translate "$1" <&-', COMMAND, MODEL]
    assert_one_line(subprocess.run(command, capture_output=True), "--input")


def test_translating_needs_nothing_of_the_extra_train():
    hidden = "torch", "transformers", "onnx", "component_sdk", "autograph_passes"
    program = f"import sys; sys.modules.update(dict.fromkeys({hidden})); import translator.__main__"
    command = [sys.executable, "-c", program]
    output = subprocess.check_output([*command, "translate", MODEL], input=b"red dog\n")
    assert output == b"roter Hund\n"
    result = subprocess.run([*command, "train", "--out", "x"], capture_output=True)
    assert_one_line(result, "[train]")


def test_score_gives_sacrebleus_figures(tmp_path):
    src, tgt = tmp_path / "test.en", tmp_path / "test.de"
    outputs = list(SENTENCES.values())
    references = ["Ein Hund schläft.", *outputs[1:]]
    src.write_text("\n".join(SENTENCES))
    tgt.write_text("\n".join(references), encoding="utf-8")
    command = ["score", MODEL, "--src", src, "--tgt", tgt, "--json"]
    scores = json.loads(translator(*command).stdout)
    assert 100 > scores["bleu"] == sacrebleu.corpus_bleu(outputs, [references]).score
    assert 100 > scores["chrf"] == sacrebleu.corpus_chrf(outputs, [references]).score
    assert "tok:13a" in scores["bleu_signature"]
    tgt.write_text("one line")
    assert_one_line(translator(*command), "test.en", "7 lines")


def test_a_file_that_is_no_translator(tmp_path):
    assert_one_line(translator("translate", tmp_path / "none.onnx"), "none.onnx", "missing")
    model = onnx.load(MODEL)
    for settings, cause in [('{"version": 99}', "newer"), ("{", "damaged"), (None, "vocabularies")]:
        onnx.helper.set_model_props(model, {"translator.text": settings} if settings else {})
        onnx.save(model, tmp_path / "other.onnx")
        assert_one_line(translator("translate", tmp_path / "other.onnx"), "other.onnx", cause)
    model = onnx.load(MODEL)
    model.graph.node[0].op_type = "NoSuchOperator"
    onnx.save(model, tmp_path / "other.onnx")
    assert_one_line(translator("translate", tmp_path / "other.onnx"), "other.onnx", "NoSuch")
