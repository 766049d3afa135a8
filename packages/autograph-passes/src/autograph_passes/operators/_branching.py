"""Stage a choice: run both paths from the same state, then merge what they changed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from autograph_passes._state.contents import VALUE
from autograph_passes._state.merging import Kept, Leaf, Merger, Outcome, Path, Tree, build
from autograph_passes._state.provenance import implied_by, known_facts, spec_of
from autograph_passes._state.regions import Region
from autograph_passes._state.snapshot import Slot
from autograph_passes._state.specs import (
    EXPRESSION_VALUE,
    Mismatch,
    join_branches,
    quoted,
    shape_mismatch,
)
from autograph_passes._state.trace import THREAD, Site
from autograph_passes._state.variables import Variables, parameters_of
from autograph_passes.backends import UNSET, Backend, Branch, Recording, Spec
from autograph_passes.backends._registry import backend_of
from autograph_passes.operators._aliases import AliasWatch, note_origins, watch_items
from autograph_passes.operators._implicit_methods import convert_implicit_methods
from autograph_passes.operators._values import not_

_EXPRESSION: Slot = (0, VALUE)


@dataclass(frozen=True, kw_only=True)
class _Outcome(Outcome):
    recording: Recording
    value: Any
    dead: set[str]
    leaves_loop: bool


class Branching:
    """Records the first path from its creation, the second from `switch`, and ends at `merge`."""

    paths = "if the traced test holds", "if it does not"

    def __init__(
        self, site: Site, test: Any, variables: Variables, guards: str | None = None
    ) -> None:
        backend = backend_of(test)
        assert backend is not None
        self.site = site
        self._backend: Backend = backend
        self.test = test
        self._variables = variables
        # The flag of a jump, where the test is that it is not set. Each path knows its value.
        self._guards = guards
        self._snapshot = variables.snapshot(site.frame)
        self._outcomes: list[_Outcome] = []
        self._dead_on_this_path: set[str] = set()
        self._open(taken_if=True)

    def _open(self, *, taken_if: bool) -> None:
        recording = self._backend.record_branch(self.test, taken_if)
        self._region = Region(
            self.site,
            self._backend,
            self._snapshot,
            recording,
            self,
            facts=implied_by(self.test, taken_if),
        )
        self._region.siblings = [outcome.recording for outcome in self._outcomes]
        if self._guards:
            self._variables[self._guards] = not taken_if

    def _close(self, value: Any) -> None:
        dead = self._variables.dead_by_jump() | self._dead_on_this_path
        leaves_loop = self._variables.stopped() is True
        facts, recording = known_facts(), self._region.recording
        self._outcomes.append(
            _Outcome(
                changes=self._region.close(),
                recording=recording,
                facts=facts,
                value=value,
                dead=dead,
                leaves_loop=leaves_loop,
            )
        )

    def is_innermost(self) -> bool:
        """Whether one of its paths is being recorded, and nothing inside that."""
        return bool(THREAD.regions) and THREAD.regions[-1].owner is self

    def fail(self, require: Callable[[Any], None]) -> bool:
        """Drop the path being recorded, and call `require` on the test that avoids it.

        Returns:
            True if it was the first: the other then needs no test, and there is nothing to merge.
        """
        self._region.siblings = []
        self._region.abandon()
        if self._outcomes:
            require(self.test)
            self._dead_on_this_path = set(self._variables.cells)
            self._open(taken_if=False)
            return False
        require(not_(self.test))
        if self._guards:
            self._variables[self._guards] = True
        return True

    def switch(self, value: Any = UNSET, dead: Iterable[str] = ()) -> None:
        """Go on to the second path, after which the `dead` variables are not read."""
        self._close(value)
        self._dead_on_this_path = set(dead)
        self._open(taken_if=False)

    def merge(self, value: Any = UNSET, also_dead: Iterable[str] = ()) -> Any:
        """Stage the choice. For an expression, take its second value and return the merged one."""
        if not self._outcomes:
            self.switch()
        self._close(value)
        first, second = self._outcomes
        merger = Merger(self._backend, self._snapshot, first, second)
        dead = {*self._variables.dead, *also_dead}
        try:
            specs = self._merge_slots(merger, dead)
            result: Tree = Kept(UNSET)
            if value is not UNSET:
                path = Path(_EXPRESSION, EXPRESSION_VALUE)
                result = merger.merge(path, first.value, second.value, may_be_unset=False)
                specs |= self._specs(merger, _EXPRESSION)
            watch_items(merger, self.site)
        except Mismatch as mismatch:
            self._region.discard()
            raise self.site.refusal(mismatch.explain(*self.paths)) from None
        merger.install(self._stage(merger.leaves, specs))
        self._variables.unbind(dead)
        merged = build(result)
        note_origins(merger)
        if merger.placeholders:
            convert_implicit_methods(self._snapshot.classes)
        watch = AliasWatch(merger, self._snapshot, parameters_of(self.site.frame))
        watch.refuse_later_writes(self.site)
        return merged

    def _merge_slots(self, merger: Merger, dead: set[str]) -> dict[Leaf, Spec]:
        variables = self._variables
        specs: dict[Leaf, Spec] = {}
        for slot in merger.changed_slots():
            name = variables.name_at(slot)
            if name in dead or merger.is_out_of_reach(slot, parameters_of(self.site.frame)):
                continue
            values = merger.values(slot)
            unread = [name in outcome.dead for outcome in self._outcomes]
            first, second = (UNSET if skip else v for v, skip in zip(values, unread, strict=True))
            optional = any(unread) or name in (variables.result, *variables.optional)
            try:
                merger.add(slot, first, second, may_be_unset=optional)
                specs |= self._specs(merger, slot)
            except Mismatch as mismatch:
                dead.add(variables.give_up(merger, slot, mismatch))
        return specs

    def _specs(self, merger: Merger, slot: Slot) -> dict[Leaf, Spec]:
        is_result = self._variables.name_at(slot) == self._variables.result
        specs = {}
        for leaf in reversed(merger.leaves):
            if leaf.path.slot != slot:
                break
            first, second = (spec_of(self._backend, each) for each in (leaf.first, leaf.second))
            first, second = first or second, second or first
            assert first is not None and second is not None
            if is_result and len(first.shape) != len(second.shape):
                raise shape_mismatch(leaf.label, first, second)
            specs[leaf] = join_branches(self._backend, leaf.label, first, second)
        return specs

    def _stage(self, leaves: list[Leaf], specs: dict[Leaf, Spec]) -> list[Any]:
        # A flag that one path sets and the other does not follows from the test alone.
        flags = {
            leaf: self._backend.select(self.test, True, False) if leaf.first else not_(self.test)
            for leaf in leaves
            if type(leaf.first) is type(leaf.second) is bool
        }
        staged = [leaf for leaf in leaves if leaf not in flags]
        first, second = self._outcomes
        outputs = self._backend.cond(
            self.test,
            Branch(first.recording, [leaf.first for leaf in staged], first.leaves_loop),
            Branch(second.recording, [leaf.second for leaf in staged], second.leaves_loop),
            [replace(specs[leaf], origin=f"{self.site}: {quoted(leaf.label)}") for leaf in staged],
        )
        merged = flags | dict(zip(staged, outputs, strict=True))
        return [merged[leaf] for leaf in leaves]
