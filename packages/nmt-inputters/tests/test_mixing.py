"""Several corpora in one loader."""

import itertools
from collections import Counter

import pytest
from samples import decoded, indices

from nmt_inputters import Corpus, InputError, Loader, OptionError, build_vocabs, prepare


def numbered(name, count, **options):
    return Corpus([f"{name}{n}" for n in range(count)], ["x"] * count, **options)


def rows(batches):
    return [
        row for b in batches for row in zip(b.corpus_ids.tolist(), b.indices.tolist(), strict=True)
    ]


@pytest.mark.parametrize("weights", [(3, 1), (0.3, 0.1), (3000, 1000)])
def test_an_epoch_is_one_pass_of_the_slowest_while_the_others_cycle(weights, tmp_path):
    corpora = [numbered("a", 70, weight=weights[0]), numbered("b", 500, weight=weights[1])]
    vocabs = build_vocabs(corpora)
    corpora[1] = prepare(corpora[1], vocabs, tmp_path / "ids")
    batches = list(Loader(corpora, vocabs, batch_size=16, window=128))
    seen = Counter(rows(batches))
    assert {seen[1, n] for n in range(500)} == {1}
    assert {seen[0, n] for n in range(70)} == {21, 22} and seen.total() == 2000
    assert decoded(batches, vocabs) == [f"{'ab'[corpus]}{n}" for corpus, n in rows(batches)]
    assert sum(len(set(batch.corpus_ids)) == 2 for batch in batches) > 100


def test_a_small_corpus_cycles_evenly_through_epochs():
    corpora = [numbered("a", 10), numbered("b", 7)]
    seen = Counter(rows(Loader(corpora, build_vocabs(corpora), epochs=7)))
    assert seen == {(0, n): 7 for n in range(10)} | {(1, n): 10 for n in range(7)}


@pytest.mark.parametrize(
    ("temperature", "weight", "ratio"), [(1, 1, 16), (2, 1, 4), (4, 3, 6), (1e9, 1, 1)]
)
def test_temperature_flattens_the_sizes(temperature, weight, ratio):
    corpora = [numbered("a", 1600, weight=weight), numbered("b", 100)]
    loader = Loader(corpora, build_vocabs(corpora), temperature=temperature, epochs=3)
    shares = Counter(corpus for corpus, _ in rows(loader))
    assert shares[0] / shares[1] == pytest.approx(ratio, rel=0.01)


def test_ranks_share_a_mixture_without_overlap():
    corpora = [numbered("a", 90, weight=2), numbered("b", 11)]
    vocabs = build_vocabs(corpora)
    loaders = [Loader(corpora, vocabs, batch_size=8, rank=rank, world_size=4) for rank in range(4)]
    dealt = list(itertools.chain(*zip(*loaders, strict=True)))
    assert rows(dealt) == rows(Loader(corpora, vocabs, batch_size=8))


def test_one_corpus_is_not_repeated_by_its_weight():
    corpus = numbered("a", 5, weight=3)
    assert indices(Loader([corpus], build_vocabs(corpus), shuffle=False)) == list(range(5))


def test_corpora_can_come_in_any_iterable():
    corpora = {"a": numbered("a", 1), "b": numbered("b", 1)}.values()
    assert rows(Loader(corpora, build_vocabs(corpora), shuffle=False)) == [(0, 0), (1, 0)]


def test_corpora_that_cannot_be_mixed(vocabs):
    with pytest.raises(OptionError, match="the same parts"):
        Loader([numbered("a", 1), Corpus(["a"], ["b"], align=["0-0"])], vocabs)
    with pytest.raises(InputError, match="an empty corpus"):
        list(Loader([numbered("a", 1), numbered("b", 0)], vocabs))
    with pytest.raises(OptionError, match="too far apart"):
        list(Loader([numbered("a", 1), numbered("b", 99)], vocabs, temperature=0.001))
