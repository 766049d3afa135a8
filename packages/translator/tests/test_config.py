"""Settings from flags and TOML files, and bad input, which is refused before any work."""

import gzip
from pathlib import Path

import pytest
from translator_runs import assert_one_line, translator, write_corpus

from translator import TranslatorError
from translator._pipeline.config import WrongCall, load_config

TEXT = """\
out = "run"
size = "base"
minutes = 30
src-lang = "en"
tgt_lang = "de"

[[corpora]]
path = "memory.tmx"
weight = 3

[[corpora]]
src = "a.en"
tgt = "a.de"

[model]
decoder_layers = 2

[training]
learning_rate = 1

[search]
beams = 2
"""


def from_text(folder, text, **flags):
    (folder / "run.toml").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_config(folder / "run.toml", flags)


def test_a_file_sets_everything_and_flags_go_first(tmp_path):
    config = from_text(tmp_path, TEXT, minutes=5.0, steps=None)
    assert config.out == tmp_path / "run"
    assert [tuple(text) for text in config.training_text()] == [
        (tmp_path / "memory.tmx", tmp_path / "memory.tmx", ["en", "de"], 3),
        (tmp_path / "a.en", tmp_path / "a.de", [], None),
    ]
    assert (config.shape().width, config.shape().decoder_layers) == (512, 2)
    assert (config.recipe().learning_rate, config.search.beams) == (1, 2)
    assert (config.limits().steps, config.limits().minutes) == (None, 5)
    flagged = from_text(tmp_path, TEXT, src=Path("b.en"), tgt=Path("b.de"))
    assert [text.src for text in flagged.training_text()] == [Path("b.en")]


@pytest.mark.parametrize(
    "saved",
    [
        ("\ufeff" + TEXT.replace("\n", "\r\n")).encode(),
        TEXT.encode("utf-16"),
        gzip.compress(TEXT.encode()),
    ],
    ids=["bom-crlf", "utf-16", "gzip"],
)
def test_a_file_as_people_save_it(tmp_path, saved):
    assert from_text(tmp_path, saved) == from_text(tmp_path, TEXT)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stepz = 3", "stepz: there is no such setting; did you mean steps"),
        ("dropout = 0.1", "did you mean training.dropout"),
        ("steps = '3'", "steps: input should be a valid integer, not '3'"),
        ("steps = true", "steps: input should be a valid integer"),
        ("minutes = nan", "minutes: input should be a finite number"),
        ("[training]\ndropout = 1", "training.dropout: input should be less than 1"),
        ("[model]\nheads = 7", r"model: heads \(7\) must divide width"),
        ("[search]\nbeam = 2", "did you mean search.beams"),
        ("[[corpora]]\nsrc = 'a'", "corpora: give path, or else both src and tgt"),
        ("corpus = 'a.csv'", "needs --src-lang and --tgt-lang"),
        ("corpus = 'a.csv'\ncorpora = 1", "corpora: input should be a valid list"),
        ("from = 't5'\nsize = 'big'", "keeps its size"),
        ("steps = ", "not valid TOML"),
    ],
)
def test_a_fault_names_the_file_and_the_setting(tmp_path, text, message):
    with pytest.raises(TranslatorError, match=rf"run\.toml: .*{message}") as caught:
        from_text(tmp_path, text, out=tmp_path)
    assert not isinstance(caught.value, WrongCall)


@pytest.mark.parametrize(
    "options",
    [
        ["--src", "a"],
        ["--valid-src", "a", "--valid-tgt", "b"],
        ["--steps", 0],
        ["--prefix", "x"],
        ["--corpus", "a.csv", "--weight", 1, "--weight", 2],
    ],
)
def test_a_wrong_call(tmp_path, options):
    assert translator("train", "--out", tmp_path, *options).returncode == 2
    assert list(tmp_path.iterdir()) == []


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


def test_a_table_that_lacks_a_language(tmp_path):
    (tmp_path / "table.csv").write_text("English,French\na,b\n")
    options = ["--corpus", tmp_path / "table.csv", "--src-lang", "english", "--tgt-lang", "de"]
    assert_one_line(translator("train", "--out", tmp_path, *options), "table.csv", "French")


def test_an_unwritable_folder(tmp_path):
    src, tgt = write_corpus(tmp_path)
    result = translator("train", "--out", src / "out", "--src", src, "--tgt", tgt)
    assert_one_line(result, str(src / "out"), "cannot write")


def test_a_corpus_that_cannot_be_split(tmp_path):
    (tmp_path / "same.txt").write_text("again\n" * 5)
    files = ["--src", tmp_path / "same.txt", "--tgt", tmp_path / "same.txt"]
    assert_one_line(translator("train", "--out", tmp_path, *files), "same.txt", "held out")


def test_text_that_is_not_split_into_sentences(tmp_path):
    (tmp_path / "book.txt").write_text("".join(f"{n} {'we eat ' * 3000}\n" for n in range(4)))
    files = ["--src", tmp_path / "book.txt", "--tgt", tmp_path / "book.txt"]
    assert_one_line(translator("train", "--out", tmp_path, *files), "book.txt", "one sentence")
