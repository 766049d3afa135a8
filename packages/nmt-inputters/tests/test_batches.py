"""What a batch holds, where OpenNMT-py is no guide, and how batches are formed."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import decoded, indices, padding_share, parallel, plain, sentences, write

from nmt_inputters import Corpus, InputError, Loader, OptionError, Vocab, build_vocabs, prepare


def only_batch(corpus, vocabs=None, **options):
    [batch] = Loader(corpus, vocabs or build_vocabs(corpus), shuffle=False, **options)
    return batch


@settings(max_examples=60)
@given(
    lengths=st.lists(st.tuples(st.integers(0, 70), st.integers(0, 9)), min_size=1, max_size=40),
    max_tokens=st.none() | st.integers(3, 200),
    batch_size=st.none() | st.integers(1, 9),
    window=st.none() | st.integers(1, 20),
    shuffle=st.booleans(),
    truncate=st.none() | st.integers(1, 9),
)
def test_every_pair_that_fits_comes_once_and_whole(
    lengths, max_tokens, batch_size, window, shuffle, truncate
):
    src = [[f"s{n}.{k}" for k in range(s)] for n, (s, _) in enumerate([*lengths, (1, 1)])]
    tgt = [[f"t{n}.{k}" for k in range(t)] for n, (_, t) in enumerate([*lengths, (1, 1)])]
    corpus = Corpus(map(" ".join, src), map(" ".join, tgt))
    vocabs = build_vocabs(corpus)
    limits = {"max_tokens": max_tokens, "batch_size": batch_size, "src_truncate": truncate}
    loader = Loader(corpus, vocabs, window=window, shuffle=shuffle, **limits)
    batches, most = list(loader), max_tokens or 4096

    whole = [n for n in range(len(src)) if src[n] and tgt[n]]
    fitting = [n for n in whole if max(len(src[n][:truncate]), len(tgt[n]) + 2) <= most]
    assert (sorted if shuffle else list)(indices(batches)) == fitting
    assert (loader.skipped["empty"], loader.skipped["too_long"]) == (
        len(src) - len(whole),
        len(whole) - len(fitting),
    )
    assert decoded(batches, vocabs) == [" ".join(src[n][:truncate]) for n in indices(batches)]
    assert decoded(batches, vocabs, "tgt") == [
        f"<s> {' '.join(tgt[n])} </s>" for n in indices(batches)
    ]
    for batch in batches:
        assert max(batch.src.size, batch.tgt.size) <= most and 0 < len(batch) <= (
            batch_size or most
        )
        for ids, counts in ((batch.src, batch.src_lengths), (batch.tgt, batch.tgt_lengths)):
            assert np.array_equal(ids == 1, np.arange(counts.max()) >= counts[:, None])


def test_batch_size_is_exact_across_windows(corpus, vocabs):
    sizes = [len(batch) for batch in Loader(corpus, vocabs, batch_size=7, window=50, shuffle=False)]
    assert sizes == [7] * 28 + [4]


def test_arrays_are_writable_int64_and_pickle(corpus, vocabs):
    batch = only_batch(corpus, vocabs, copy_attention=True)
    arrays = {name: array for name, array in vars(batch).items() if isinstance(array, np.ndarray)}
    assert all(array.flags.writeable and array.flags.c_contiguous for array in arrays.values())
    assert arrays.pop("src_map").dtype == np.float32
    assert {array.dtype.name for array in arrays.values()} == {"int64"}
    assert plain(pickle.loads(pickle.dumps(batch))) == plain(batch)


def test_literal_specials_are_unknown_everywhere():
    text = ["a <blank> <s> </s>"]
    batch = only_batch(Corpus(text, text), copy_attention=True)
    assert (batch.src.tolist(), batch.tgt.tolist()) == ([[2, 0, 0, 0]], [[2, 4, 0, 0, 0, 3]])
    assert batch.src_ex_vocab[0].tokens == ["<unk>", "<blank>", "a"]
    assert batch.src_map.argmax(2).tolist() == [[2, 0, 0, 0]]
    assert batch.alignment.tolist() == [[0, 2, 0, 0, 0, 0]]


def test_target_features_are_framed_and_cut_as_their_words():
    corpus = Corpus(["a", "a"], ["x y z", "x"], tgt_features={"tag": ["N V A", "N"]})
    assert only_batch(corpus, tgt_truncate=2).tgt_features["tag"].tolist() == [
        [2, 4, 6, 3],
        [2, 4, 3, 1],
    ]


def test_links_that_truncation_cut_are_gone_and_a_line_may_have_none():
    corpus = Corpus(["a b c"] * 3, ["x y z"] * 3, align=["1-0 2-0 0-2 0-1", "", "0-0"])
    assert only_batch(corpus, src_truncate=2, tgt_truncate=2).align.tolist() == [
        [0, 1, 1],
        [0, 2, 0],
        [2, 1, 0],
    ]
    assert only_batch(Corpus(["a"], ["x"], align=[""])).align.shape == (0, 3)


def test_a_language_model_in_training_and_at_inference():
    corpus = Corpus(["a b a", "b"], src_features={"pos": ["N V N", "V"]})
    vocabs = build_vocabs(corpus)
    batch = only_batch(corpus, vocabs, tgt_truncate=2, copy_attention=True)
    assert (batch.src.tolist(), batch.tgt.tolist()) == (
        [[2, 4, 5], [2, 5, 1]],
        [[4, 5, 3], [5, 3, 1]],
    )
    assert batch.src_lengths.tolist() == batch.tgt_lengths.tolist() == [3, 2]
    assert batch.src_features["pos"].tolist() == [[2, 3, 4], [2, 4, 1]]
    assert batch.alignment.tolist() == [[3, 4, 0], [3, 0, 0]]
    assert only_batch(["b", ""], vocabs, source_only=True).src.tolist() == [[2, 5], [2, 1]]


def test_a_source_alone_with_a_translation_vocabulary_points_to_source_only(vocabs):
    with pytest.raises(OptionError, match="source_only=True"):
        Loader(Corpus(["a"]), vocabs)


def test_length_limits_are_inclusive_and_apply_before_truncation(vocabs):
    lengths = list(itertools.product(range(1, 6), repeat=2))
    corpus = Corpus(["a " * s for s, _ in lengths], ["a " * t for _, t in lengths])
    limits = {"src_min_length": 2, "src_max_length": 3, "tgt_min_length": 4, "tgt_max_length": 4}
    loader = Loader(corpus, vocabs, shuffle=False, src_truncate=1, **limits)
    assert [lengths[n] for n in indices(loader)] == [(2, 4), (3, 4)]
    assert loader.skipped == {"empty": 0, "filtered": 0, "length": 23, "too_long": 0}


def test_inference_drops_no_line(tmp_path, vocabs):
    lines = ["the cat", "", "a " * 30 + "zzz", "dog", "", ""]
    path = write(tmp_path / "input", lines)
    for text in (lines, iter(lines), path, str(path), Corpus(path, tmp_path / "never read")):
        batches = list(Loader(text, vocabs, source_only=True, max_tokens=8, src_max_length=1))
        assert indices(batches) == list(range(6))
        assert decoded(batches, vocabs) == [line.replace("zzz", "<unk>") for line in lines]
        assert all(batch.tgt is None and batch.tgt_lengths is None for batch in batches)
    assert list(Loader([], vocabs, source_only=True)) == []
    assert only_batch([""], vocabs, source_only=True, copy_attention=True).src.shape == (1, 0)


def test_a_word_that_cannot_be_encoded_is_named():
    vocabs = {"src": Vocab(["<blank>", "yes"])}
    with pytest.raises(InputError, match="line 2: 'maybe' is not in the vocabulary"):
        list(Loader(["yes", "yes maybe"], vocabs, source_only=True))


def test_the_seed_and_the_epoch_decide_the_order(corpus, vocabs):
    loader = Loader(corpus, vocabs, max_tokens=100, epochs=2)
    order = indices(loader)
    assert (
        order
        == indices(loader)
        != indices(Loader(corpus, vocabs, max_tokens=100, epochs=2, seed=1))
    )
    assert order[:200] != order[200:] and sorted(order[:200]) == sorted(order[200:])
    endless = list(itertools.islice(Loader(corpus, vocabs, max_tokens=100, epochs=None), 300))
    assert indices(endless)[:400] == order and endless[-1].epoch > 10


def test_an_endless_loader_with_nothing_to_give_stops(corpus, vocabs, caplog):
    with pytest.raises(InputError, match=r"every line was skipped \(200 length\)"):
        next(iter(Loader(corpus, vocabs, epochs=None, src_min_length=99)))
    with pytest.raises(InputError, match="there are no lines"):
        next(iter(Loader(Corpus([], []), vocabs, epochs=None)))
    assert list(Loader(corpus, vocabs, src_min_length=99)) == []
    assert "every line was skipped" in caplog.text


def test_shuffling_reaches_across_a_sorted_corpus_and_pads_little(tmp_path):
    lines = sorted(sentences(2000, 0, longest=30) * 50, key=len)
    corpus = Corpus(*[write(tmp_path / "sorted", lines)] * 2)
    vocabs = build_vocabs(corpus)
    for source in (corpus, prepare(corpus, vocabs, tmp_path / "ids")):
        first = list(itertools.islice(Loader(source, vocabs), 80))
        assert np.histogram(indices(first), 10, (0, len(lines)))[0].min() > 200
        assert padding_share(first) < 0.03


def test_memory_does_not_grow_with_the_corpus(tmp_path, vocabs):
    def peak(copies):
        path = write(tmp_path / "text", sentences(1000, 0) * copies)
        tracemalloc.start()
        try:
            for _ in Loader(Corpus(path, path), vocabs):
                pass
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(390) < 1.3 * peak(97)


def test_long_lines_get_a_smaller_window(tmp_path, monkeypatch):
    monkeypatch.setattr("nmt_inputters._loading.schedule._MAX_WINDOW_BYTES", 4000)
    corpus = parallel(tmp_path, 400)
    loader = Loader(corpus, build_vocabs(corpus), max_tokens=10**6)
    assert max(map(len, loader)) <= 64


@pytest.mark.parametrize(
    "options",
    [
        {"max_tokens": 0},
        {"batch_size": 2.5},
        {"epochs": -1},
        {"seed": "0"},
        {"rank": 1},
        {"world_size": 0},
        {"window": 0},
        {"temperature": 0},
        {"src_truncate": 0},
        {"tgt_min_length": 5, "tgt_max_length": 4},
        {"transforms": print},
    ],
)
def test_a_bad_option_is_named(options, corpus, vocabs):
    with pytest.raises(OptionError, match=next(iter(options))):
        Loader(corpus, vocabs, **options)


def test_arguments_of_the_wrong_kind(corpus, vocabs):
    with pytest.raises(OptionError, match="expected a corpus"):
        Loader("train.en", vocabs)
    with pytest.raises(OptionError, match="load_vocabs"):
        Loader(corpus, "vocabs.json")
    with pytest.raises(OptionError, match="a vocabulary for 'pos'"):
        Loader(Corpus(["a"], ["a"], src_features={"pos": ["N"]}), vocabs)
