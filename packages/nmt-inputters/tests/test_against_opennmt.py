"""The same ids as real OpenNMT-py 2.3, and the files that it and torchtext write."""

import random
import subprocess
import sys

import pytest
from samples import WORDS, features_for, links_for, plain, sentences, write

from nmt_inputters import Corpus, Loader, build_vocabs, load_vocabs, prepare

# Each is the corpus's extra parts, the options of build_vocabs, and those of the Loader.
CASES = {
    "defaults": ([], {}, {}),
    "empty lines": (["empty"], {}, {}),
    "unicode whitespace": (["spaces"], {"whitespace": "unicode"}, {}),
    "spellings": ([], {"pad_token": "<pad>", "bos_token": "<go>", "eos_token": "<stop>"}, {}),
    "counted files": ([], {"src_vocab": "counted", "tgt_vocab": "spaced", "tgt_min_count": 9}, {}),
    "plain files": ([], {"src_vocab": "listed", "src_size": 9, "src_min_count": 50}, {}),
    "shared files": ([], {"src_vocab": "counted", "tgt_vocab": "spaced", "share": True}, {}),
    "shared plain files": ([], {"src_vocab": "listed", "tgt_vocab": "other", "share": True}, {}),
    "alignments": (["align"], {}, {}),
}


def random_case(seed):
    rng = random.Random(seed)
    vocab = {"share": rng.random() < 0.5, "size_multiple": rng.choice([1, 8, 7])}
    loader = {"copy_attention": rng.random() < 0.5}
    for side in ("src", "tgt"):
        vocab[f"{side}_size"] = rng.choice([None, 5, 30])
        vocab[f"{side}_min_count"] = rng.choice([1, 2, 6])
        vocab[f"{side}_specials"] = rng.choice([[], ["<mask>"], ["cat", "<sep>", "<mask>"]])
        loader[f"{side}_truncate"] = rng.choice([None, 1, 4])
    # It pads no feature vocabulary when sharing, and keeps the links that truncation cut.
    parts = ["features"] * (vocab["size_multiple"] == 1 or not vocab["share"])
    return (
        parts + ["align"] * (not loader["src_truncate"] and not loader["tgt_truncate"]),
        vocab,
        loader,
    )


CASES |= {f"random {seed}": random_case(seed) for seed in range(40)}
OLD_KINDS = ("fields", "checkpoint", "pairs", "field", "unk_last")
CONTAINERS = ("zip", "legacy", "pickle0", "pickle5")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("opennmt")
    src, tgt = sentences(60, 1), sentences(60, 2)
    counts = {word: 1 + len(word) * 7 % 23 for word in WORDS[5:40]}
    files = {
        "src": src,
        "tgt": tgt,
        "short": src[:7],
        "empty": ["" if n % 7 == 3 else line for n, line in enumerate(src)],
        "spaces": [line.replace(" ", "\u00a0\u2009\x1c"[n % 3], 2) for n, line in enumerate(src)],
        "pos": features_for(src),
        "case": features_for(features_for(src)),
        "align": links_for(src, tgt),
        "counted": [f"{word}\t{count}" for word, count in counts.items()],
        "spaced": [f"{word} {25 - count}" for word, count in counts.items()],
        "listed": WORDS[30::-1],
        "other": WORDS[20:45],
    }
    for name, lines in files.items():
        write(folder / name, lines)
    return folder


def spelled_out(folder, parts, vocab, loader, job="compare"):
    source = next((part for part in parts if part in ("empty", "spaces")), "src")
    files = {"src": folder / source, "tgt": folder / "tgt"}
    if "features" in parts:
        files["src_features"] = {"case": folder / "case", "pos": folder / "pos"}
    if "align" in parts:
        files["align"] = folder / "align"
    vocab = {
        key: folder / value if key.endswith("_vocab") else value for key, value in vocab.items()
    }
    return {"job": job, "corpora": [files], "vocab": vocab, "loader": loader | {"batch_size": 7}}


@pytest.fixture(scope="module")
def answers(ask_opennmt, folder):
    cases = {name: spelled_out(folder, *case) for name, case in CASES.items()}
    (folder / "lm").mkdir()
    for name, place in (("files", folder), ("lm files", folder / "lm")):
        cases[name] = spelled_out(folder, ["features"], {}, {}, "write_files") | {"folder": place}
    cases["lm"] = spelled_out(
        folder, [], {"src_specials": []}, {"src_truncate": 5, "tgt_truncate": 5}
    )
    for name in ("lm", "lm files"):
        cases[name]["corpora"] = [{"src": folder / "src"}]
    cases["mix"] = spelled_out(folder, [], {}, {}, "mix") | {"lines": 100}
    cases["mix"]["corpora"] = [
        {"src": folder / "src", "tgt": folder / "tgt", "weight": 3},
        {"src": folder / "short", "tgt": folder / "short", "weight": 2},
    ]
    return ask_opennmt(cases)


def comparable(loader, expected):
    batches = [
        batch | {"src_features": list(batch["src_features"].values())} for batch in plain(loader)
    ]
    return [{name: batch[name] for name in expected[0]} for batch in batches]


@pytest.mark.parametrize("name", CASES)
def test_vocabularies_and_batches_are_equal(name, answers, folder, tmp_path):
    case, expected = spelled_out(folder, *CASES[name]), answers[name]
    corpus = Corpus(**case["corpora"][0])
    vocabs = build_vocabs(corpus, **case["vocab"])
    assert plain(dict(vocabs)) == expected["vocabs"]
    for source in (corpus, prepare(corpus, vocabs, tmp_path / "ids")):
        loader = Loader(source, vocabs, shuffle=False, **case["loader"])
        assert comparable(loader, expected["batches"]) == expected["batches"]


def test_a_language_model_differs_only_by_the_start_token_that_opennmt_forgets(answers, folder):
    corpus, expected = Corpus(folder / "src"), answers["lm"]
    vocabs, theirs = build_vocabs(corpus), expected["vocabs"]["src"]
    assert vocabs["src"].tokens == [*theirs[:2], "<s>", *theirs[2:]]
    loader = Loader(corpus, vocabs, batch_size=7, shuffle=False, src_truncate=5)
    for ours, batch in zip(loader, expected["batches"], strict=True):
        assert list(map(vocabs["tgt"].decode, ours.tgt)) == [
            [theirs[i] for i in r] for r in batch["tgt"]
        ]
        assert list(map(vocabs["src"].decode, ours.src)) == [
            ["<s>", *(theirs[i] for i in row[1:])] for row in batch["src"]
        ]


def test_an_old_language_model_gets_the_batches_that_it_was_trained_on(answers, folder):
    vocabs, expected = load_vocabs(folder / "lm/checkpoint.zip"), answers["lm"]["batches"]
    loader = Loader(Corpus(folder / "src"), vocabs, batch_size=7, shuffle=False, src_truncate=5)
    assert vocabs.language_model
    assert comparable(loader, expected) == expected


def test_corpora_take_the_same_turns(answers, folder):
    corpora = [
        Corpus(folder / "src", folder / "tgt", weight=3),
        Corpus(folder / "short", folder / "short", weight=2),
    ]
    batches = Loader(corpora, build_vocabs(corpora), batch_size=9, shuffle=False)
    rows = [
        list(row) for b in plain(batches) for row in zip(b["corpus_ids"], b["indices"], strict=True)
    ]
    assert rows == answers["mix"]


@pytest.mark.parametrize("kind", OLD_KINDS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_old_files_open_with_their_ids(kind, container, answers, folder):
    vocabs = load_vocabs(folder / f"{kind}.{container}")
    assert plain(dict(vocabs)) == answers["files"][kind]
    assert (vocabs.whitespace, vocabs.language_model) == ("unicode", False)


def test_old_files_keep_their_specials(answers, folder):
    field, last = (load_vocabs(folder / f"{kind}.zip")["vocab"] for kind in ("field", "unk_last"))
    assert field.decode([field.unk_id, field.pad_id, field.bos_id, field.eos_id]) == (
        ["<unk>", "<pad>", "<go>", "<stop>"]
    )
    assert (last.tokens, last.encode(["b", "new"])) == (["b", "a", "<unk>", "<pad>"], [0, 2])


def test_a_checkpoint_batches_text_as_opennmt_splits_it(answers, folder):
    expected = answers["unicode whitespace"]["batches"]
    corpus = Corpus(folder / "spaces", folder / "tgt")
    loader = Loader(corpus, load_vocabs(folder / "checkpoint.legacy"), batch_size=7, shuffle=False)
    assert comparable(loader, expected) == expected


def test_opening_a_checkpoint_imports_neither_torch_nor_torchtext(answers, folder):
    code = (
        "import sys, nmt_inputters; nmt_inputters.load_vocabs(sys.argv[1]);"
        "print(sorted({'torch', 'torchtext', 'onmt'} & set(sys.modules)))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, folder / "checkpoint.zip"]) == b"[]\n"
    )
