"""nmt-inputters' device iterator on a CUDA device."""

import itertools
import random
import threading

import numpy as np
import pytest

from nmt_inputters import Corpus, Loader, build_vocabs

torch = pytest.importorskip("torch")

from nmt_inputters.torch import BatchDataset, DeviceIterator  # noqa: E402

pytestmark = pytest.mark.gpu

DEVICE = "cuda"


def make_loader(**options):
    rng = random.Random(0)
    src, tgt = (
        [" ".join(f"w{rng.randrange(99)}" for _ in range(rng.randint(2, 30))) for _ in range(600)]
        for _ in range(2)
    )
    corpus = Corpus(
        src, tgt, src_features={"same": src}, tgt_features={"tag": tgt}, align=["0-1 1-0"] * 600
    )
    return Loader(corpus, build_vocabs(corpus), batch_size=20, copy_attention=True, **options)


def arrays_of(batch):
    """Found by looking, so that an array that the iterator forgets is still listed."""
    values = vars(batch) | batch.src_features | batch.tgt_features
    return {name: value for name, value in values.items() if hasattr(value, "shape")}


def keep_device_busy(cycles):
    torch.cuda._sleep(cycles)


@pytest.mark.parametrize("workers", [None, 2])
def test_every_array_is_on_the_device_and_equal(workers):
    source = make_loader()
    if workers:
        source = torch.utils.data.DataLoader(
            BatchDataset(source), batch_size=None, num_workers=workers, pin_memory=True
        )
    batches = DeviceIterator(source, DEVICE)
    for moved, expected in zip(batches, make_loader(), strict=True):
        assert batches.state_dict() == expected.state_dict()
        assert len(arrays_of(moved)) == 11
        for name, tensor in arrays_of(moved).items():
            assert tensor.device.type == DEVICE
            np.testing.assert_array_equal(tensor.cpu(), arrays_of(expected)[name], strict=True)


def test_a_slow_step_reads_its_own_batch_while_later_ones_are_copied():
    sums = []
    for batch in DeviceIterator(make_loader(), DEVICE, prefetch=4):
        keep_device_busy(10_000_000)
        sums.append(batch.src.sum())
    assert [int(total) for total in sums] == [batch.src.sum() for batch in make_loader()]


def test_prefetching_overlaps_a_step():
    read = threading.Semaphore(0)

    def note(example, rng):
        read.release()
        return example

    loader = make_loader(window=20, transforms=[note])
    expected = list(make_loader(window=20))
    # Loading kernels and growing the allocators' caches can wait for the device, so do it first.
    for batch in DeviceIterator(make_loader(window=20), DEVICE, prefetch=8):
        keep_device_busy(1)
        batch.src.cpu()
    batches = iter(DeviceIterator(loader, DEVICE, prefetch=2))
    next(batches)
    assert all(read.acquire(timeout=60) for _ in range(3 * 20))

    keep_device_busy(10_000_000_000)  # some seconds
    step_done = torch.cuda.Event()
    step_done.record()
    with torch.cuda.stream(torch.cuda.Stream()):
        # The last of these was neither read nor copied when the step began.
        arrived = [batch.src.cpu() for batch in itertools.islice(batches, 3)]
    assert not step_done.query(), "the batches waited for the step"
    assert [ids.tolist() for ids in arrived] == [batch.src.tolist() for batch in expected[1:4]]
    step_done.synchronize()
