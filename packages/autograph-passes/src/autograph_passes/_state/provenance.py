"""What a traced value stands for in eager mode, where the framework's own type does not say."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from autograph_passes._state.trace import THREAD, Facts
from autograph_passes.backends import UNSET, Backend, Spec

T = TypeVar("T")


def as_python_number(value: T) -> T:
    """Note that a traced value is in the place of a Python number or bool."""
    if THREAD.entries and type(value) not in (bool, int, float):
        THREAD.numbers[id(value)] = value
    return value


def spec_of(backend: Backend, value: object) -> Spec | None:
    """The type of an array or a number. A Python bool is an array to the frameworks."""
    spec = backend.describe(value)
    if spec and not spec.scalar and id(value) in THREAD.numbers:
        return replace(spec, scalar=True)
    return spec


def note_merged(merged: object, alternatives: Iterable[object] | None) -> None:
    """Note which objects `merged` may be in eager mode. None means any."""
    options = [None] if alternatives is None else [*map(identities, alternatives)]
    known: dict[int, object] | None = {id(merged): merged}
    for option in options:
        known = None if known is None or option is None else known | option
    THREAD.identities[id(merged)] = merged, known


def identities(value: object) -> dict[int, object] | None:
    """The objects that `value` may be in eager mode, by id. None means any."""
    return THREAD.identities.get(id(value), (value, {} if value is UNSET else {id(value): value}))[
        1
    ]


def implied_by(test: Any, outcome: bool) -> Facts:
    """What is known where a traced test has this outcome."""
    _, if_false, if_true = THREAD.implications.get(id(test), (test, {}, {}))
    THREAD.implications.setdefault(id(test), (test, {}, {}))
    return {id(test): outcome} | (if_true if outcome else if_false)


def note_implications(test: Any, if_false: Facts, if_true: Facts) -> None:
    """Note what follows from each outcome of a traced test."""
    if THREAD.entries and type(test) is not bool:
        THREAD.implications[id(test)] = test, if_false, if_true


def assume_from_here(test: Any) -> None:
    """Note that the graph has checked `test`, for the rest of the branch or body."""
    innermost_facts().update(implied_by(test, True))


def innermost_facts() -> Facts:
    """The facts of the branch or body being recorded, to add to."""
    return THREAD.regions[-1].facts if THREAD.regions else THREAD.facts


def known_facts() -> Facts:
    """What is known on the path being recorded."""
    facts = dict(THREAD.facts)
    for region in THREAD.regions:
        facts |= region.facts
    return facts
