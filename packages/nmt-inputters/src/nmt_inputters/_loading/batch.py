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
    """Batch-first arrays of int64, and `src_map` of float32. What does not apply is None."""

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
        """A batch with `function` applied to every array."""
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
