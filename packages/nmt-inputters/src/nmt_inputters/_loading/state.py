"""A loader's state: a place in the order of batches, and what that order depends on."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, SupportsInt

from .._errors import StateError, format_problem
from .batching import SKIP_REASONS

FORMAT, VERSION = "nmt-inputters loader state", 1


class Position(NamedTuple):
    """The first `row` rows of the window are consumed. With none, it has not been entered."""

    epoch: int = 0
    window: int = 0
    row: int = 0
    checksum: SupportsInt = 0  # of the window, once entered
    skipped: tuple[int, ...] = (0,) * len(SKIP_REASONS)


class Fingerprint(NamedTuple):
    """What must not change between saving a state and loading it. It names no path."""

    settings: dict[str, Any]
    vocabs: str
    corpora: list[dict[str, Any]]


class State(NamedTuple):
    identity: Fingerprint
    position: Position

    def as_dict(self) -> dict[str, Any]:
        skipped = dict(zip(SKIP_REASONS, self.position.skipped, strict=True))
        checksum = int(self.position.checksum)
        state = {
            "format": FORMAT,
            "version": VERSION,
            "position": self.position._asdict() | {"checksum": checksum, "skipped": skipped},
            **self.identity._asdict(),
        }
        copy: dict[str, Any] = json.loads(json.dumps(state))
        return copy


def position_in(state: Mapping[str, Any], identity: Fingerprint, names: list[str]) -> Position:
    """The position of a saved state, if it is one for the corpora of these names."""
    if problem := format_problem(state, FORMAT, VERSION):
        raise StateError(f"the state cannot be loaded: {problem}")
    try:
        changes = _changes(
            Fingerprint(*(state[name] for name in Fingerprint._fields)), identity, names
        )
        saved = state["position"]
        numbers = [saved[name] for name in Position._fields[:-1]]
        skipped = [saved["skipped"][reason] for reason in SKIP_REASONS]
    except (KeyError, TypeError, AttributeError) as error:
        raise StateError(f"the state is damaged: {error!r}") from error
    if changes:
        raise StateError(f"the state is from another loader: {'; '.join(changes)}")
    if not all(type(number) is int and 0 <= number < 1 << 63 for number in numbers + skipped):
        raise StateError(f"the state is damaged: its position is {saved}")
    return Position._make([*numbers, tuple(skipped)])


def _changes(old: Fingerprint, new: Fingerprint, names: list[str]) -> list[str]:
    changes = [
        f"{name} was {old.settings[name]!r} and is now {value!r}"
        for name, value in new.settings.items()
        if old.settings[name] != value
    ]
    if old.vocabs != new.vocabs:
        changes.append("the vocabularies have changed")
    if len(old.corpora) != len(new.corpora):
        return [*changes, f"there were {len(old.corpora)} corpora and are now {len(new.corpora)}"]
    for name, before, now in zip(names, old.corpora, new.corpora, strict=True):
        changes += [f"the {key} of {name} changed" for key in now if before[key] != now[key]]
    return changes
