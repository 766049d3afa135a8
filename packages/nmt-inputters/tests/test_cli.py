import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from samples import padding_share, plain, write

from nmt_inputters import Corpus, Loader, PreparedCorpus, build_vocabs, load_vocabs
from nmt_inputters._cli import main

TEXT = ["--src", "train.en", "--tgt", "train.de"]


@pytest.fixture
def run(tmp_path, corpus, monkeypatch, capsys):
    """Gives the status, stdout and stderr of the command, run beside the corpus."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["nmt-inputters", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code, *capsys.readouterr())

    return run


def test_vocab_then_prepare(run, corpus):
    flags = [
        "--share",
        "--src-size",
        9,
        "--size-multiple",
        8,
        "--tgt-special",
        "<sep>",
        "--pad-token",
        "<pad>",
    ]
    status, out, err = run("vocab", *TEXT, *flags, "-o", "v.json", "--json")
    vocabs = build_vocabs(
        corpus, share=True, src_size=9, size_multiple=8, tgt_specials=["<sep>"], pad_token="<pad>"
    )
    assert (status, json.loads(out), err) == (
        0,
        {"path": "v.json", "sizes": {"src": 16, "tgt": 16}},
        "",
    )
    assert load_vocabs("v.json") == vocabs
    assert run("prepare", *TEXT, "--vocabs", "v.json", "-o", "ids") == (
        0,
        "Wrote ids: 200 lines\n",
        "",
    )
    assert plain(Loader(PreparedCorpus("ids"), vocabs)) == plain(Loader(corpus, vocabs))
    assert run("stats", "--prepared", "ids") == run("stats", *TEXT, "--vocabs", "v.json")


def test_every_layout_has_its_flags(run, tmp_path):
    write(tmp_path / "t.tsv", ['"x"\tnote\ta￨N'])
    write(tmp_path / "tags", ["V"])
    flags = [
        "--columns",
        "tgt,-,src",
        "--quoted",
        "--src-inline",
        "pos",
        "--tgt-feature",
        "tag=tags",
    ]
    assert run("vocab", "--tsv", "t.tsv", *flags, "-o", "v.json")[0] == 0
    last_tokens = {name: vocab.tokens[-1] for name, vocab in load_vocabs("v.json").items()}
    assert last_tokens == {"src": "a", "tgt": "x", "pos": "N", "tag": "V"}


def test_a_file_of_records(run, tmp_path):
    write(tmp_path / "pairs.txt", "id;EN;DE\r\n1;the door;die Tür\r\n".encode("cp1252"))
    flags = ["--file", "pairs.txt", "--src", "en", "--tgt", "de", "--format", "csv"]
    flags += ["--encoding", "cp1252"]
    assert run("vocab", *flags, "-o", "v.json")[0] == 0
    assert run("prepare", *flags, "--vocabs", "v.json", "-o", "ids")[0] == 0
    assert load_vocabs("v.json")["tgt"].tokens[4:] == ["Tür", "die"]
    assert run("stats", *flags) == run("stats", "--prepared", "ids")


@pytest.mark.parametrize(
    ("arguments", "content", "flag"),
    [
        ("vocab --tsv f", "a\tb\t0.9", "--columns src,tgt,-"),
        ("vocab --tsv f --columns en,de", "a\tb", "--columns src,tgt,align,-"),
        ("vocab --tsv f", '"a ""b"""\tc', "--no-quoted"),
        ("vocab --tsv f", "source\ttarget\na\tb", "use --file"),
        ("vocab --src f", '{"text": "a"}', "with --file"),
        ("vocab --tgt f", "a", "--src"),
        ("vocab --src-vocab f", "a", "--tgt-vocab"),
        ("vocab --src f --pad-token <unk>", "a", "--unk-token"),
        ("vocab --src f --max-ratio 0.5", "a", "--max-ratio"),
        ("vocab --file f --src en", "en", "--format tsv"),
        ("stats --src f --src-min-length 3 --src-max-length 2", "a", "--src-max-length 2"),
        ("stats --src f --vocabs f", "<unk>\na", "--text-format lines"),
        ("stats --src f --vocabs f", '{"src": ["<unk>", "<blank>"]}', "no --tgt"),
    ],
)
def test_messages_name_flags_and_not_python_keywords(arguments, content, flag, run, tmp_path):
    write(tmp_path / "f", [content])
    out = ["-o", "v.json"] if arguments.startswith("vocab") else []
    err = run(*arguments.split(), *out)[2]
    assert flag in err
    assert not re.search(r"[a-z]_[a-z]|[a-z]=|None|True|False", err)


def test_convert(run):
    old = Path(__file__).with_name("old_files") / "opennmt-1.2.0.pt"
    assert run("convert", old, "v.json")[0] == 0
    assert load_vocabs("v.json") == load_vocabs(old)


def test_a_path_that_stdout_cannot_spell(run):
    sys.stdout.reconfigure(encoding="ascii")
    assert run("vocab", *TEXT, "-o", "é.json")[1].startswith("Wrote \\xe9.json")


def test_stats(run, tmp_path, vocabs):
    src, tgt = (
        ["a new", "", "a " * 9, "a a a", "a " * 5, "a"],
        ["a", "a", "a " * 9, "a a", "a", "a " * 3],
    )
    vocabs.save("v.json")
    files = ["--src", write(tmp_path / "s", src), "--tgt", write(tmp_path / "t", tgt)]
    arguments = [
        "stats",
        *files,
        "--vocabs",
        "v.json",
        "--max-tokens",
        8,
        "--max-ratio",
        4,
        "--src-min-length",
        2,
    ]
    stats = json.loads(run(*arguments, "--json")[1])
    assert (stats["lines"], stats["examples"], stats["batches"]) == (6, 2, 1)
    assert stats["src"]["lengths"] == dict.fromkeys("012359", 1)
    assert stats["src"]["unknown_rate"] == 1 / 20
    assert {reason: each["first_lines"] for reason, each in stats["skipped"].items()} == {
        "empty": [2],
        "filtered": [5],
        "length": [6],
        "too_long": [3],
    }
    kept = Loader(Corpus([src[0], src[3]], [tgt[0], tgt[3]]), vocabs)
    assert stats["padding"] == pytest.approx(padding_share(kept))
    assert "Skipped 1, too long for a batch: line 3\n" in run(*arguments)[1]


def test_stats_when_nothing_is_kept(run, tmp_path, vocabs):
    vocabs.save("v.json")
    assert "give 0 examples" in run("stats", *TEXT, "--src-min-length", 99)[1]
    empty = write(tmp_path / "empty", [])
    assert "0 lines give" in run("stats", "--src", empty, "--tgt", empty, "--vocabs", "v.json")[1]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["vocab", "--src", "absent", "-o", "v.json"], 1, "error: absent: No such file"),
        (["vocab", *TEXT, "-o", "train.en/v.json"], 1, "cannot be written"),
        (["vocab", *TEXT, "-o", "train.en"], 2, "is being read"),
        (["vocab", *TEXT, "--src-size", "-1", "-o", "v.json"], 2, "--src-size must be"),
        (["vocab", *TEXT, "--src-feature", "pos", "-o", "v.json"], 2, "NAME=FILE"),
        (["convert", "train.en", "v.json"], 1, "train.en, line"),
        (["convert", "train.en", "./train.en"], 2, "is being read"),
        (["convert", "~/train.en", "train.en"], 2, "is being read"),
        (["stats"], 2, "name a corpus"),
        (["stats", "--prepared", "."], 1, "not a prepared corpus"),
        (["prepare", *TEXT], 2, "Missing option"),
        (["prepare", *TEXT, "-o", "ids"], 2, "give --vocabs"),
        (["stats", "--file", "train.en"], 2, "--file takes --src"),
        (["stats", *TEXT, "--encoding", "cp1252"], 2, "are for --file"),
        (
            ["vocab", "--file", "train.en", "--src", "a", "--format", "csv", "-o", "train.en"],
            2,
            "is being",
        ),
    ],
)
def test_a_mistake_gives_a_message_and_a_status(arguments, status, message, run):
    before = Path("train.en").read_bytes()
    code, out, err = run(*arguments)
    assert (code, out) == (status, "") and message in err
    assert not Path("v.json").exists() and Path("train.en").read_bytes() == before


@pytest.mark.parametrize("command", [[], ["vocab"], ["prepare"], ["convert"], ["stats"]])
def test_help_has_an_example(command, run):
    status, out, _ = run(*command, "--help")
    assert status == 0 and "Example: nmt-inputters" in out


def test_version():
    printed = subprocess.check_output(
        [sys.executable, "-m", "nmt_inputters", "--version"], text=True
    )
    assert printed.startswith("nmt-inputters 0.")
