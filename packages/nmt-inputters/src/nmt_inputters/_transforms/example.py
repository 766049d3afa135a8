"""What a transform takes and gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from random import Random
from typing import TypeAlias

from .._errors import OptionError


@dataclass
class Example:
    """One line of a corpus, as a transform takes and gives it.

    A transform is any function of an example and a `random.Random`. It returns an example, or None
    to drop the line.

    Args:
        src: The source's tokens.
        tgt: The target's tokens, or None if there is no target.
        src_features: For each source feature's name, a value for each token.
        tgt_features: The same for the target.
        align: Pairs of a source and a target position, or None if the corpus has no alignments.
        index: The zero-based line number.
        training: False in a loader with `source_only`.
    """

    src: list[str]
    tgt: list[str] | None = None
    src_features: dict[str, list[str]] = field(default_factory=dict)
    tgt_features: dict[str, list[str]] = field(default_factory=dict)
    align: list[tuple[int, int]] | None = None
    index: int = 0
    training: bool = True


Transform: TypeAlias = Callable[[Example, Random], Example | None]


def checked_transforms(transforms: Iterable[Transform] | None) -> tuple[Transform, ...]:
    if transforms is None:
        return ()
    if isinstance(transforms, Iterable) and all(map(callable, listed := tuple(transforms))):
        return listed
    raise OptionError(
        f"transforms must be a list of functions of (example, rng), not {transforms!r}"
    )


def fingerprint(transform: Transform) -> str:
    """What a loader's state remembers a transform by."""
    function = getattr(transform, "func", transform)
    name = getattr(function, "__name__", type(function).__name__)
    return str(getattr(transform, "fingerprint", name))
