"""Refuse a write to a merged container that, in eager mode, would reach another name too.

A merged container is a new object. That is the same thing until it, or one of those that it
stands for, is changed in place.
"""

from collections import Counter
from collections.abc import Collection

from autograph_passes._state.contents import access
from autograph_passes._state.merging import Merger
from autograph_passes._state.provenance import as_python_number, note_merged, spec_of
from autograph_passes._state.snapshot import Snapshot, differ
from autograph_passes._state.specs import Mismatch
from autograph_passes._state.trace import THREAD, Site
from autograph_passes._state.traced_items import refuse_later_writes
from autograph_passes.backends import UNSET


class AliasWatch:
    """Starts from the containers that `merger` has just built."""

    def __init__(
        self, merger: Merger, snapshot: Snapshot, parameters: Collection[str] = ()
    ) -> None:
        uses = Counter(
            (way, id(value))
            for container in merger.containers
            for way, value in enumerate(container.stands_for)
            if value is not UNSET
        )
        self._watched = []
        for container in merger.containers:
            slot, label, _ = container.path
            shared = [
                each for each in container.replaces if snapshot.is_shared(each, slot, parameters)
            ]
            # One object under two names on one path, but two objects on the other.
            is_split = any(uses[way, id(each)] > 1 for way, each in enumerate(container.stands_for))
            is_shared = shared or any(id(each) in THREAD.shared for each in container.stands_for)
            if (is_shared or is_split) and (found := access(container.built)):
                objects = container.built, *shared
                THREAD.shared |= {id(each): each for each in objects}
                self._watched += [(label, each, found, found.read(each)) for each in objects]

    def changed(self) -> str | None:
        """The label of a container that has been written to."""
        for label, value, found, before in self._watched:
            if differ(before, found.read(value)):
                return label
        return None

    def refuse_later_writes(self, site: Site) -> None:
        def check() -> None:
            if label := self.changed():
                raise site.refusal(
                    f"which object `{label}` is depends on this traced test, and one of them is "
                    "changed in place afterwards. Assign a copy here instead."
                )

        if self._watched:
            THREAD.final_checks.append(check)


def note_origins(merger: Merger, *, in_loop: bool = False) -> None:
    """Note what the values that `merger` has built stand for. In a loop that may be anything."""
    for leaf in merger.leaves:
        specs = [spec_of(merger.backend, each) for each in (leaf.first, leaf.second)]
        if all(spec is None or spec.scalar for spec in specs):
            as_python_number(leaf.merged)
        else:
            note_merged(leaf.merged, None if in_loop else (leaf.first, leaf.second))
    for container in merger.containers:
        note_merged(container.built, None if in_loop else container.stands_for)


def watch_items(merger: Merger, site: Site) -> None:
    """Refuse later writes to the containers that have been copied into a list of traced length."""
    records = [
        record
        for placeholder in merger.placeholders
        for record in (placeholder.packing.records if placeholder.packing else [])
    ]
    require_sole_owner(records, merger)
    refuse_later_writes(records, site)


def require_sole_owner(records: Collection[object], merger: Merger) -> None:
    """Raise if an appended container has another name that the code may write through."""
    merged = {id(each): c.path.label for c in merger.containers for each in c.stands_for}
    for record in records:
        if id(record) in merged or id(record) in THREAD.identities or merger.is_changed(record):
            label = merged.get(id(record), "an appended item")
            advice = "Append a copy of it instead."
            raise Mismatch(label, "in a variable", "in a list of traced length too", advice)
