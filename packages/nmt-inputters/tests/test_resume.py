"""Saving a loader's place, and dealing batches to ranks."""

import dataclasses
import gzip
import itertools
import json
import random
import shutil
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import indices, parallel, plain, sentences, write

from nmt_inputters import Corpus, Loader, OptionError, Prefix, StateError, build_vocabs, prepare


def drop_words(example, rng):
    kept = [word for word in example.src if rng.random() < 0.8]
    return None if rng.random() < 0.1 else dataclasses.replace(example, src=kept)


def state_after(loader, steps):
    assert len(list(itertools.islice(loader, steps))) == steps
    return json.loads(json.dumps(loader.state_dict()))


def resumed(loader, state):
    loader.load_state_dict(state)
    return loader


def compressed(folder):
    return Corpus(
        *(
            write(folder / f"{n}.gz", gzip.compress((folder / n).read_bytes()))
            for n in ("train.en", "train.de")
        )
    )


SOURCES = {
    "text": lambda corpus, vocabs, folder: corpus,
    "gzip": lambda corpus, vocabs, folder: compressed(folder),
    "prepared": lambda corpus, vocabs, folder: prepare(corpus, vocabs, folder / "ids"),
    "mixed": lambda corpus, vocabs, folder: [
        compressed(folder),
        parallel(folder, 9, 5, "small", weight=0.3),
    ],
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    "options",
    [{}, {"shuffle": False}, {"transforms": [drop_words]}, {"world_size": 3, "rank": 1}],
    ids=["shuffled", "in order", "transformed", "ranks"],
)
def test_resuming_at_any_step_gives_the_rest(source, options, tmp_path, corpus, vocabs):
    data = SOURCES[source](corpus, vocabs, tmp_path)
    options = options | {"max_tokens": 200, "window": 70, "epochs": 2, "src_max_length": 11}
    unbroken = Loader(data, vocabs, **options)
    states, batches = [unbroken.state_dict()], []
    for batch in unbroken:
        batches.append(plain(batch))
        states.append(unbroken.state_dict())
        assert batch.state_dict() == states[-1]
    for steps, state in [*enumerate(states), (len(batches), unbroken.state_dict())]:
        loader = resumed(Loader(data, vocabs, **options), json.loads(json.dumps(state)))
        assert loader.state_dict() == state and len(json.dumps(state)) < 1000
        if steps % 10 and steps < len(batches) - 2:
            # Most runs stop early, at a state from which another one goes on.
            assert plain(itertools.islice(loader, 2)) == batches[steps : steps + 2]
            assert loader.state_dict() == states[steps + 2]
        else:
            assert plain(loader) == batches[steps:]
            assert loader.skipped == unbroken.skipped


def test_only_the_first_loop_starts_from_a_loaded_state(corpus, vocabs):
    loader = Loader(corpus, vocabs, batch_size=20)
    loader.load_state_dict(state_after(loader, 7))
    assert [len(list(loader)), len(list(loader))] == [3, 10]


def test_an_abandoned_loop_does_not_move_the_state(corpus, vocabs):
    loader = Loader(corpus, vocabs, batch_size=20)
    old, state = iter(loader), state_after(loader, 4)
    next(old)
    assert loader.state_dict() == state


def test_resuming_replays_nothing(tmp_path, vocabs):
    calls = []

    def count(example, rng):
        calls.append(example.index)
        return example

    corpus = parallel(tmp_path, 2000, transforms=[count])
    state = state_after(Loader(corpus, vocabs, batch_size=10, window=100), 185)
    calls.clear()
    assert len(list(resumed(Loader(corpus, vocabs, batch_size=10, window=100), state))) == 15
    assert len(set(calls)) == 200


def test_a_state_survives_a_move_and_more_epochs(tmp_path, corpus, vocabs):
    expected = plain(Loader(corpus, vocabs, batch_size=20, epochs=3))
    state = state_after(Loader(corpus, vocabs, batch_size=20), 10)
    moved = [shutil.move(tmp_path / f"train.{side}", tmp_path / side) for side in ("en", "de")]
    loader = resumed(Loader(Corpus(*moved), vocabs, batch_size=20, epochs=3), state)
    assert plain(loader) == expected[10:]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"max_tokens": 101}, "max_tokens was 100"),
        ({"shuffle": False}, "shuffle"),
        ({"tgt_truncate": 3}, "tgt_truncate"),
        ({"transforms": [Prefix("a")]}, r"the transforms of .*train\.en changed"),
    ],
)
def test_other_settings_are_refused(change, message, corpus, vocabs):
    state = state_after(Loader(corpus, vocabs, max_tokens=100), 2)
    with pytest.raises(StateError, match=message):
        Loader(corpus, vocabs, **{"max_tokens": 100} | change).load_state_dict(state)


def test_other_data_is_refused(tmp_path, corpus, vocabs):
    state = state_after(Loader(corpus, vocabs), 0)
    with pytest.raises(StateError, match="vocabularies have changed"):
        Loader(corpus, build_vocabs(corpus, tgt_size=9)).load_state_dict(state)
    with pytest.raises(StateError, match="were 1 corpora"):
        Loader([corpus, corpus], vocabs).load_state_dict(state)
    write(path := tmp_path / "train.de", path.read_bytes().replace(b"cat", b"cot", 1))
    with pytest.raises(StateError, match=r"the data of .* changed"):
        Loader(corpus, vocabs).load_state_dict(state)


def test_a_transform_with_randomness_of_its_own_is_found_out(corpus, vocabs):
    foreign = random.Random(0)
    loader = Loader(
        corpus, vocabs, batch_size=9, transforms=[lambda e, rng: drop_words(e, foreign)]
    )
    with pytest.raises(StateError, match="come out differently"):
        loader.load_state_dict(state_after(loader, 3))


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: None,
        lambda state: {"model": state},
        lambda state: state | {"version": 2},
        lambda state: state | {"position": {}},
        lambda state: state | {"corpora": 3},
        lambda state: state | {"position": state["position"] | {"row": -1}},
        lambda state: state | {"position": state["position"] | {"row": 999}},
        lambda state: state | {"position": state["position"] | {"window": 5}},
        lambda state: state | {"position": state["position"] | {"epoch": 10**30}},
    ],
)
def test_a_damaged_state_is_refused_and_changes_nothing(damage, corpus, vocabs):
    loader = Loader(corpus, vocabs, batch_size=9)
    state = state_after(loader, 3)
    with pytest.raises(StateError):
        loader.load_state_dict(damage(state))
    assert loader.state_dict() == state


def ranks(corpus, vocabs, world_size, **options):
    return [
        Loader(corpus, vocabs, rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]


@settings(max_examples=50)
@given(
    count=st.integers(40, 150),
    worlds=st.lists(st.tuples(st.integers(1, 5), st.integers(0, 3)), max_size=3),
    last_world=st.integers(1, 5),
    size=st.sampled_from(
        [{"batch_size": 2}, {"batch_size": 7}, {"max_tokens": 30}, {"max_tokens": 999}]
    ),
    window=st.sampled_from([None, 16, 50]),
    shuffle=st.booleans(),
)
def test_each_example_comes_once_an_epoch_through_changes_of_world_size(
    count, worlds, last_world, size, window, shuffle
):
    corpus = Corpus(sentences(count, 1), sentences(count, 2))
    vocabs, seen, state = build_vocabs(corpus), Counter(), None
    for world_size, steps in [*worlds, (last_world, None)]:
        loaders = ranks(
            corpus, vocabs, world_size, epochs=None, window=window, shuffle=shuffle, **size
        )
        runs = [iter(resumed(loader, state) if state else loader) for loader in loaders]
        for step in itertools.islice(zip(*runs, strict=True), steps):
            assert all(0 < batch.tgt.size <= size.get("max_tokens", 999) for batch in step)
            state = loaders[-1].state_dict()
            assert all(loader.state_dict() == state for loader in loaders[:-1])
            seen.update((batch.epoch, index) for batch in step for index in batch.indices.tolist())
            if steps is None and step[0].epoch >= 2:
                break
    assert set(seen.values()) == {1}
    assert set(itertools.product(range(2), range(count))) <= set(seen)


@pytest.mark.parametrize("world_size", [2, 3, 4, 7, 8])
@pytest.mark.parametrize("count", [8, 16, 31, 97, 200])
def test_ranks_take_equal_steps_and_end_each_epoch_together(world_size, count):
    corpus = Corpus(sentences(count, 1), sentences(count, 2))
    loaders = ranks(corpus, build_vocabs(corpus), world_size, batch_size=3, window=40, epochs=2)
    steps = list(zip(*loaders, strict=True))
    assert all(len({batch.epoch for batch in step}) == 1 and min(map(len, step)) for step in steps)
    assert Counter(indices(itertools.chain(*steps))) == dict.fromkeys(range(count), 2)


def test_only_the_last_batches_are_split(corpus, vocabs):
    steps = list(zip(*ranks(corpus, vocabs, 3, batch_size=10, shuffle=False), strict=True))
    assert indices(itertools.chain(*steps)) == list(range(200))
    assert [len(batch) for step in steps[:5] for batch in step] == [10] * 15


def test_single_rows_spill_into_the_next_epoch_and_are_never_dropped_in_silence(vocabs):
    corpus = Corpus(["a"] * 3, ["a"] * 3)
    loaders = ranks(corpus, vocabs, 2, batch_size=1, shuffle=False, epochs=2)
    assert list(map(indices, loaders)) == [[0, 2, 1], [1, 0, 2]]
    for loader in ranks(corpus, vocabs, 2, batch_size=1):
        with pytest.raises(OptionError, match="to give each of 2 ranks a batch"):
            list(loader)


def test_at_inference_a_rank_may_have_no_last_batch(vocabs):
    loaders = ranks(["a", "b", "c"], vocabs, 2, batch_size=1, source_only=True)
    assert list(map(indices, loaders)) == [[0, 2], [1]]
