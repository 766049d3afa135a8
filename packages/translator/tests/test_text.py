"""What becomes of text: tokenizers that are learned or extended, sentences, splits and scores."""

import json
import random
import zlib
from collections import Counter
from pathlib import Path

import pytest
import sacrebleu
import sentencepiece
import torch
from tiny_models import SENTENCES, TASKS, save_tiny_model

from nmt_inputters import Corpus, Loader, PreparedCorpus
from translator._models.model import load_model, save_model
from translator._models.opening import Task, open_model
from translator._text.scores import score
from translator._text.sentences import encode_line, join_sentences
from translator._text.version_1 import Version1Codec
from translator._training import batches, cmudict, corpora
from translator._training.new_characters import cover
from translator._training.new_model import learn_codec
from translator._training.validation import word_error

ODD_TARGETS = [
    "10³",
    "می\u200cخواهم",
    "10\u00a0000",
    "ﬁ Ｗ",
    "a▁b ▁",
    "x </s> <unk> y",
    "a , b n't",
]


def codec_for(pairs, unit="subwords", max_tokens=200):
    return learn_codec(lambda: pairs, unit, 300, max_tokens)


def training_rows(model, pairs, folder):
    """The ids that the trainer would get for each pair."""
    corpora.write_pairs(pairs, folder / "text")
    batches.save_tokenizers(model, folder / "tokenizers")
    batches.encode(folder / "text", folder / "tokenizers", folder / "ids")
    corpus = PreparedCorpus(folder / "ids")
    loader = Loader(corpus, corpus.vocabs, batch_size=1, shuffle=False)
    return [(batch.src[0].tolist(), batch.tgt[0].tolist()) for batch in loader]


@pytest.mark.parametrize("family", TASKS)
def test_a_pretrained_model_learns_to_spell_its_training_text(family, tmp_path):
    folder = save_tiny_model(family, tmp_path / "model")
    original = open_model(str(folder), Task(**TASKS[family]), "tiny").model
    pairs = [("The Жук house", target) for target in ODD_TARGETS]
    covering, new = cover(original, pairs)
    assert {*"Жук³\u200c\u00a0"} <= set(new)
    save_model(covering, tmp_path / "saved")
    model = load_model(tmp_path / "saved")
    for (source, target), (src, tgt) in zip(
        pairs, training_rows(model, pairs, tmp_path), strict=True
    ):
        assert model.codec.encode(source) == (src, [])
        assert (tgt[0], tgt[-1]) == (model.search.start_id, model.search.end_ids[0])
        assert model.codec.decode(tgt) == target
        ids = torch.tensor([src]), torch.ones(1, len(src), dtype=torch.bool), torch.tensor([tgt])
        assert model.network.logits(model.network(*ids)).shape[2] > max(tgt)
    assert model.codec.encode(SENTENCES[0]) == original.codec.encode(SENTENCES[0])


def test_learned_subwords_give_back_any_training_target():
    rng = random.Random(0)
    letters = "abcß ³\u00a0\u200c▁猫<>/s'\u0301ﬁ"
    targets = [" ".join("".join(rng.choices(letters, k=9)).split(" ")) for _ in range(200)]
    targets = [" ".join(filter(None, t.split(" "))) for t in targets] + ODD_TARGETS[:5]
    codec = codec_for([("a b", target) for target in targets])
    codec.target.encode_special_tokens = True
    assert [codec.decode(codec.target.encode(target).ids) for target in targets] == targets


def test_the_standard_tokenizer_cuts_as_sentencepiece_does():
    codec = codec_for([(line, line) for line in SENTENCES])
    processor = sentencepiece.SentencePieceProcessor(model_proto=codec.subword_model)
    for line in [*SENTENCES, "The bride sends her horse."]:
        assert codec.encode(line) == (processor.encode(line), [])


@pytest.mark.parametrize(
    ("source", "read_as"), [("red dog", "red dog"), ("Red dog DOG", "Red DOG")]
)
def test_capitals_are_kept_only_by_a_model_that_has_read_some(source, read_as):
    codec = codec_for([(source, "Rot Hund")])
    assert codec.decode(codec.encode("Red\u00a0 DOG").ids) == read_as


def stored_codec(unit):
    """Metadata as a release wrote it. Never write these files again: add a new folder."""
    file = Path(__file__).with_name("stored") / "version-1" / f"{unit}.json"
    return Version1Codec(json.loads(file.read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    ("unit", "line", "ids", "text"),
    [
        ("letters", "cafe's", [7, 6, 9, 8, 10, 15], "c a f e ' s"),
        ("subwords", "red dog", [4, 13, 12, 11, 9], "red dog"),
    ],
)
def test_version_1_of_the_metadata_opens(unit, line, ids, text):
    codec = stored_codec(unit)
    assert (codec.encode(line).ids, codec.decode(ids)) == (ids, text)


@pytest.mark.parametrize("typed", ["CAFE'S", "Café’s", "cafe\u0301's", "ｃａｆｅ's"])
def test_a_word_as_people_type_it(typed):
    for codec in (stored_codec("letters"), codec_for([("cafe's", "K AE F EY Z")], "letters")):
        assert codec.decode(codec.encode(typed).ids) == "c a f e ' s"


def test_a_paragraph_is_cut_into_sentences_and_a_long_one_into_parts():
    codec = codec_for([(line, line) for line in [*SENTENCES, "Dr. Smith"]], max_tokens=30)
    line = "Dr. Smith is here. Good morning! " + "The house is wonderful, " * 20 + "we walk."
    parts = encode_line(line, codec, split_sentences=True)
    texts = [codec.decode(part.ids) for part in parts]
    assert texts[:2] == ["Dr. Smith is here.", "Good morning!"]
    assert max(len(part.ids) for part in parts) <= 30
    assert join_sentences(texts) == line


def test_sentences_of_an_unspaced_script_are_joined_without_spaces():
    assert join_sentences(["狗在睡觉。", "", "鸟在唱歌。"]) == "狗在睡觉。鸟在唱歌。"


@pytest.mark.parametrize(
    ("output", "reference", "tokenize"),
    [
        ("Der Hund schläft heute nicht.", "Der Hund schläft heute.", "13a"),
        ("今天外面下雨了", "今天外面下大雨了", "zh"),
        ("いぬがねています", "いぬがねている", "char"),
        ("สุนัขกำลังนอน", "สุนัขกำลังนอนหลับ", "char"),
    ],
)
def test_scores_are_sacrebleus_with_the_scripts_tokeniser(output, reference, tokenize):
    scores = score([output], [reference])
    assert scores["bleu"] == sacrebleu.corpus_bleu([output], [[reference]], tokenize=tokenize).score
    assert scores["chrf"] == sacrebleu.corpus_chrf([output], [[reference]]).score
    assert scores["bleu"] > 30
    assert f"tok:{tokenize}" in scores["bleu_signature"]


def test_right_answers_of_two_words_do_not_score_zero():
    assert score(["roter Hund"], ["roter Hund"])["bleu"] == pytest.approx(100)


def test_any_listed_pronunciation_counts():
    pairs = [("read", "R EH D"), ("read", "R IY D"), ("cat", "K AE T")]
    assert word_error(pairs, {"read": "R EH D", "cat": "K AA T"}) == 0.5


def test_pairs_with_an_empty_side_are_counted():
    left_out = Counter()
    corpus = Corpus(["red  dog", "\u00a0", "a"], ["10\u00a0000 ", "nichts", ""])
    assert list(corpora.read_pairs(corpus, left_out)) == [("red dog", "10\u00a0000")]
    assert left_out == {"empty": 2}


def test_dictionary_entries(tmp_path):
    entries = ["a.m. EY2 EH1 M", "it's IH1 T S # a remark", "it's(2) IH0 T S", "it's(3) AH0 T S"]
    (tmp_path / "dict").write_text("\n".join(entries))
    assert cmudict.pronunciations(tmp_path / "dict") == [("it's", "IH T S"), ("it's", "AH T S")]


@pytest.mark.parametrize(("count", "has_test"), [(8000, True), (500, False)])
def test_text_is_held_out_by_its_sources_checksum(count, has_test, tmp_path):
    pairs = [(f"word {n // 2}", f"Wort {n}") for n in range(2 * count)]
    corpora.write_pairs(pairs, tmp_path / "all")
    parts = [tmp_path / name for name in ("training", "validation", "test")]
    assert corpora.split([tmp_path / "all"], None, *parts) == has_test
    remainders = {parts[0] / "0": range(1 + has_test, 50), parts[1]: [0], parts[2]: [int(has_test)]}
    for folder, wanted in remainders.items():
        expected = [pair for pair in pairs if zlib.crc32(pair[0].encode()) % 50 in wanted]
        assert list(corpora.pairs_in(folder)) == expected
