"""What a staged loop carried, as a first guess for the next time that it is reached.

A loop inside another is staged in each run of the outer body. With a right guess its own body runs
once each time. A wrong one costs a run: every guess is checked like any other assumption.
"""

from dataclasses import replace

from autograph_passes._state.merging import Outcome, Path
from autograph_passes._state.provenance import spec_of
from autograph_passes._state.snapshot import Slot, Snapshot
from autograph_passes._state.specs import Mismatch
from autograph_passes._state.variables import Variables
from autograph_passes.backends import UNSET, Backend, Spec
from autograph_passes.operators._loop_state import LoopState


class LoopForm:
    """The slots, paths and specs of a loop's settled state."""

    def __init__(
        self, state: LoopState, specs: dict[Path, Spec], snapshot: Snapshot, variables: Variables
    ) -> None:
        self._is_usable = not state.placeholders
        self._slots = {
            slot: (variables.name_at(slot), snapshot.label(slot[0])) for slot in state.trees
        }
        self._paths = state.paths()
        self._specs = specs
        # For a variable that the loop is the first to set, the value that it got.
        self._first_set = {
            slot: state.values(slot)[1] for slot in state.trees if state.values(slot)[0] is UNSET
        }

    def applied_to(
        self, backend: Backend, snapshot: Snapshot, variables: Variables
    ) -> tuple[LoopState, dict[Path, Spec]] | None:
        """The same state for the values that are there now, or None if it does not fit them."""
        slots: dict[Slot, Slot] = {}
        for slot, (name, label) in self._slots.items():
            if name in variables.cells:
                slots[slot] = id(variables.cells[name]), slot[1]
            elif snapshot.holds(slot, label):
                slots[slot] = slot
        if not (self._is_usable and slots):
            return None
        paths = {p._replace(slot=slots[p.slot]): p for p in self._paths if p.slot in slots}
        state = LoopState(backend, snapshot, Outcome(), Outcome(), paths)
        try:
            for old, slot in slots.items():
                first = state.values(slot)[0]
                second = self._first_set.get(old, UNSET) if first is UNSET else first
                state.add(slot, first, second, may_be_unset=True)
        except Mismatch:
            return None
        specs = {}
        for leaf in state.leaves:
            earlier = self._specs.get(paths.get(leaf.path, leaf.path))
            spec = earlier if leaf.first is UNSET else spec_of(backend, leaf.first)
            if spec is None or earlier is None or not _fits(backend, earlier, spec):
                return None
            specs[leaf.path] = replace(spec, growth=earlier.growth)
        return None if state.placeholders or len(specs) < len(self._specs) else (state, specs)


def _fits(backend: Backend, earlier: Spec, spec: Spec) -> bool:
    kinds = [(each.dtype, each.scalar, len(each.shape)) for each in (earlier, spec)]
    sizes = [*spec.shape, *(growth.step for growth in earlier.growth.values())]
    return kinds[0] == kinds[1] and all(map(backend.is_known_here, sizes))
