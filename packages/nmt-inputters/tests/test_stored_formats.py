"""What each version of each format looked like. Never write these files again: add a new folder."""

import itertools
import json
from pathlib import Path

import pytest
from samples import plain

from nmt_inputters import (
    Corpus,
    LengthRatio,
    Loader,
    Prefix,
    PreparedCorpus,
    build_vocabs,
    load_vocabs,
)

STORED = Path(__file__).with_name("stored") / "version-1"


def text_corpus(**options):
    features = {"pos": STORED / "train.pos"}
    return Corpus(
        STORED / "train.en",
        STORED / "train.de",
        src_features=features,
        align=STORED / "train.align",
        **options,
    )


def loader_named(name):
    vocabs = load_vocabs(STORED / "vocabs.json")
    if name == "text":
        return Loader(text_corpus(), vocabs, max_tokens=40, window=16, seed=3, epochs=2)
    corpora = [
        PreparedCorpus(STORED / "prepared"),
        text_corpus(weight=40.5, transforms=[Prefix("a")]),
    ]
    return Loader(
        corpora, vocabs, batch_size=4, window=1100, temperature=2, epochs=None, world_size=2
    )


def test_vocabularies():
    assert load_vocabs(STORED / "vocabs.json") == build_vocabs(
        text_corpus(), src_size=12, tgt_size=12
    )


def test_vocabularies_with_a_template_and_the_rule_space():
    vocabs = load_vocabs(STORED.with_name("version-2") / "vocabs.json")
    [batch] = Loader(Corpus(["the 10\xa0km the\triver"], ["river"]), vocabs)
    assert (batch.src.tolist(), batch.tgt.tolist()) == ([[2, 4, 1, 0]], [[3, 0]])


def test_a_prepared_corpus():
    prepared, text = PreparedCorpus(STORED / "prepared"), text_corpus(transforms=[LengthRatio(3)])
    loaders = [Loader(corpus, prepared.vocabs, copy_attention=True) for corpus in (prepared, text)]
    assert plain(loaders[0]) == plain(loaders[1])
    assert loaders[0].skipped == loaders[1].skipped


@pytest.mark.parametrize("name", ["text", "mixed"])
def test_a_state_goes_on_with_the_same_batches(name):
    stored = json.loads((STORED / f"state-{name}.json").read_text(encoding="utf-8"))
    loader = loader_named(name)
    loader.load_state_dict(stored["state"])
    assert [batch.indices.tolist() for batch in itertools.islice(loader, 20)] == stored["next"]
