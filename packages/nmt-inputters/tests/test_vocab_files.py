"""Other toolkits' vocabularies, and hostile or damaged pickles."""

import gzip
import json
import os
import pickle
import random
from pathlib import Path
from types import SimpleNamespace

import pytest
from samples import as_text, decoded, write

from nmt_inputters import Corpus, InputError, Loader, build_vocabs, load_vocabs

OLD = Path(__file__).with_name("old_files")
FOUR = ["<unk>", "<blank>", "<s>", "</s>"]
SAVED_AS = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig") + b"\r\n",
    "converted twice": lambda text: text.replace("\n", "\r\r\n").encode(),
    "utf-16": lambda text: text.rstrip("\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
}
FORMATS = {
    "opennmt": (["b\t2", "a\xa0b\t9", "c\rd\t2", "7\t1"], [*FOUR, "a\xa0b", "b", "c\rd", "7"]),
    "tokens": (["z", "\xa0", "<s>", " 10 ", "{"], [*FOUR, "z", "\xa0", "10", "{"]),
    "fairseq": (
        ["b 2", "a 9", "3 0 #fairseq:overwrite"],
        ["<s>", "<pad>", "</s>", "<unk>", "b", "a", "3"],
    ),
    "sentencepiece": (
        ["<unk>\t0", "<s>\t0", "</s>\t0", "▁a\t-0", "b\t-3.5", "\t\t-4", "c\t-1e-05"],
        ["<unk>", "<s>", "</s>", "▁a", "b", "\t", "c", "<blank>"],
    ),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("name", FORMATS)
def test_a_text_vocabulary_has_its_own_toolkits_ids(name, saved_as, tmp_path):
    lines, tokens = FORMATS[name]
    vocabs = load_vocabs(write(tmp_path / "vocab", SAVED_AS[saved_as](as_text(lines))))
    assert {name: vocab.tokens for name, vocab in vocabs.items()} == {"vocab": tokens}
    assert vocabs["vocab"].pad_id is not None


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_our_own_json_as_an_editor_saves_it(saved_as, tmp_path, vocabs):
    text = json.dumps(json.loads(vocabs.to_json()), indent=2, sort_keys=True, ensure_ascii=False)
    assert load_vocabs(write(tmp_path / "vocabs.json", SAVED_AS[saved_as](text))) == vocabs


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("indent", [None, 0])
def test_a_json_list_keeps_its_ids_and_is_no_text_vocabulary(indent, saved_as, tmp_path):
    tokens = ['"', "<pad>", "format", "<unk>"]
    text = json.dumps(tokens, indent=indent, separators=",:")
    path = write(tmp_path / "vocab", SAVED_AS[saved_as](text))
    assert load_vocabs(path)["vocab"].tokens == tokens
    with pytest.raises(InputError, match="load_vocabs"):
        build_vocabs(src_vocab=path, share=True)


def test_lists_that_only_resemble_a_mistake():
    for lines in (['""""', '"', "a"], ['"a"', "1,5", "2,5", "3,5", "b", "c"]):
        assert build_vocabs(src_vocab=lines, share=True)["src"].tokens == FOUR + lines
    rising = build_vocabs(src_vocab=["a\t1", "b\t2", "c\t3"], share=True)
    assert rising["src"].tokens == [*FOUR, "c", "b", "a"]


def test_the_format_and_the_whitespace_can_be_stated(tmp_path):
    path = write(tmp_path / "vocab", ["b 2", "a 9"])
    assert load_vocabs(path).whitespace == "unicode"
    vocabs = load_vocabs(path, text_format="opennmt", whitespace="ascii")
    assert (vocabs["vocab"].tokens, vocabs.whitespace) == ([*FOUR, "a", "b"], "ascii")


def test_a_lone_vocabulary_serves_both_sides(tmp_path):
    vocabs = load_vocabs(write(tmp_path / "dict.txt", ["a 2", "b 1"]))
    [batch] = Loader(Corpus(["a b", "b"], ["b", "c"]), vocabs, shuffle=False)
    assert (batch.src.tolist(), batch.tgt.tolist()) == ([[4, 5], [5, 1]], [[0, 5, 2], [0, 3, 2]])


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_a_real_sentencepiece_vocabulary(kind, tmp_path):
    library = pytest.importorskip("sentencepiece")
    library.SentencePieceTrainer.train(
        sentence_iterator=iter(["a cat and a dog", "the dog ran 10 miles"] * 20),
        model_prefix=tmp_path / "m",
        model_type=kind,
        vocab_size=24,
        user_defined_symbols=["\n", "\n\n"],
        minloglevel=2,
    )
    model = library.SentencePieceProcessor(str(tmp_path / "m.model"))
    pieces = model.encode("the cat ran 10", out_type=str)
    assert load_vocabs(tmp_path / "m.vocab")["vocab"].encode(pieces) == model.encode(
        "the cat ran 10"
    )
    built = build_vocabs(src_vocab=tmp_path / "m.vocab", share=True)["src"]
    assert built.tokens == FOUR + [model.IdToPiece(i) for i in range(3, 24)]
    assert load_vocabs(tmp_path / "m.model") == load_vocabs(tmp_path / "m.vocab")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "empty"),
        (["a\t3", "", "b"], "line 3: 'b' is not a token and a number"),
        (["token\tcount", "a\t3"], "line 1"),
        (["a\t3", "b\t2.5"], "line 2: a count must be a whole number"),
        (["a", "some running text"], "line 2: .* neither one token"),
        (["a,3", "b,2", "c,1"], "comma or semicolon"),
        (["token;score", "a;0", "b;-2,5", "c;-3.5"], "line 2: .*comma or semicolon"),
        (["a\rb\rc"], "CR alone"),
        (["a\t9", '""""\t3'], "line 2: the tokens are quoted"),
        (['"a"', '"b"', '"c"'], "line 1: the tokens are quoted"),
        (["<unk>\t0", "a\t1", "b\t2"], "ids and not counts"),
        (["<blank> 1", "<unk> 2", "a 3"], "ids and not counts"),
        (["\t3", "\t2"], "line 1: .*no tokens"),
        (["a\t0", "\t-1", "b\t-2"], "line 2: a score has no piece"),
    ],
)
def test_a_bad_text_vocabulary(lines, message, tmp_path):
    path = write(tmp_path / "vocab", lines)
    for read in (load_vocabs, lambda path: build_vocabs(src_vocab=path, share=True)):
        with pytest.raises(InputError, match=message):
            read(path)


def test_a_pickle_is_no_text_vocabulary():
    with pytest.raises(InputError, match="load_vocabs"):
        build_vocabs(src_vocab=OLD / "opennmt-1.2.0.pt", share=True)


@pytest.mark.parametrize("name", sorted(path.name for path in OLD.glob("*.pt")))
def test_files_that_other_releases_wrote(name):
    expected = json.loads((OLD / "tokens.json").read_text(encoding="utf-8"))[name]
    vocabs = load_vocabs(OLD / name)
    assert {name: vocab.tokens for name, vocab in vocabs.items()} == expected
    batches = Loader(Corpus(["the\xa0cat flew"], ["die katze"]), vocabs)
    assert decoded(batches, vocabs) == ["the cat <unk>"]
    assert decoded(batches, vocabs, "tgt") == ["<s> die katze </s>"]


def test_eoles_json(tmp_path):
    tokens = ["[U]", "[P]", "[B]", "[E]", "a"]
    specials = dict(zip(["unk_token", "pad_token", "bos_token", "eos_token"], tokens, strict=False))
    stored = {"src": tokens, "tgt": tokens, "specials": specials, "decoder_start_token": "[B]"}
    vocab = load_vocabs(write(tmp_path / "vocab.json", json.dumps(stored).encode()))["tgt"]
    assert (vocab.tokens, vocab.unk_id, vocab.pad_id, vocab.bos_id, vocab.eos_id) == (
        tokens,
        0,
        1,
        2,
        3,
    )


class Compiled:
    """Pickles as torchtext's C++ vocabulary does. That class imports beside no current torch."""

    def __getstate__(self):
        return "0.0.2", [1], ["<pad>", "oov", "a"], []


def test_the_layout_of_torchtext_0_10_and_later(tmp_path):
    module = SimpleNamespace(training=True, vocab=Compiled())
    vocab = load_vocabs(write(tmp_path / "vocab.pt", pickle.dumps(module)))["vocab"]
    assert (vocab.tokens, vocab.unk_id, vocab.pad_id) == (["<pad>", "oov", "a"], 1, 0)


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("protocol", range(6))
def test_nothing_in_a_pickle_runs(protocol, tmp_path):
    stored = {"opt": MakesAFolder(tmp_path / "ran"), "vocab": {"src": FOUR, "tgt": FOUR}}
    vocabs = load_vocabs(write(tmp_path / "model.pt", pickle.dumps(stored, protocol)))
    assert vocabs["src"].tokens == FOUR
    assert not (tmp_path / "ran").exists()


def test_a_pickle_cannot_change_the_stand_in_for_the_next_one(tmp_path):
    # BUILD applied to a class, with a slot state that would replace one of its methods.
    hostile = b"\x80\x02cany\nClass\nN}X\x0c\x00\x00\x00__setstate__Ns\x86b."
    with pytest.raises(InputError):
        load_vocabs(write(tmp_path / "model.pt", hostile))
    assert "src" in load_vocabs(OLD / "opennmt-1.2.0.pt")


def test_a_pickle_that_holds_itself_ends(tmp_path):
    stored = {}
    stored.update({f"key{n}": stored for n in range(100)})
    with pytest.raises(InputError, match="holds no vocabulary"):
        load_vocabs(write(tmp_path / "model.pt", pickle.dumps(stored)))


def test_damaged_pickles_give_vocabularies_or_an_input_error(tmp_path):
    rng, refused = random.Random(0), 0
    for path in OLD.glob("*.pt"):
        for _ in range(60):
            data = bytearray(path.read_bytes())
            data[rng.randrange(len(data))] = rng.randrange(256)
            try:
                load_vocabs(
                    write(tmp_path / "model.pt", bytes(data[: rng.choice([99, 700, None])]))
                )
            except InputError:
                refused += 1
    assert refused > 60
