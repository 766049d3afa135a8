"""Building, using and saving vocabularies, where OpenNMT-py is no guide."""

import json
import os
import pickle

import pytest
from samples import write

from nmt_inputters import Corpus, InputError, OptionError, Vocab, Vocabs, build_vocabs, load_vocabs

FOUR = ["<unk>", "<blank>", "<s>", "</s>"]


def test_specials_then_falling_counts_with_ties_by_code_point():
    vocabs = build_vocabs(Corpus(["b é a B b"], ["🙂 \uffff y y"]), src_specials=["<mask>"])
    assert vocabs["src"].tokens == ["<unk>", "<blank>", "<mask>", "b", "B", "a", "é"]
    assert vocabs["tgt"].tokens == [*FOUR, "y", "\uffff", "🙂"]


def test_literal_specials_are_unknown_and_take_no_place():
    text = ["<s> </s> <blank> <unk> <s> a"]
    for vocab in build_vocabs(Corpus(text, text), src_size=1, tgt_size=1).values():
        assert vocab.tokens[-1] == "a"
        assert vocab.encode(text[0]) == [0, 0, 0, 0, 0, len(vocab) - 1]


def test_features_are_filled_to_the_multiple_even_when_words_are_shared():
    corpus = Corpus(["a"], ["b"], src_features={"pos": ["N"]}, tgt_features={"tag": ["V"]})
    vocabs = build_vocabs(corpus, share=True, size_multiple=4)
    assert vocabs["src"] is vocabs["tgt"]
    assert vocabs["pos"].tokens == ["<unk>", "<blank>", "N", "averyunlikelytoken0"]
    assert vocabs["tag"].tokens[:6] == [*FOUR, "V", "averyunlikelytoken0"]


def test_a_feature_named_on_both_sides_has_one_vocabulary():
    corpus = Corpus(["a b"], ["b c"], src_features={"pos": ["N V"]}, tgt_features={"pos": ["V A"]})
    assert build_vocabs(corpus)["pos"].tokens == [*FOUR, "V", "A", "N"]


def test_a_filler_that_the_text_holds_is_not_added_twice():
    vocab = build_vocabs(Corpus(["averyunlikelytoken0"]), size_multiple=6)["src"]
    assert vocab.tokens[4:] == ["averyunlikelytoken0", "averyunlikelytoken1"]


def test_a_language_model_counts_its_text_once():
    vocabs = build_vocabs(Corpus(["a a b"]), src_min_count=2)
    assert vocabs["src"] is vocabs["tgt"]
    assert vocabs["src"].tokens == [*FOUR, "a"]


def test_several_corpora_are_counted_together_and_skipped_pairs_are_not():
    corpora = [Corpus(["a", "never"], ["x", ""]), Corpus(["b b"], ["x"])]
    assert build_vocabs(corpora)["src"].tokens[2:] == ["b", "a"]


@pytest.mark.parametrize("sides", [["src"], ["tgt"], ["src", "tgt"]])
def test_one_shared_vocabulary_file_is_counted_once(sides, tmp_path, corpus):
    path = write(tmp_path / "vocab", ["rare\t1", "common\t2"])
    files = {f"{side}_vocab": path for side in sides}
    assert build_vocabs(corpus, share=True, src_min_count=2, **files)["tgt"].tokens == [
        *FOUR,
        "common",
    ]


def test_vocabulary_files_need_no_corpus():
    vocabs = build_vocabs(src_vocab=["z", "<s>", "a"], tgt_vocab=["q"], tgt_min_count=9)
    assert (vocabs["src"].tokens[2:], vocabs["tgt"].tokens) == (["z", "a"], [*FOUR, "q"])
    with pytest.raises(OptionError, match="needs a corpus"):
        build_vocabs(src_vocab=["a"])


def test_an_empty_corpus_has_no_vocabulary():
    with pytest.raises(InputError, match="nothing to count"):
        build_vocabs(Corpus(["", "a"], ["a", ""]))


@pytest.mark.parametrize(
    "options",
    [
        {"size_multiple": 0},
        {"src_size": -1},
        {"tgt_min_count": 1.5},
        {"src_specials": "<mask>"},
        {"tgt_specials": ["two words"]},
        {"unk_token": "<blank>"},
        {"whitespace": "all"},
    ],
)
def test_a_bad_option_is_named(options, corpus):
    with pytest.raises(OptionError, match=next(iter(options))):
        build_vocabs(corpus, **options)


def test_encode_and_decode():
    vocab = Vocab([*FOUR, "a", "b"])
    assert (vocab.unk_id, vocab.pad_id, vocab.bos_id, vocab.eos_id, len(vocab)) == (0, 1, 2, 3, 6)
    assert vocab.encode(["b", "new"]) == vocab.encode("b  new") == [5, 0]
    assert vocab.decode([2, 4, 3, 5]) == ["<s>", "a", "</s>", "b"]
    assert vocab.decode([2, 4, 1, 0, 3, 5], strip=True) == ["a", "<unk>"]
    assert ("a" in vocab, "<s>" in vocab, "c" in vocab) == (True, True, False)
    for outside in (-1, 6):
        with pytest.raises(OptionError, match=f"id {outside} is outside"):
            vocab.decode([outside])


def test_without_an_unknown_token_an_unknown_word_is_an_error():
    with pytest.raises(InputError, match="'maybe' is not in"):
        Vocab(["yes", "no"]).encode(["maybe"])


def test_vocabularies_come_back_from_a_file_a_string_and_a_pickle(tmp_path):
    words = Vocab(
        ["<pad>", "?", "a\xa0b", "c\rd", '"\\', "\u2028", "\udc80"],
        unk_token="?",
        pad_token="<pad>",
    )
    vocabs = Vocabs({"src": words, "tgt": words, "pos": Vocab(FOUR)}, whitespace="unicode")
    vocabs.save(path := tmp_path / "new folder" / "vocabs.json")
    for copy in (
        load_vocabs(path),
        Vocabs.from_json(vocabs.to_json()),
        Vocabs.from_json("\ufeff" + vocabs.to_json()),
        pickle.loads(pickle.dumps(vocabs)),
    ):
        assert copy == vocabs
        assert copy["src"] is copy["tgt"]
        assert (copy.whitespace, copy["src"].encode(["c\rd", "new"])) == ("unicode", [3, 1])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_saving_never_replaces_a_special_file(tmp_path, vocabs):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="cannot be written"):
        vocabs.save(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


def test_json_in_a_windows_code_page_names_the_line(tmp_path):
    with pytest.raises(InputError, match="line 2: byte 0xfc is not valid UTF-8"):
        load_vocabs(write(tmp_path / "vocab.json", '{"src":\n["für"]}'.encode("cp1252")))


def test_a_failed_save_keeps_the_old_file(tmp_path, vocabs, monkeypatch):
    def disk_full(path, data):
        path.write_text("{")
        raise OSError(28, "No space left on device")

    (folder := tmp_path / "out").mkdir()
    vocabs.save(folder / "vocabs.json")
    monkeypatch.setattr("pathlib.Path.write_bytes", disk_full)
    with pytest.raises(InputError, match=r"vocabs\.json: cannot be written: No space"):
        Vocabs({}).save(folder / "vocabs.json")
    assert load_vocabs(*folder.iterdir()) == vocabs


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "line 1: the JSON is damaged or cut short"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "version 3.*upgrade"),
        (lambda text: text.replace('"tokens"', '"words"'), "damaged"),
        (lambda text: text.replace('"cat"', "7"), "damaged"),
        (lambda text: json.dumps({"learning_rate": 2}), "holds no vocabulary"),
    ],
)
def test_damaged_json_is_refused(change, message, tmp_path, vocabs):
    with pytest.raises(InputError, match=message):
        load_vocabs(write(tmp_path / "vocabs.json", change(vocabs.to_json()).encode()))
