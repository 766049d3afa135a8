"""One batch."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from .._vocabs.vocab import Vocab
from .state import State

A = TypeVar("A")
B = TypeVar("B")

_ARRAYS = (
    *("src", "src_lengths", "tgt", "tgt_lengths", "indices", "corpus_ids"),
    *("align", "src_map", "alignment"),
)


@dataclass(kw_only=True, eq=False)
class Batch(Generic[A]):
    """Padded, batch-first arrays of int64, as a `Loader` gives them. `len` counts the rows.

    Args:
        src: The source's ids, by row and position.
        src_lengths: For each row, the positions of `src` that are not padding.
        tgt: The target's ids, with the start and end tokens. None with `source_only`.
        tgt_lengths: For each row, the positions of `tgt` that are not padding.
        indices: Each row's zero-based line number.
        corpus_ids: Each row's corpus, by its place in the loader's list.
        src_features: The ids of each source feature, shaped as `src`.
        tgt_features: The ids of each target feature, shaped as `tgt`.
        align: If the corpus has alignments, for each link its row, its position in `tgt` and its
            position in `src`.
        src_ex_vocab: With `copy_attention`, each row's vocabulary of its own source words.
        src_map: With `copy_attention`, one-hot float32 by row, source position and copy id.
        alignment: With `copy_attention`, the copy id at each position of `tgt`, or 0.
        epoch: The zero-based epoch.
    """

    src: A
    src_lengths: A
    tgt: A | None
    tgt_lengths: A | None
    indices: A
    corpus_ids: A
    src_features: dict[str, A]
    tgt_features: dict[str, A]
    align: A | None = None
    src_ex_vocab: list[Vocab] | None = None
    src_map: A | None = None
    alignment: A | None = None
    epoch: int
    _state: State = field(repr=False)

    def __len__(self) -> int:
        return len(self.indices)  # type: ignore[arg-type]

    def map(self, function: Callable[[A], B]) -> "Batch[B]":
        """Apply a function to every array.

        Args:
            function: Takes one array, as `torch.from_numpy` or `jax.numpy.asarray` does.

        Returns:
            A new batch of the results.
        """
        changes: dict[str, Any] = {
            name: function(array) for name in _ARRAYS if (array := getattr(self, name)) is not None
        }
        for name in ("src_features", "tgt_features"):
            changes[name] = {key: function(array) for key, array in getattr(self, name).items()}
        mapped: Batch[Any] = replace(self, **changes)
        return mapped

    def state_dict(self) -> dict[str, Any]:
        """The state of a loader whose last consumed batch is this one."""
        return self._state.as_dict()

    def pin_memory(self: "Batch[Any]") -> "Batch[Any]":
        """For a torch DataLoader with `pin_memory=True`, which looks for this method."""
        return self.map(lambda tensor: tensor.pin_memory())
