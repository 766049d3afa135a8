"""Vocabularies of Marian, OpenNMT-py 3, Eole, fairseq and Hugging Face keep their models' ids."""

import gzip
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import as_text, plain, write

from nmt_inputters import (
    Corpus,
    InputError,
    Loader,
    Vocab,
    Vocabs,
    load_vocabs,
    prepare,
    read_examples,
)

FOUR = ["<unk>", "<blank>", "<s>", "</s>"]
MARIAN = [
    "</s>",
    "<unk>",
    "the",
    "null",
    "no",
    "007",
    "!",
    "~",
    "<<",
    "a:b",
    '"',
    "#",
    "猫",
    "1.50",
]
SAVED_AS = [
    str.encode,
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig") + b"\r\n",
    lambda text: gzip.compress(text.encode("utf-16")),
]


def lone(path, content, **options):
    content = content.encode() if isinstance(content, str) else content
    return load_vocabs(write(path, content), **options)["vocab"]


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize(
    ("tokens", "specials"),
    [
        (MARIAN, (1, 14, 15, 0)),
        (["[PAD]", "[unused0]", "[UNK]", "[CLS]", "[SEP]", "##s", "\u2028"], (2, 0, 3, 4)),
        (["<s>", "<pad>", "</s>", "<unk>", "a"], (3, 1, 0, 2)),
        ([*FOUR, "a", "b"], (0, 1, 2, 3)),
    ],
)
def test_a_list_that_places_its_own_specials(tokens, specials, saved_as, tmp_path, caplog):
    vocab = lone(tmp_path / "vocab.txt", saved_as(as_text(tokens)))
    assert vocab.tokens[: len(tokens)] == tokens
    assert (vocab.unk_id, vocab.pad_id, vocab.bos_id, vocab.eos_id) == specials
    assert not caplog.messages


@pytest.mark.parametrize(
    ("lines", "text_format", "tokens"),
    [
        (["<unk>", "<s>", "</s>", "a"], "lines", ["<unk>", "<s>", "</s>", "a", "<blank>"]),
        (["<unk>", "<s>", "</s>", "a"], "eole", ["<blank>", "<unk>", "<s>", "</s>", "a"]),
        (["<unk>", "<s>", "</s>", "a"], "opennmt", [*FOUR, "a"]),
        (["<blank>", "<s>", "</s>", "a"], "lines", ["<blank>", "<s>", "</s>", "a", "<unk>"]),
        ([*FOUR, "", "a"], "opennmt3", [*FOUR, "", "a"]),
        ([*FOUR, "a", "a", "b"], "lines", [*FOUR, "a", "a", "b"]),
        ([*FOUR, "a", "a", "b"], "marian", [*FOUR, "a", "b"]),
    ],
)
def test_a_list_that_toolkits_disagree_on_must_be_named(lines, text_format, tokens, tmp_path):
    with pytest.raises(InputError, match="say which one wrote it: text_format='lines'"):
        lone(tmp_path / "vocab.txt", lines)
    assert lone(tmp_path / "vocab.txt", lines, text_format=text_format).tokens == tokens


def test_a_token_that_ends_in_a_carriage_return(tmp_path, caplog):
    tokens = [*FOUR, "int", ";\r", "\r", "main", ";", "return"]
    assert lone(tmp_path / "vocab.txt", tokens).tokens == tokens
    assert "line 6: most lines end in LF" in caplog.text


def test_tied_counts_get_a_warning_until_the_toolkit_is_named(tmp_path, caplog):
    lines, path = ["the\t9", "river\t2", "bends\t2", "never\t0"], tmp_path / "run.vocab.src"
    for text_format in ("opennmt3", "eole"):
        assert lone(path, lines, text_format=text_format).tokens == [*FOUR, "the", "river", "bends"]
    older = lone(path, lines, text_format="opennmt")
    assert lone(path, lines[:2]).tokens == [*FOUR, "the", "river"]
    assert not caplog.messages
    assert lone(path, lines) == older and older.tokens == [*FOUR, "the", "bends", "river"]
    assert "differ from those of OpenNMT-py 3" in caplog.text


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("name", ["vocab.yml", "VOCAB.YAML", "vocab.json"])
def test_a_map_of_tokens_to_ids(name, saved_as, tmp_path):
    dump = json.dumps if "json" in name else pytest.importorskip("yaml").safe_dump
    vocab = lone(tmp_path / name, saved_as(dump({t: n for n, t in enumerate(MARIAN)}) + "\n"))
    assert vocab.tokens == [*MARIAN, "<blank>", "<s>"]
    assert (vocab.eos_id, vocab.unk_id) == (0, 1)


def test_yaml_as_marian_writes_it(tmp_path):
    pytest.importorskip("yaml")
    lines = ["</s>: 0", "<unk>: 1", "no: 2", "007: 3", '"\\x85": 4', "<unk>: 5", "1.50: 6"]
    tokens = ["</s>", "<unk>", "no", "007", "\x85", "<unused_id_5>", "1.50"]
    assert lone(tmp_path / "vocab", lines).tokens[:7] == tokens
    with pytest.raises(InputError, match="line 3: this is not a token and its id"):
        lone(tmp_path / "vocab", [*lines[:2], "a: b"])
    with pytest.raises(InputError, match=r"line \d: bad YAML"):
        lone(tmp_path / "vocab", [*lines[:2], '"a: 2'])


def test_the_files_beside_a_vocab_json_add_tokens_and_name_the_specials(tmp_path):
    config = {
        "eos_token": {"content": "<end>"},
        "added_tokens_decoder": {"2": {"content": "<end>"}},
    }
    write(tmp_path / "tokenizer_config.json", [json.dumps(config)])
    write(tmp_path / "added_tokens.json", ['{"<pad>": 3}'])
    vocab = lone(tmp_path / "vocab.json", '{"b": 1, "a": 0}')
    assert (vocab.tokens[:4], vocab.eos_id, vocab.pad_id) == (["a", "b", "<end>", "<pad>"], 2, 3)


@pytest.mark.parametrize(
    ("numbers", "message"),
    [([90, 12, 1], "from 1 to 90, not ids"), ([0, 1, 1], "both have the id 1"), ([-1, 0, 1], "-1")],
)
def test_numbers_that_cannot_be_ids(numbers, message, tmp_path):
    with pytest.raises(InputError, match=message):
        lone(tmp_path / "vocab.json", json.dumps(dict(zip("abc", numbers, strict=True))))


def test_a_sentencepiece_model_with_marians_ids(tmp_path, caplog):
    library = pytest.importorskip("sentencepiece")
    with open(tmp_path / "vocab.spm", "wb") as file:
        library.SentencePieceTrainer.train(
            sentence_iterator=iter(["the river bends north", "a boat drifts"] * 10),
            model_writer=file,
            vocab_size=20,
            eos_id=0,
            unk_id=1,
            bos_id=-1,
            unk_piece="??",
            minloglevel=2,
        )
    model = library.SentencePieceProcessor(str(tmp_path / "vocab.spm"))
    vocab = load_vocabs(tmp_path / "vocab.spm")["vocab"]
    assert vocab.encode(model.encode("the Ω boat", out_type=str)) == model.encode("the Ω boat")
    assert (vocab.eos_id, vocab.unk_id, caplog.messages) == (0, 1, [])
    write(tmp_path / "vocab.json", ["{}"])
    load_vocabs(tmp_path / "vocab.spm")
    assert "may use those of vocab.json" in caplog.text


@pytest.mark.parametrize("text_format", [None, "fairseq"])
def test_a_fairseq_dictionary_with_negative_counts(text_format, tmp_path):
    vocab = lone(tmp_path / "dict.txt", ["er -0", "▁t -1", "in -2"], text_format=text_format)
    assert vocab.tokens == ["<s>", "<pad>", "</s>", "<unk>", "er", "▁t", "in"]


def test_a_language_model_with_no_start_token(tmp_path, caplog):
    tokens = [*FOUR, "the", "river", "bends"]
    stored = {"src": tokens, "tgt": tokens, "data_task": "lm", "decoder_start_token": ""}
    vocabs = load_vocabs(write(tmp_path / "model.pt", pickle.dumps({"vocab": stored})))
    assert "give whitespace='space' for 3.5" in caplog.text
    vocabs = Vocabs.from_json(vocabs.to_json())
    [batch] = Loader(Corpus(["the river bends", "river"]), vocabs, shuffle=False)
    assert batch.src.tolist() == [[4, 5, 6], [5, 1, 1]]
    assert batch.tgt.tolist() == [[5, 6, 3], [3, 1, 1]]
    assert plain(Loader(["the river"], vocabs, source_only=True))[0]["src"] == [[4, 5]]


@pytest.fixture(scope="module")
def eole(tmp_path_factory):
    tokens = [*FOUR, "a", "b", "a\tb"]
    stored = {"src": tokens, "tgt": tokens, "specials": {}, "decoder_start_token": "<s>"}
    path = write(tmp_path_factory.mktemp("eole") / "vocab.json", [json.dumps(stored)])
    return Vocabs.from_json(load_vocabs(path).to_json())


@given(st.lists(st.text("ab \t\xa0\r").map(lambda text: f"{text}a"), min_size=1, max_size=5))
def test_eole_splits_at_spaces_alone(eole, lines):
    ids = {token: number for number, token in enumerate(eole["src"])}
    expected = [[ids.get(word, 0) for word in line.strip(" \t\r").split(" ")] for line in lines]
    for transforms in ([], [lambda example, rng: example]):
        loader = Loader(lines, eole, source_only=True, batch_size=1, transforms=transforms)
        assert [batch.src[0].tolist() for batch in loader] == expected


def test_eoles_tokens_survive_preparing(eole, tmp_path):
    stored = prepare(Corpus(["x\ty  a z", "a w"], ["a", "b"]), eole, tmp_path / "ids")
    examples = read_examples(stored, whitespace="space")
    assert [example.src for example in examples] == [["x\ty", "", "a", "z"], ["a", "w"]]


def test_a_template_gives_marians_rows():
    vocab = Vocab(MARIAN, pad_token="</s>", bos_token=None, template=([], ["</s>"]))
    corpus = Corpus(["the no", "no"], ["!", "! !"], align=["1-0", "0-1"])
    [batch] = Loader(corpus, {"src": vocab, "tgt": vocab}, shuffle=False)
    assert (batch.src.tolist(), batch.src_lengths.tolist()) == ([[2, 4, 0], [4, 0, 0]], [3, 2])
    assert batch.align.tolist() == [[0, 0, 1], [1, 1, 0]]
