"""Transforms on whole blocks, against the libraries and against one example at a time."""

import dataclasses
import functools
import io
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import features_for, links_for, plain, sentences

from nmt_inputters import (
    Corpus,
    LengthRatio,
    Loader,
    Prefix,
    SentencePiece,
    build_vocabs,
    prepare,
    read_examples,
)
from nmt_inputters._transforms import piece_cache

library = pytest.importorskip("sentencepiece")

SETTINGS = {
    "default": {},
    "bytes": {"byte_fallback": True, "vocab_size": 360},
    "llama": {
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
        "allow_whitespace_only_pieces": True,
        "split_digits": True,
    },
    "spaces kept": {"remove_extra_whitespaces": False, "user_defined_symbols": ["▁▁"]},
    "case folded": {"normalization_rule_name": "nfkc_cf"},
    "symbols": {"user_defined_symbols": ["<2de>", "00", "▁w1"], "control_symbols": ["<c>"]},
    "symbol of two words": {"user_defined_symbols": ["a▁a"]},
    "phrases": {"split_by_whitespace": False},
    "no prefix": {"add_dummy_prefix": False},
    "suffix": {"treat_whitespace_as_suffix": True},
}
PARTS = [*"0a.Z▁¨é\u0301\xa0\u200b\u3000\x00\x01ﬁΩ猫🙂", "00", "the", "w1", "<2de>", "<c>", "<unk>"]
WORD = st.lists(st.sampled_from([*PARTS, "x" * 70]), min_size=1, max_size=5).map("".join)
LINES = st.lists(st.lists(WORD, min_size=1, max_size=12).map(" ".join), min_size=1, max_size=20)


def digit_lines(count):
    rng = random.Random(0)
    numbers = (rng.choice("123a") + "0" * rng.randint(1, 9) for _ in range(count))
    return [f"{line} {number}" for line, number in zip(sentences(count, 5), numbers, strict=True)]


@functools.cache
def trained(kind, name="default", **more):
    written = io.BytesIO()
    library.SentencePieceTrainer.train(
        sentence_iterator=iter([*digit_lines(300), *["a a  a   a"] * 30]),
        model_writer=written,
        model_type=kind,
        **{"vocab_size": 100, "hard_vocab_limit": False} | SETTINGS[name] | more,
        minloglevel=2,
        num_threads=1,
    )
    model = written.getvalue()
    return SentencePiece(model), library.SentencePieceProcessor(model_proto=model)


def cut(lines, transform):
    return [each.src for each in read_examples(Corpus(lines), transforms=[transform], keep_empty=1)]


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("kind", ["unigram", "bpe"])
@settings(max_examples=15)
@given(lines=LINES)
def test_pieces_are_those_of_the_whole_line(kind, name, lines):
    transform, processor = trained(kind, name)
    lines = [*lines, "the a a of", "a▁ a", "a\xa0 \u200b a"]
    assert cut(lines, transform) == processor.encode(lines, out_type=str)


@pytest.mark.parametrize("kind", ["word", "char"])
def test_other_kinds_of_model(kind):
    transform, processor = trained(kind)
    lines = ["the Ω Ω new cat", "0 a"]
    assert cut(lines, transform) == processor.encode(lines, out_type=str)


def test_a_normalization_rule_that_spans_a_space(tmp_path):
    (tmp_path / "rules.tsv").write_text("61 20 6F 66\t5A\n")  # "a of" becomes "Z"
    transform, processor = trained("bpe", normalization_rule_tsv=str(tmp_path / "rules.tsv"))
    assert cut(["the a of"], transform) == [processor.encode("the Z", out_type=str)]


def test_ties_that_the_rest_of_the_line_decides():
    transform, processor = trained("unigram")
    lines = digit_lines(2000)
    expected = processor.encode(lines, out_type=str)
    by_word = [sum(processor.encode(line.split(), out_type=str), []) for line in lines]  # noqa: RUF017
    assert by_word != expected
    assert cut(lines, transform) == expected


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_the_library_is_asked_about_each_word_once(kind, subword_models, monkeypatch):
    transform, asked = SentencePiece(subword_models[kind]), []
    processor = transform._model.processor
    encode = processor.encode
    monkeypatch.setattr(processor, "encode", lambda t, **k: asked.extend(t) or encode(t, **k))
    for _ in range(2):
        cut(["the cat", "a cat the"] * 50, transform)
    assert sorted(asked) == ["a", "cat", "the"]


def test_a_full_cache_threads_and_pickles_change_nothing(monkeypatch):
    monkeypatch.setattr(piece_cache, "_MAX_CACHED_WORDS", 40)
    transform, processor = trained("unigram")
    texts = [[f"{line} Ω{seed}猫{seed}" for line in sentences(40, seed)] for seed in range(24)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(cut, texts, [transform] * len(texts)))
    assert results == [processor.encode(lines, out_type=str) for lines in texts]
    assert cut(texts[0], pickle.loads(pickle.dumps(transform))) == results[0]


def one_at_a_time(transform):
    return lambda example, rng: transform(example, rng)


@pytest.mark.parametrize("parts", ["words", "links", "features", "language model"])
@pytest.mark.parametrize("order", ["0123", "2014", "302", "2103", "142", "22", "310"])
def test_a_chain_on_blocks_is_the_chain_on_examples(parts, order, subword_models):
    choices = [
        LengthRatio(2),
        Prefix("<2de> x", "y"),
        trained("unigram")[0],
        SentencePiece(subword_models["bpe"], side="tgt"),
        lambda example, rng: dataclasses.replace(example) if rng.random() < 0.8 else None,
    ]
    chain = [choices[int(number)] for number in order]
    src = [*sentences(20, 1), *digit_lines(30), "a▁ Ω\u200b \u200b " + "x" * 70, "\u200b", "a"]
    tgt = [*sentences(len(src) - 2, 2), "a", "\u200b"]
    options = {"links": {"align": ["", *links_for(src, tgt)[1:], "5-5"]}}
    options["features"] = options["links"] | {"tgt_features": {"f": [*features_for(tgt), "F1"]}}
    tgt = None if parts == "language model" else [*tgt, "a"]
    corpus = Corpus([*src, ""], tgt, **options.get(parts, {}))
    vocabs = build_vocabs(corpus)

    def results(transforms):
        loader = Loader(corpus, vocabs, transforms=transforms, batch_size=9, copy_attention=True)
        examples = list(read_examples(corpus, transforms=transforms, keep_empty=True))
        return examples, plain(loader), loader.state_dict()["position"]

    assert results(chain) == results(list(map(one_at_a_time, chain)))


def test_unknown_pieces_are_prepared_with_their_spelling(tmp_path):
    transform, processor = trained("bpe")
    lines = ["the ΩΩ cat", "Ψ"]
    vocabs = build_vocabs(src_vocab=transform.tokens, share=True)
    stored = prepare(Corpus(lines, lines, transforms=[transform]), vocabs, tmp_path / "ids")
    assert [each.tgt for each in read_examples(stored)] == processor.encode(lines, out_type=str)


def test_a_subclass_keeps_its_own_call():
    class Shouting(Prefix):
        def __call__(self, example, rng=None):
            return dataclasses.replace(example, src=[word.upper() for word in example.src])

    assert cut(["a b"], Shouting("x")) == [["A", "B"]]


@pytest.mark.parametrize("lines", [[""], ["\u200b", ""], ["猫" * 40, "x" * 70]])
def test_a_block_with_no_word_to_remember(lines):
    transform, processor = trained("unigram")
    chain = [Prefix(tgt="x"), LengthRatio(99), transform, LengthRatio(99)]
    loader = Loader(lines, build_vocabs(Corpus(["a"], ["a"])), source_only=True, transforms=chain)
    lengths = [length for batch in loader for length in batch.src_lengths.tolist()]
    assert lengths == list(map(len, processor.encode(lines)))
