import dataclasses
import os
import pickle
import random
import subprocess
import sys
from collections import Counter

import pytest
from samples import decoded, indices, plain, sentences, write

from nmt_inputters import (
    Corpus,
    Example,
    InputError,
    LengthRatio,
    Loader,
    OptionError,
    Prefix,
    SentencePiece,
    build_vocabs,
    prepare,
    read_examples,
)


def test_the_ratio_is_inclusive_and_dropped_pairs_are_counted_once(tmp_path):
    corpus = Corpus(
        ["a a", "a a a", "a", "a", ""],
        ["b", "rare", "b b", "rare " * 3, "b"],
        transforms=[LengthRatio(2)],
    )
    vocabs = build_vocabs(corpus)
    assert "rare" not in vocabs["tgt"]
    for source in (corpus, prepare(corpus, vocabs, tmp_path / "ids")):
        loader = Loader(source, vocabs, shuffle=False)
        assert indices(loader) == [0, 2]
        assert loader.skipped == {"empty": 1, "filtered": 2, "length": 0, "too_long": 0}


def test_a_prefix_moves_features_and_links_along():
    corpus = Corpus(["a b"], ["x"], src_features={"pos": ["N V"]}, align=["1-0"])
    [example] = read_examples(corpus, transforms=[Prefix("<2de> <web>", tgt="<de>")])
    assert example == Example(
        ["<2de>", "<web>", "a", "b"],
        ["<de>", "x"],
        {"pos": ["<2de>", "<web>", "N", "V"]},
        {},
        [(3, 1)],
    )


def test_each_corpus_has_its_own_transforms_before_the_loaders():
    corpora = [Corpus(["a"], ["x"], transforms=[Prefix(tag)]) for tag in ("<2de>", "<2fr>")]
    vocabs = build_vocabs(corpora, src_specials=["<all>"])
    loader = Loader(corpora, vocabs, shuffle=False, transforms=[Prefix("<all>")])
    assert decoded(loader, vocabs) == ["<all> <2de> a", "<all> <2fr> a"]


def test_the_rng_depends_on_the_seed_and_the_epoch(corpus, vocabs):
    def scramble(example, rng):
        rng.shuffle(example.src)
        return example

    def texts(seed):
        return decoded(
            Loader(corpus, vocabs, shuffle=False, seed=seed, epochs=2, transforms=[scramble]),
            vocabs,
        )

    assert texts(0) == texts(0) != texts(1)
    assert texts(0)[:200] != texts(0)[200:]


def test_inference_keeps_what_a_filter_would_drop(vocabs):
    loader = Loader(
        ["cat", ""], vocabs, source_only=True, transforms=[lambda e, rng: None, Prefix("a")]
    )
    assert decoded(loader, vocabs) == ["a cat", ""]


def test_tokens_with_line_breaks_cannot_shift_a_corpus():
    def break_lines(example, rng):
        return dataclasses.replace(example, src=["a\nb", *example.src])

    examples = read_examples(Corpus(["c", "d"], ["x", "y"]), transforms=[break_lines])
    assert [(e.src, e.tgt) for e in examples] == [
        (["a", "b", "c"], ["x"]),
        (["a", "b", "d"], ["y"]),
    ]


@pytest.mark.parametrize(
    ("transform", "error", "message"),
    [
        (lambda e, rng: 1 / (e.index - 1) and e, ZeroDivisionError, "transforming <src>, line 2"),
        (lambda e, rng: e.src, OptionError, "must give an Example or None"),
        (lambda e, rng: dataclasses.replace(e, tgt="text"), OptionError, "tgt a list of tokens"),
        (
            lambda e, rng: dataclasses.replace(e, src=["a", "b"]),
            InputError,
            r"after transforms\), line 1",
        ),
    ],
)
def test_a_faulty_transform_is_reported_with_the_line(transform, error, message):
    corpus = Corpus(["a", "b"], ["x", "y"], src_features={"pos": ["N", "V"]})
    with pytest.raises(error, match=message):
        build_vocabs(corpus, transforms=[transform])


def native(model):
    return pytest.importorskip("sentencepiece").SentencePieceProcessor(model_proto=model)


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_pieces_are_sentencepieces_own(kind, subword_models, tmp_path):
    model, lines = subword_models[kind], sentences(50, 3)
    pieces = [" ".join(native(model).encode(line, out_type=str)) for line in lines]
    for given in (model, write(tmp_path / "m.model", model)):
        transform = pickle.loads(pickle.dumps(SentencePiece(given)))
        corpus = Corpus(lines, lines, transforms=[transform])
        vocabs = build_vocabs(corpus)
        assert vocabs == build_vocabs(Corpus(pieces, pieces))
        assert (
            decoded(
                Loader(prepare(corpus, vocabs, tmp_path / "ids"), vocabs, shuffle=False), vocabs
            )
            == pieces
        )
    assert transform.decode(pieces[0].split()) == native(model).decode(pieces[0].split())


def test_pieces_inherit_their_words_features_and_links(subword_models):
    cut = SentencePiece(subword_models["bpe"], side="src")
    example = cut(Example(["the", "catdog"], ["catdog"], {"pos": ["D", "N"]}, {}, [(1, 0)]))
    the, rest = (len(native(subword_models["bpe"]).encode(word)) for word in ("the", "catdog"))
    assert rest > 1 and example.tgt == ["catdog"]
    assert example.src_features == {"pos": ["D"] * the + ["N"] * rest}
    assert example.align == [(place, 0) for place in range(the, the + rest)]


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_sampling_has_the_distribution_of_sentencepieces_own(kind, subword_models):
    model, words, draws = subword_models[kind], ["the", "naïve<2de>Ωw1"], 6000
    sampler, processor, rng = SentencePiece(model, alpha=0.2), native(model), random.Random(0)
    for word in words:
        ours = Counter(tuple(sampler(Example([word]), rng).src) for _ in range(draws))
        options = {"out_type": str, "enable_sampling": True, "alpha": 0.2, "nbest_size": -1}
        theirs = Counter(tuple(processor.encode(word, **options)) for _ in range(draws))
        assert len(ours) > 1
        assert (ours - theirs).total() / draws < 0.08


def test_sampling_is_the_same_in_every_process_and_off_at_inference(subword_models, tmp_path):
    sampled = SentencePiece(subword_models["unigram"], alpha=0.1)
    vocabs = build_vocabs(src_vocab=sampled.tokens, share=True)
    lines = [line.replace("<unk>", "a") for line in sentences(30, 4)]
    loader = Loader(Corpus(lines, lines), vocabs, transforms=[sampled], shuffle=False, epochs=2)
    first, second = plain(loader)
    assert first["src"] != second["src"] and all(0 not in row for row in first["src"])
    code = "import pickle, sys; print([b.src.tolist() for b in pickle.load(sys.stdin.buffer)])"
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output(
        [sys.executable, "-c", code], input=pickle.dumps(loader), env=environment
    )
    assert printed.decode().strip() == str([first["src"], second["src"]])
    at_inference = [
        plain(Loader(lines, vocabs, source_only=True, transforms=[transform]))
        for transform in (sampled, SentencePiece(subword_models["unigram"]))
    ]
    assert at_inference[0] == at_inference[1]


@pytest.mark.parametrize("content", [b"", b"<unk>\t0\n"])
def test_a_file_that_is_no_model(content, tmp_path, subword_models):
    with pytest.raises(InputError, match=r"m\.model: this is not a SentencePiece model"):
        SentencePiece(write(tmp_path / "m.model", content))
