import contextlib
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from samples import features_for, links_for, parallel, plain, sentences

from nmt_inputters import Corpus, InputError, Loader, OptionError, StateError, build_vocabs

torch = pytest.importorskip("torch")

from nmt_inputters.torch import BatchDataset, DeviceIterator  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@pytest.fixture
def make_loader():
    src, tgt = sentences(120, 1), sentences(120, 2)
    features = {
        "src_features": {"pos": features_for(src)},
        "tgt_features": {"tag": features_for(tgt)},
    }
    corpus = Corpus(src, tgt, align=links_for(src, tgt), **features)
    vocabs = build_vocabs(corpus)
    return lambda: Loader(
        corpus, vocabs, batch_size=5, window=40, copy_attention=True, world_size=2
    )


def data_loader(loader, **options):
    return torch.utils.data.DataLoader(BatchDataset(loader), batch_size=None, **options)


WRAPPERS = {
    "loader": lambda loader: loader,
    "dataset": BatchDataset,
    "no workers": data_loader,
    "workers": lambda loader: data_loader(loader, num_workers=3),
    "persistent workers": lambda loader: data_loader(
        loader, num_workers=2, persistent_workers=True
    ),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_the_state_counts_the_batches_handed_out(wrapper, make_loader):
    expected, loader = list(make_loader()), make_loader()
    batches = DeviceIterator(WRAPPERS[wrapper](loader), "cpu", prefetch=3)
    assert plain(itertools.islice(batches, 5)) == plain(expected[:5])
    state = batches.state_dict()
    assert state == loader.state_dict() == expected[4].state_dict()
    batches.load_state_dict(state)
    assert plain(batches) == plain(expected[5:])
    assert plain(batches) == plain(expected)


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_a_plain_data_loader_resumes_once_and_gives_the_state_with_each_batch(
    start_method, make_loader
):
    expected, loader = list(make_loader()), make_loader()
    workers = {
        "num_workers": 2 if start_method == "fork" else 1,
        "persistent_workers": start_method == "spawn",
    }
    batches = data_loader(loader, multiprocessing_context=start_method, **workers)
    loader.load_state_dict(expected[6].state_dict())
    rest = list(batches)
    assert plain(rest) == plain(expected[7:])
    assert [batch.state_dict() for batch in rest] == [batch.state_dict() for batch in expected[7:]]
    with pytest.raises(StateError, match=r"batch\.state_dict"):
        loader.state_dict()
    assert plain(batches) == plain(expected)


def test_lines_skipped_after_the_last_batch_are_counted(vocabs):
    corpus = Corpus(["a", "a a", "a a"], ["a"] * 3)
    loader = Loader(corpus, vocabs, window=1, shuffle=False, src_max_length=1)
    assert len(list(DeviceIterator(loader, "cpu"))) == 1
    assert loader.skipped["length"] == 2


def test_every_array_is_moved(make_loader):
    batch = next(iter(DeviceIterator(make_loader(), "meta")))
    values = [*vars(batch).values(), *batch.src_features.values(), *batch.tgt_features.values()]
    assert [value.device.type for value in values if hasattr(value, "shape")] == ["meta"] * 11


def test_batches_are_made_while_the_consumer_is_busy_but_only_so_many(corpus, vocabs):
    made = threading.Semaphore(0)

    def note(example, rng):
        made.release()
        return example

    loader = Loader(corpus, vocabs, batch_size=1, window=1, transforms=[note])
    threads = set(threading.enumerate())
    batches = iter(DeviceIterator(loader, "cpu", prefetch=2))
    next(batches)
    assert all(made.acquire(timeout=60) for _ in range(3))
    batches.close()
    assert not made.acquire(blocking=False) and set(threading.enumerate()) <= threads


def test_bad_input_reaches_the_consumer_after_the_good_batches(vocabs):
    corpus = Corpus(["a"] * 4, ["a"] * 4, align=["0-0"] * 3 + ["0-9"])
    loader = Loader(corpus, vocabs, batch_size=1, window=1, shuffle=False)
    batches = iter(DeviceIterator(loader, "cpu"))
    assert len(list(itertools.islice(batches, 3))) == 3
    with pytest.raises(InputError, match="line 4"):
        next(batches)


def test_sources_whose_state_would_be_wrong_are_refused(make_loader):
    batching = torch.utils.data.DataLoader(BatchDataset(make_loader()))
    for source in (batching, data_loader(make_loader(), in_order=False), list(make_loader())):
        with pytest.raises(OptionError):
            DeviceIterator(source, "cpu")


def torchrun(processes, folder, *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = [f"--nproc-per-node={processes}", "--master-addr=127.0.0.1", f"--master-port={port}"]
    if sys.platform == "linux":  # so that torch is imported once, and not in every rank
        options += ["--run-path", "--start-method=fork"]
    script = Path(__file__).resolve().with_name("torchrun_job.py")
    return subprocess.Popen(
        [sys.executable, "-m", "torch.distributed.run", *options, script, folder, *arguments],
        env=os.environ
        | {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1], "OMP_NUM_THREADS": "1"},
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_job_of_two_resumes_with_three_and_sees_each_example_once(tmp_path):
    build_vocabs(parallel(tmp_path, 1003)).save(tmp_path / "vocabs.json")
    first = torchrun(2, tmp_path, "--hang")
    try:
        while len(hanging := list(tmp_path.glob("hanging-*"))) < 2:
            assert first.poll() is None
            time.sleep(0.05)
        for path in hanging:
            with contextlib.suppress(ProcessLookupError):  # torchrun ends the second by itself
                os.kill(int(path.name.removeprefix("hanging-")), signal.SIGKILL)
        assert first.wait() != 0
    finally:
        first.terminate()
    before = json.loads((tmp_path / "checkpoint.json").read_text())["steps"]
    second = torchrun(3, tmp_path)
    try:
        assert second.wait() == 0
    finally:
        second.terminate()
    steps = json.loads((tmp_path / "checkpoint.json").read_text())["steps"]
    assert steps[: len(before)] == before and len(steps) > len(before) == 10
    assert [len(step) for step in steps] == [2] * 10 + [3] * (len(steps) - 10)
    assert all(map(all, steps))
    assert Counter(i for step in steps for batch in step for i in batch) == Counter(range(1003))
