"""`HuggingFaceTokenizer`, against the `tokenizers` library."""

import json
import pickle
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import plain, write

from nmt_inputters import (
    Corpus,
    HuggingFaceTokenizer,
    InputError,
    LengthRatio,
    Loader,
    OptionError,
    Prefix,
    PreparedCorpus,
    Vocabs,
    load_vocabs,
    prepare,
)
from nmt_inputters._cli import main

library = pytest.importorskip("tokenizers")

PIECES = ["<pad>", "</s>", "<unk>", "<s>", "a", "b", " ", "\t", "ab", " a", "  ", "猫"]
ADDED = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False) | {"special": True}
BPE = {
    "added_tokens": [{"id": n, "content": PIECES[n], **ADDED} for n in range(4)],
    "post_processor": {"type": "BertProcessing", "cls": ["<s>", 3], "sep": ["</s>", 1]},
    "model": {
        "type": "BPE",
        "unk_token": "<unk>",
        "vocab": {piece: number for number, piece in enumerate(PIECES)},
        "merges": [["a", "b"], [" ", "a"], [" ", " "]],
    },
}
WORDS = {
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {
        "type": "WordLevel",
        "unk_token": "?",
        "vocab": {"b": 0, "?": 1, "a": 2, "<|endoftext|>": 3},
    },
}
PARTS = st.sampled_from([*PIECES, "z", "\xa0"])
LINES = st.lists(st.lists(PARTS, max_size=8).map("".join).filter(str.strip), min_size=1, max_size=6)


def native(text):
    tokenizer = library.Tokenizer.from_str(text if isinstance(text, str) else json.dumps(text))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def ours(document, **options):
    return HuggingFaceTokenizer(json.dumps(document).encode(), **options)


def rows(loader, side="src"):
    return [
        row[:length]
        for batch in plain(loader)
        for row, length in zip(batch[side], batch[f"{side}_lengths"], strict=True)
    ]


@settings(max_examples=40)
@given(LINES)
def test_each_side_has_exactly_its_tokenizers_ids(lines):
    src, tgt = ours(BPE, side="src"), ours(WORDS, side="tgt")
    chain = [LengthRatio(99), Prefix("b"), src, tgt, lambda example, rng: example]
    corpus = Corpus(["", *lines], ["a", *lines], transforms=chain)
    loader = Loader(corpus, Vocabs({"src": src.vocab, "tgt": tgt.vocab}), shuffle=False)
    assert rows(loader) == [native(BPE).encode(f"b {line}").ids for line in lines]
    assert rows(loader, "tgt") == [native(WORDS).encode(line).ids for line in lines]


def test_one_example_at_a_time_and_empty_lines_at_inference():
    tokenizer, lines = ours(BPE), ["ab a </s>", ""]
    for chain in ([tokenizer], [lambda example, rng: example, tokenizer]):
        loader = Loader(lines, tokenizer.vocabs, source_only=True, transforms=chain)
        assert rows(loader) == [native(BPE).encode(line).ids for line in lines]
        assert rows(Loader([""], tokenizer.vocabs, source_only=True, transforms=chain)) == [[3, 1]]


def test_only_the_loader_truncates_and_it_keeps_the_special_tokens():
    truncation = {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0}
    document = BPE | {"truncation": truncation}
    tokenizer = ours(document)
    options = {"source_only": True, "transforms": [tokenizer]}
    assert rows(Loader(["bbbb"], tokenizer.vocabs, **options)) == [[3, 5, 5, 5, 5, 1]]
    cut = Loader(["bbbb"], tokenizer.vocabs, src_truncate=2, **options)
    assert rows(cut) == [native(document).encode("bbbb").ids]


@pytest.mark.parametrize(("document", "ids"), [(WORDS, [2, 0, 3]), (BPE, [3, 4, 6, 5, 1])])
def test_a_language_model_predicts_each_next_id(document, ids):
    tokenizer = ours(document)
    loader = Loader(Corpus(["a b"], transforms=[tokenizer]), tokenizer.vocabs)
    assert (rows(loader), rows(loader, "tgt")) == ([ids[:-1]], [ids[1:]])


def test_a_file_a_folder_a_live_tokenizer_and_saved_vocabularies_agree(tmp_path):
    path = write(tmp_path / "tokenizer.json", json.dumps(BPE).encode("utf-8-sig"))
    live = library.Tokenizer.from_str(json.dumps(BPE))
    tokenizer = pickle.loads(pickle.dumps(HuggingFaceTokenizer(path)))
    assert all(HuggingFaceTokenizer(each).vocab == tokenizer.vocab for each in (tmp_path, live))
    assert load_vocabs(path)["vocab"] == tokenizer.vocab
    corpus = Corpus(["a  b\tz</s>\r"], ["猫"], transforms=[tokenizer])
    prepare(corpus, tokenizer.vocabs, tmp_path / "ids")
    stored = PreparedCorpus(tmp_path / "ids", transforms=[lambda example, rng: example])
    assert rows(Loader(stored, stored.vocabs)) == [native(BPE).encode("a  b\tz</s>").ids]


def test_the_special_tokens_come_from_the_user_the_config_or_the_tokenizer(tmp_path):
    write(tmp_path / "tokenizer.json", [json.dumps(WORDS)])
    assert HuggingFaceTokenizer(tmp_path).vocab.pad_token == "<|endoftext|>"
    write(tmp_path / "tokenizer_config.json", ['{"pad_token": {"content": "b"}}'])
    assert HuggingFaceTokenizer(tmp_path).vocab.pad_id == 0
    assert HuggingFaceTokenizer(tmp_path, pad_token="a").decode([0, 2, 2]) == "b"
    with pytest.raises(OptionError, match="pad_token must be one of"):
        HuggingFaceTokenizer(tmp_path, pad_token="absent")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        ('{"a": 0}', "describes no model"),
        ('{"model": {"type": "New", "vocab": 3}}', "cannot be used"),
        ('{"model": ', "cut short"),
        ("version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
)
def test_a_bad_tokenizer(content, message, tmp_path):
    if content:
        write(tmp_path / "tokenizer.json", [content])
    with pytest.raises(InputError, match=rf"tokenizer\.json.*{message}"):
        HuggingFaceTokenizer(tmp_path)


def test_features_are_refused_and_not_misplaced():
    tokenizer = ours(WORDS)
    corpus = Corpus(["a"], ["b"], align=["0-0"], transforms=[tokenizer])
    with pytest.raises(OptionError, match="features or alignments"):
        list(Loader(corpus, tokenizer.vocabs))


def test_the_command_prepares_with_the_tokenizers_vocabulary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "t.json", [json.dumps(BPE)])
    write(tmp_path / "text", ["ab a"])
    arguments = "nmt-inputters prepare --src text --tgt text --tokenizer t.json -o ids"
    monkeypatch.setattr(sys, "argv", arguments.split())
    with pytest.raises(SystemExit, match="0"):
        main()
    stored = PreparedCorpus("ids")
    assert rows(Loader(stored, stored.vocabs), "tgt") == [native(BPE).encode("ab a").ids]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["google-t5/t5-small", "distilbert/distilgpt2", "google-bert/bert-base-cased"]
)
def test_a_published_tokenizer_by_name(name):
    hub = pytest.importorskip("huggingface_hub")
    with open(hub.hf_hub_download(name, "tokenizer.json"), encoding="utf-8") as file:
        theirs = native(file.read())
    lines = ["Hello,  wörld </s> [SEP] <|endoftext|>\t猫 ", " 10\xa0km 🙂"]
    tokenizer = HuggingFaceTokenizer(name)
    loader = Loader(Corpus(lines, lines), tokenizer.vocabs, transforms=[tokenizer], shuffle=False)
    assert rows(loader) == rows(loader, "tgt") == [theirs.encode(line).ids for line in lines]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "file"),
    [("distilbert/distilgpt2", "vocab.json"), ("google-bert/bert-base-cased", "vocab.txt")],
)
def test_a_published_vocabulary_file(name, file):
    hub = pytest.importorskip("huggingface_hub")
    tokens = HuggingFaceTokenizer(name).vocab.tokens
    assert load_vocabs(hub.hf_hub_download(name, file))["vocab"].tokens[: len(tokens)] == tokens
