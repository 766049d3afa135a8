"""Batches as torch tensors: for a DataLoader's workers, and on a device ahead of time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from ._errors import OptionError, import_extra
from ._loading.batch import Batch
from ._loading.iteration import Iteration
from ._loading.loader import Loader
from ._loading.prefetching import prefetched
from ._loading.state import Position
from ._options import whole_number

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", "torch", "nmt_inputters.torch")

__all__ = ["BatchDataset", "DeviceIterator"]


class BatchDataset(torch.utils.data.IterableDataset[Batch[torch.Tensor]]):
    """A loader's batches as tensors, for a `DataLoader` with `batch_size=None`.

    Its workers take turns, so each batch comes once and in the loader's order.

    Args:
        loader: The loader.
    """

    def __init__(self, loader: Loader) -> None:
        if not isinstance(loader, Loader):
            raise OptionError(f"BatchDataset takes a Loader, not {loader!r:.60}")
        self.loader = loader
        _ = loader._windows.identity  # scans the files once here, not once in each worker
        loader._resume.share(_in_shared_memory)

    def __iter__(self) -> Iterator[Batch[torch.Tensor]]:
        loader, worker = self.loader, torch.utils.data.get_worker_info()
        if worker is None:
            batches = iter(loader)
        else:
            start = loader._resume.begin(worker.id, worker.num_workers)
            batches = Iteration(loader._windows, loader._shard, start).batches(
                worker.id, worker.num_workers
            )
        return (batch.map(torch.from_numpy) for batch in batches)


class DeviceIterator:
    """An iterable of batches whose arrays have been moved to a device ahead of time.

    For CUDA, a thread copies them from pinned memory on a stream of its own. The state, here and in
    the loader, counts only the batches that have been handed out.

    Args:
        batches: A `Loader`, a `BatchDataset`, or a `DataLoader` over one.
        device: Where the tensors go.
        prefetch: The number of batches to keep ready.

    Raises:
        OptionError: `batches` is something else, or the device needs CUDA and there is none.

    Examples:
        >>> from nmt_inputters import Corpus, Loader, build_vocabs
        >>> from nmt_inputters.torch import DeviceIterator
        >>> corpus = Corpus(["the cat"], ["die Katze"])
        >>> [batch.src for batch in DeviceIterator(Loader(corpus, build_vocabs(corpus)), "cpu")]
        [tensor([[3, 2]])]
    """

    def __init__(
        self,
        batches: Iterable[Batch[Any]],
        device: torch.device | str | int,
        *,
        prefetch: int = 2,
    ) -> None:
        self._batches, self._loader = batches, _loader_behind(batches)
        self._prefetch = whole_number("prefetch", prefetch, 1)
        self._device = torch.device(device)
        if self._device.type == "cuda" and not torch.cuda.is_available():
            raise OptionError(f"the device {device!r} needs CUDA, which this torch cannot use")

    def __iter__(self) -> Iterator[Batch[torch.Tensor]]:
        resume = self._loader._resume
        start = resume.next_start
        batches = iter(self._batches)
        return self._hand_out(batches, resume.consume_from(start, follows_workers=True))

    def state_dict(self) -> dict[str, Any]:
        """The loader's state after the last batch that was handed out."""
        return self._loader.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next loop go on from a saved state, as `Loader.load_state_dict` does.

        Args:
            state: What `state_dict` gave.
        """
        self._loader.load_state_dict(state)

    def _hand_out(
        self, batches: Iterator[Batch[Any]], record: Callable[[Position], None]
    ) -> Iterator[Batch[torch.Tensor]]:
        is_cuda = self._device.type == "cuda"
        send = _CudaSender(self._device).send if is_cuda else self._send
        with closing(prefetched(map(send, batches), self._prefetch)) as sent:
            for receive in sent:
                batch = receive()
                record(batch._state.position)
                yield batch
        if end := self._loader._resume.end:  # it counts the lines skipped after the last batch
            record(end)

    def _send(self, batch: Batch[Any]) -> Callable[[], Batch[torch.Tensor]]:
        moved = batch.map(lambda array: torch.as_tensor(array, device=self._device))
        return lambda: moved


class _CudaSender:
    def __init__(self, device: torch.device) -> None:
        # Made in the consumer's thread, whose current device a bare "cuda" means.
        self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]

    def send(self, batch: Batch[Any]) -> Callable[[], Batch[torch.Tensor]]:
        """Start the copies, and give the function that has the consumer wait for them."""
        device = self._stream.device
        with torch.cuda.device(device), torch.cuda.stream(self._stream):
            pinned = batch.map(lambda array: torch.as_tensor(array, device="cpu").pin_memory())
            moved = pinned.map(lambda tensor: tensor.to(device, non_blocking=True))
            copied = self._stream.record_event()

        def receive() -> Batch[torch.Tensor]:
            stream = torch.cuda.current_stream(device)
            stream.wait_event(copied)
            # Else the allocator could give their memory to a later copy while a step reads it.
            moved.map(lambda tensor: tensor.record_stream(stream))
            return moved

        return receive


def _in_shared_memory(array: Any) -> Any:
    return torch.as_tensor(array, device="cpu").share_memory_()  # type: ignore[no-untyped-call]


def _loader_behind(batches: object) -> Loader:
    if isinstance(batches, torch.utils.data.DataLoader):
        if batches.batch_size is not None or not batches.in_order:
            raise OptionError("the DataLoader must have batch_size=None and in_order=True")
        batches = batches.dataset
    if isinstance(batches, BatchDataset):
        batches = batches.loader
    if not isinstance(batches, Loader):
        raise OptionError(
            f"expected a Loader, a BatchDataset or a DataLoader over one, not {batches!r:.60}"
        )
    return batches
