"""What a transform takes and gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from random import Random
from typing import TypeAlias

from .._errors import OptionError


@dataclass
class Example:
    """One line of a corpus, as tokens."""

    src: list[str]
    tgt: list[str] | None = None
    src_features: dict[str, list[str]] = field(default_factory=dict)
    tgt_features: dict[str, list[str]] = field(default_factory=dict)
    align: list[tuple[int, int]] | None = None  # (source position, target position)
    index: int = 0  # the zero-based line number
    training: bool = True  # False in a loader with source_only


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
