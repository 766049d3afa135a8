"""Stage a loop as one loop: run its body until the carried values' types stop changing."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any

from autograph_passes._errors import BackendError, UnsteadyState
from autograph_passes._state.merging import Leaf, Outcome, Path
from autograph_passes._state.provenance import known_facts, spec_of
from autograph_passes._state.regions import Region, abandon_after, escaped
from autograph_passes._state.snapshot import Slot, Snapshot
from autograph_passes._state.specs import Mismatch, quoted, shape_mismatch, widen
from autograph_passes._state.trace import THREAD, Site
from autograph_passes._state.uncarried import global_generators
from autograph_passes._state.variables import Variables, parameters_of
from autograph_passes.backends import UNSET, Backend, Body, Carry, Recording, Spec
from autograph_passes.operators._aliases import AliasWatch, note_origins, watch_items
from autograph_passes.operators._attempts import take_back
from autograph_passes.operators._implicit_methods import convert_implicit_methods
from autograph_passes.operators._loop_form import LoopForm
from autograph_passes.operators._loop_state import Collected, LoopState

# Steers the user's frame through one iteration, and returns whether another may follow.
Iterate = Callable[[Any], Generator[Any, Any, Any]]

# A value that moves one variable further in each iteration takes a run for each.
_MOST_RUNS = 32


class Rolling:
    """One attempt to stage a loop of at most `trips` iterations, from the frame's present state.

    Until `is_peeled`, a None that the body replaces fails the attempt: staging the first
    iteration by itself then gives a simpler loop.
    """

    def __init__(
        self,
        site: Site,
        backend: Backend,
        variables: Variables,
        trips: Any,
        is_peeled: bool = False,
        appends: Sequence[str] = (),
        snapshot: Snapshot | None = None,
    ) -> None:
        self._trips, self._is_peeled = trips, is_peeled
        self._site = site
        self._backend = backend
        self._variables = variables
        if snapshot is None:
            variables.unbind(variables.dead)
        self.snapshot = snapshot or variables.snapshot(site.frame)
        self._is_optional = type(trips) is int and not variables.stop
        if self._is_optional:
            self.snapshot.watch(global_generators())
        lists = [site.frame.f_locals.get(name) for name in appends if backend.collects]
        self._lists = [x for x in lists if type(x) is list and self.snapshot.is_only_route(x)]
        self._dropped = set(variables.dead)
        self._state = LoopState(backend, self.snapshot, Outcome(), Outcome())
        self._specs: dict[Path, Spec] = {}

    def learn_from(self, iteration: Outcome) -> bool:
        """Take an iteration that has already run for the first run. False if it rules this out."""
        try:
            self._revise(iteration, is_fixed=False)
        except Mismatch:
            return False
        return True

    def run(self, go: Any, iterate: Iterate) -> Generator[Any, Any, None]:
        """Stage the loop, which starts if `go`."""
        form = THREAD.loop_forms.pop(self._site.key, None)
        if form and not self._state.trees and self._start_from(form):
            try:
                return (yield from self._run(go, iterate))
            except Exception as error:
                if not take_back(self._site, error):
                    raise
            self._state = LoopState(self._backend, self.snapshot, Outcome(), Outcome())
            self._specs, self._dropped = {}, set(self._variables.dead)
        yield from self._run(go, iterate)

    def _start_from(self, form: LoopForm) -> bool:
        """Assume what this loop carried the last time, as each run of an outer loop reaches it."""
        seeded = form.applied_to(self._backend, self.snapshot, self._variables)
        if seeded:
            self._state, self._specs = seeded
        return bool(seeded)

    def _run(self, go: Any, iterate: Iterate) -> Generator[Any, Any, None]:
        for _ in range(_MOST_RUNS):
            region = self._open()
            aliases = AliasWatch(self._state, self.snapshot)
            try:
                go_on = yield from iterate(region.recording.iteration)
            except Exception as error:
                innermost = abandon_after(region.serial - 1)
                replacement = escaped(error, innermost or region)
                if self._state.placeholders and not isinstance(error, BackendError):
                    # The list or the None may have its lasting form after the first iteration.
                    UnsteadyState.mark(replacement)
                raise replacement from replacement.__cause__
            aliased, facts = aliases.changed(), known_facts()
            changes = region.close()
            is_fixed = type(self._trips) is int and go is True and go_on is True
            try:
                if aliased:
                    raise _changed_under_two_names(aliased)
                collected = Collected(self._backend, self._lists if is_fixed else [], changes)
                settled = self._revise(Outcome(changes, region.recording, facts), is_fixed)
                collected.require_own_items(self._state)
                if settled:
                    watch_items(self._state, self._site)
                    form = LoopForm(self._state, self._specs, self.snapshot, self._variables)
                    THREAD.loop_forms[self._site.key] = form
                    self._stage(go, region.recording, go_on, collected)
                    return
            except Mismatch as mismatch:
                region.discard()
                cause = mismatch.explain("before an iteration of this traced loop", "after it")
                raise self._site.refusal(cause, UnsteadyState) from None
            except Exception:
                # Another way may be tried, and this body's operations must not stay beside it.
                region.discard()
                raise
            region.discard()
        raise self._site.refusal(
            "the types of the values that this traced loop carries keep changing. Give each its "
            "final shape and dtype before the loop."
        )

    def _open(self) -> Region:
        """Start to record the body, with stand-ins for the carried values."""
        leaves = self._state.leaves
        specs = [
            replace(self._specs[leaf.path], origin=f"{self._site}: {quoted(leaf.label)}")
            for leaf in leaves
        ]
        recording = self._backend.record_loop(specs, [leaf.first for leaf in leaves], self._trips)
        region = Region(
            self._site, self._backend, self.snapshot, recording, self, True, self._is_optional
        )
        self._state.install(recording.inputs)
        note_origins(self._state, in_loop=True)
        if self._state.placeholders:
            convert_implicit_methods(self.snapshot.classes)
        if self._variables.stop:
            self._variables[self._variables.stop] = False
        return region

    def _stage(self, go: Any, recording: Recording, go_on: Any, collected: Collected) -> None:
        carried = [leaf.second for leaf in self._state.leaves]
        outputs = self._backend.loop(go, Body(recording, carried, go_on, collected.leaves))
        self._state.finish(outputs[: len(carried)])
        note_origins(self._state)
        AliasWatch(self._state, self.snapshot).refuse_later_writes(self._site)
        self._variables.unbind(self._dropped)
        collected.extend_lists(outputs[len(carried) :], self._trips)

    def _revise(self, iteration: Outcome, is_fixed: bool) -> bool:
        """Take in what an iteration did. True if the last run had allowed for all of it."""
        old, variables = self._state, self._variables
        seen = {leaf.path: leaf.merged for leaf in old.leaves}
        state = old.after(iteration, self._trips, is_fixed=is_fixed, allows_none=self._is_peeled)
        specs: dict[Path, Spec] = {}
        for slot in state.changed_slots(old.trees):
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
        state.require_placeholders_of(old)
        if self._backend.resizes:
            specs = self._with_related_sizes(state.leaves, specs, seen)
        paths = [leaf.path for leaf in state.leaves]
        settled = paths == list(seen) and all(specs[path] is self._specs[path] for path in paths)
        settled &= old.form() == state.form()
        self._state, self._specs = state, specs
        return settled

    def _with_related_sizes(
        self, leaves: Sequence[Leaf], specs: dict[Path, Spec], seen: dict[Path, Any]
    ) -> dict[Path, Spec]:
        carries = [
            Carry(specs[leaf.path], leaf.first, seen.get(leaf.path, leaf.first), leaf.second)
            for leaf in leaves
        ]
        related = {}
        for leaf, spec in zip(
            leaves, self._backend.relate_sizes(carries, self._trips), strict=True
        ):
            if spec is None:
                before = specs[leaf.path]
                raise shape_mismatch(
                    leaf.label, before, self._backend.describe(leaf.second) or before
                )
            related[leaf.path] = spec
        return related

    def _is_replaced(self, state: LoopState, slot: Slot) -> bool:
        """Whether `slot` is in a container that the loop changes, and then leaves behind."""
        container = state.replaced(slot)
        if container and not state.is_out_of_reach(slot, parameters_of(self._site.frame)):
            raise _changed_under_two_names(container.path.label)
        return container is not None

    def _spec(self, leaf: Leaf, seen: Any) -> Spec:
        before, after = spec_of(self._backend, seen), spec_of(self._backend, leaf.second)
        if before is None or after is None:
            known = before or after
            assert known is not None
            return self._specs.get(leaf.path, known)
        return widen(self._backend, leaf.label, self._specs.get(leaf.path, before), before, after)


def _changed_under_two_names(label: str) -> Mismatch:
    advice = "Another name refers to it too: assign a copy instead."
    return Mismatch(label, "one object", "changed and replaced", advice)
