"""Stage a loop as one loop: run its body until the carried values' types stop changing."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any

from autograph_passes._errors import UnsteadyState
from autograph_passes._state.merging import Leaf, Merger, Path, build
from autograph_passes._state.snapshot import Changes, Slot
from autograph_passes._state.specs import Mismatch, describe, quoted, require_known_shape, widen
from autograph_passes._state.variables import Variables, parameters_of
from autograph_passes.backends import UNSET, Backend, Body, Carry, Recording, Spec
from autograph_passes.operators._aliases import AliasWatch
from autograph_passes.operators._regions import THREAD, Region, Site, abandon_after, escaped

# Steers the user's frame through one iteration, and returns whether another may follow.
Iterate = Callable[[Any], Generator[Any, Any, Any]]

# Each list that an iteration appends to, with the new items.
_Appended = list[tuple[list[Any], list[Any]]]

# A value that moves one variable further in each iteration takes a run for each.
_MOST_RUNS = 32


class Rolling:
    def __init__(
        self,
        site: Site,
        backend: Backend,
        variables: Variables,
        trips: Any,
        appends: Sequence[str] = (),
    ) -> None:
        self._trips = trips
        self._site = site
        self._backend = backend
        self._variables = variables
        variables.unbind(variables.dead)
        self.snapshot = variables.snapshot(site.frame)
        self._lists = self._collectable(appends)
        self._dropped = set(variables.dead)
        self._state = Merger(backend, self.snapshot, {}, {})
        self._specs: dict[Path, Spec] = {}

    def _collectable(self, names: Sequence[str]) -> list[list[Any]]:
        """The lists that the body can only append to."""
        lists = [self._site.frame.f_locals.get(name) for name in names]
        return [
            each
            for each in lists
            if type(each) is list and self._backend.collects and self.snapshot.is_only_route(each)
        ]

    def run(self, go: Any, iterate: Iterate) -> Generator[Any, Any, None]:
        trips = self._trips
        for _ in range(_MOST_RUNS):
            leaves = self._state.leaves
            specs = [
                replace(self._specs[leaf.path], origin=f"{self._site}: {quoted(leaf.label)}")
                for leaf in leaves
            ]
            recording = self._backend.record_loop(specs, [leaf.first for leaf in leaves], trips)
            region = Region(self._site, self._backend, self.snapshot, recording, self, is_loop=True)
            self._state.install(recording.inputs)
            aliases = AliasWatch(self._state, self.snapshot)
            if self._variables.stop:
                self._variables[self._variables.stop] = False
            try:
                go_on = yield from iterate(recording.iteration)
            except Exception as error:
                innermost = abandon_after(region.serial - 1)
                replacement = escaped(error, innermost or region)
                raise replacement from replacement.__cause__
            aliased = aliases.changed()
            changes = region.close()
            fixed_length = type(trips) is int and go is True and go_on is True
            appended = self._take_appended(changes) if fixed_length else []
            try:
                if aliased:
                    raise _changed_under_two_names(aliased)
                settled = self._revise(changes)
            except Mismatch as mismatch:
                region.discard()
                cause = mismatch.explain("before an iteration of this traced loop", "after it")
                raise self._site.refusal(cause, UnsteadyState) from None
            if settled:
                self._stage(go, recording, go_on, appended)
                return
            region.discard()
        raise self._site.refusal(
            "the types of the values that this traced loop carries keep changing. Give each its "
            "final shape and dtype before the loop."
        )

    def _take_appended(self, changes: Changes) -> _Appended:
        return [
            (each, list(changes.pop(id(each)).values())[len(each) :])
            for each in self._lists
            if id(each) in changes
        ]

    def _stage(self, go: Any, recording: Recording, go_on: Any, appended: _Appended) -> None:
        items = Merger(self._backend, self.snapshot, {}, {})
        trees = [
            [
                items.merge(((id(each), None), "item"), UNSET, item, may_be_unset=True)
                for item in new
            ]
            for each, new in appended
        ]
        collected = [leaf.second for leaf in items.leaves]
        carried = [leaf.second for leaf in self._state.leaves]
        outputs = self._backend.loop(go, Body(recording, carried, go_on, collected))
        self._state.install(outputs[: len(carried)])
        AliasWatch(self._state, self.snapshot).refuse_later_writes(self._site)
        specs = [self._specs[leaf.path] for leaf in self._state.leaves]
        THREAD.note_numbers(outputs[: len(carried)], specs)
        self._variables.unbind(self._dropped)
        for index in range(self._trips if appended else 0):
            items.install([column[index] for column in outputs[len(carried) :]])
            for (each, _), new in zip(appended, trees, strict=True):
                each.extend(map(build, new))

    def _revise(self, changes: Changes) -> bool:
        """Take in what an iteration did. True if the last run had allowed for all of it."""
        old, variables = self._state, self._variables
        seen = {leaf.path: leaf.merged for leaf in old.leaves}
        carried = {*seen, *(container.path for container in old.containers)}
        state = Merger(self._backend, self.snapshot, {}, changes, carried)
        specs: dict[Path, Spec] = {}
        for slot in dict.fromkeys([*old.trees, *state.changed_slots()]):
            name = variables.name_at(slot)
            if name in self._dropped or self._is_replaced(state, slot):
                continue
            known = len(state.leaves)
            first, second = state.values(slot)
            try:
                # A variable that is first set in the loop is not read unless the loop runs.
                state.add(slot, first, second, may_be_unset=bool(name) and second is not UNSET)
                for leaf in state.leaves[known:]:
                    specs[leaf.path] = self._spec(leaf, seen.get(leaf.path, leaf.first))
            except Mismatch as mismatch:
                self._dropped.add(variables.give_up(state, slot, mismatch))
        paths = [leaf.path for leaf in state.leaves]
        carries = [
            Carry(specs[leaf.path], leaf.first, seen.get(leaf.path, leaf.first), leaf.second)
            for leaf in state.leaves
        ]
        specs = dict(zip(paths, self._backend.relate_sizes(carries), strict=True))
        settled = paths == list(seen) and all(specs[path] is self._specs[path] for path in paths)
        settled &= carried == {*paths, *(container.path for container in state.containers)}
        self._state, self._specs = state, specs
        return settled

    def _is_replaced(self, state: Merger, slot: Slot) -> bool:
        """Whether `slot` is in a container that the loop changes, and then leaves behind."""
        container = state.replaced(slot)
        if container and not state.is_out_of_reach(slot, parameters_of(self._site.frame)):
            raise _changed_under_two_names(container.path[1])
        return container is not None

    def _spec(self, leaf: Leaf, seen: Any) -> Spec:
        backend = self._backend
        before, after = backend.describe(seen), backend.describe(leaf.second)
        if before is None or after is None:
            known = before or after
            assert known is not None
            if not backend.resizes_freely:
                require_known_shape(backend, leaf.label, known)
            return self._specs.get(leaf.path, known)
        spec = widen(backend, leaf.label, self._specs.get(leaf.path, before), before, after)
        if spec.growth and self._trips is None and not backend.resizes_freely:
            advice = "An array can grow only in a loop with a bound: use `for ... in range(...)`."
            raise Mismatch(leaf.label, describe(before), describe(after), advice)
        return spec


def _changed_under_two_names(label: str) -> Mismatch:
    advice = "Another name refers to it too: assign a copy instead."
    return Mismatch(label, "one object", "changed and replaced", advice)
