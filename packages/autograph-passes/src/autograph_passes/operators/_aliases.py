"""Refuse a write to a merged container that, in eager mode, would reach another name too.

A merged container is a new object. That is the same thing until it, or one of those that it
stands for, is changed in place.
"""

from collections import Counter
from collections.abc import Collection

from autograph_passes._state.contents import access
from autograph_passes._state.merging import Merger
from autograph_passes._state.snapshot import Snapshot, differ
from autograph_passes.backends import UNSET
from autograph_passes.operators._regions import THREAD, Site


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
            slot, label = container.path
            shared = [
                each for each in container.replaces if snapshot.is_shared(each, slot, parameters)
            ]
            # One object under two names on one path, but two objects on the other.
            is_split = any(uses[way, id(each)] > 1 for way, each in enumerate(container.stands_for))
            if (shared or is_split) and (found := access(container.built)):
                objects = container.built, *shared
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
