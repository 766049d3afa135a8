import pickle
import shutil
import subprocess
import sys

import pytest
from samples import features_for, links_for, parallel, plain, sentences, write

from nmt_inputters import (
    Corpus,
    InputError,
    Loader,
    Prefix,
    PreparedCorpus,
    build_vocabs,
    prepare,
    read_examples,
)
from nmt_inputters._arrays import Ragged
from nmt_inputters._corpora.store import Store


@pytest.fixture
def rich_corpus():
    src, tgt = sentences(3000, 1), sentences(3000, 2)
    features = {
        "src_features": {"pos": features_for(src)},
        "tgt_features": {"tag": features_for(tgt)},
    }
    links = links_for(src, tgt)
    src[5], tgt[9], src[11] = "", "", src[11].replace("the", "</s>")
    return Corpus(src, tgt, align=links, **features)


@pytest.mark.parametrize(
    "options",
    [
        {"window": 1100, "epochs": 2},
        {"copy_attention": True, "src_truncate": 5, "src_min_length": 12},
        {"source_only": True},
        {"transforms": [Prefix("a")], "window": 1100},
    ],
)
def test_batches_equal_those_of_the_text(options, rich_corpus, tmp_path):
    vocabs = build_vocabs(rich_corpus, src_size=20, tgt_size=20)
    prepare(rich_corpus, vocabs, tmp_path / "ids")
    fast = PreparedCorpus(shutil.move(tmp_path / "ids", tmp_path / "moved"))
    loaders = [Loader(source, vocabs, **options) for source in (rich_corpus, fast)]
    assert plain(loaders[0]) == plain(loaders[1])
    assert loaders[0].skipped == loaders[1].skipped


def test_no_word_is_lost_so_it_can_be_counted_read_and_prepared_again(rich_corpus, tmp_path):
    small, full = build_vocabs(rich_corpus, src_size=3, tgt_size=3), build_vocabs(rich_corpus)
    fast = prepare(rich_corpus, small, tmp_path / "ids")
    assert (fast.vocabs, fast.line_count, build_vocabs(fast)) == (small, 3000, full)
    assert list(read_examples(fast)) == list(read_examples(rich_corpus))
    assert plain(Loader(prepare(fast, full, tmp_path / "ids"), full)) == plain(
        Loader(rich_corpus, full)
    )


def test_ids_beyond_16_bits(tmp_path):
    lines = [" ".join(f"w{n}" for n in range(start, start + 70)) for start in range(0, 70_000, 70)]
    vocabs = build_vocabs(Corpus(lines))
    fast = prepare(Corpus(lines), vocabs, tmp_path / "ids")
    assert plain(Loader(fast, vocabs)) == plain(Loader(Corpus(lines), vocabs))


def test_an_empty_corpus(tmp_path, vocabs):
    assert list(Loader(prepare(Corpus([], []), vocabs, tmp_path / "ids"), vocabs)) == []


def test_another_vocabulary_is_refused(tmp_path, corpus, vocabs):
    with pytest.raises(InputError, match="ids: was prepared with another vocabulary for tgt"):
        Loader(prepare(corpus, vocabs, tmp_path / "ids"), build_vocabs(corpus, tgt_size=5))


def test_a_failure_keeps_the_earlier_corpus_and_a_success_replaces_it(tmp_path, corpus, vocabs):
    folder = tmp_path / "out" / "ids"
    before = plain(Loader(prepare(corpus, vocabs, folder), vocabs))
    with pytest.raises(InputError, match="unequal"):
        prepare(Corpus(["a", "b"], ["a"]), vocabs, folder)
    assert plain(Loader(PreparedCorpus(folder), vocabs)) == before
    assert prepare(parallel(tmp_path, 7), vocabs, folder).line_count == 7
    assert list(folder.parent.iterdir()) == [folder]


def test_other_files_are_never_replaced(tmp_path, corpus, vocabs):
    (folder := tmp_path / "model").mkdir()
    vocabs.save(folder / "vocabs.json")
    for taken in (tmp_path, folder, tmp_path / "train.en"):
        with pytest.raises(InputError, match=f"{taken.name}: "):
            prepare(corpus, vocabs, taken)
    assert (folder / "vocabs.json").exists() and (tmp_path / "train.en").is_file()


def test_the_current_folder_is_not_replaced(tmp_path, corpus, vocabs, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    with pytest.raises(InputError, match="the current folder"):
        prepare(corpus, vocabs, ".")


@pytest.mark.parametrize("damage", ["delete", "cut", "flip"])
def test_damage_to_any_file_is_found(damage, tmp_path, vocabs):
    corpus = Corpus(
        ["a new", "b"], ["word a", "b"], transforms=[lambda e, rng: None if e.index else e]
    )
    prepare(corpus, vocabs, tmp_path / "whole")
    for name in [path.name for path in (tmp_path / "whole").iterdir()]:
        folder = shutil.copytree(tmp_path / "whole", tmp_path / f"damaged {name}")
        data = bytearray((folder / name).read_bytes())
        data[len(data) // 2] ^= 1
        write(folder / name, bytes(data[:-1] if damage == "cut" else data))
        if damage == "delete":
            (folder / name).unlink()
        with pytest.raises(InputError, match=name):
            list(read_examples(PreparedCorpus(folder)))


def test_a_corpus_replaced_under_a_loader_is_found(tmp_path, corpus, vocabs):
    batches = iter(
        Loader(prepare(corpus, vocabs, tmp_path / "ids"), vocabs, batch_size=10, window=10)
    )
    next(batches)
    prepare(parallel(tmp_path, 200, seed=9), vocabs, tmp_path / "ids")
    with pytest.raises(InputError, match="changed since it was written"):
        next(batches)


@pytest.mark.parametrize("options", [{}, {"copy_attention": True, "src_truncate": 4}])
def test_ranks_get_the_batches_of_the_text_and_a_lone_loaders_states(
    options, rich_corpus, tmp_path
):
    vocabs = build_vocabs(rich_corpus, src_size=30)
    stored = prepare(rich_corpus, vocabs, tmp_path / "ids")
    options = options | {"max_tokens": 100, "window": 64, "world_size": 3}
    for rank in range(3):
        batches = list(Loader(stored, vocabs, rank=rank, **options))
        assert plain(batches) == plain(Loader(rich_corpus, vocabs, rank=rank, **options))
    states = [batch.state_dict() for batch in Loader(stored, vocabs, **options | {"world_size": 1})]
    assert batches[0].state_dict() == pickle.loads(pickle.dumps(batches[0])).state_dict()
    assert [batch.state_dict() for batch in batches[:2]] == [states[2], states[5]]


def test_a_rank_copies_no_window_of_ids_until_a_state_is_asked_for(
    tmp_path, corpus, vocabs, monkeypatch
):
    stored = prepare(corpus, vocabs, tmp_path / "ids")
    packed, pack = [], Ragged.packed
    monkeypatch.setattr(Store, "read", None)
    monkeypatch.setattr(Ragged, "packed", lambda rows: packed.append(rows) or pack(rows))
    *_, last = Loader(stored, vocabs, max_tokens=100, world_size=8)
    assert not packed
    assert last.state_dict() and packed


def test_every_rank_finds_damage(tmp_path, corpus, vocabs):
    prepare(corpus, vocabs, tmp_path / "ids")
    path = tmp_path / "ids" / "0.values"
    path.write_bytes(path.read_bytes()[:-1] + b"\x7f")
    with pytest.raises(InputError, match=r"0\.values: is missing, cut short or changed"):
        next(iter(Loader(PreparedCorpus(tmp_path / "ids"), vocabs, rank=5, world_size=8)))


def test_a_killed_writers_files_are_removed_and_a_live_ones_are_not(tmp_path, corpus, vocabs):
    pytest.importorskip("fcntl")
    out = tmp_path / "out"
    code = (
        "import sys; from nmt_inputters import *\n"
        "corpus = Corpus(['a'], ['b'])\n"
        "wait = lambda lines: (print(flush=True), input())\n"
        "prepare(corpus, build_vocabs(corpus), sys.argv[1], progress=wait)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, out / "ids[1]"], **pipes) as writer:
        try:
            writer.stdout.readline()
            prepare(corpus, vocabs, out / "ids[1]")
            assert len(list(out.iterdir())) == 2
        finally:
            writer.kill()
    prepare(corpus, vocabs, out / "ids[1]")
    assert [path.name for path in out.iterdir()] == ["ids[1]"]
