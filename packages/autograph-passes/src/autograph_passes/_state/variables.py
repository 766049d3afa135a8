"""The variables that a statement assigns, as the passes describe them to an operator."""

from collections.abc import Callable, Iterable
from functools import cached_property
from types import CellType, FrameType
from typing import Any

from autograph_passes._state.contents import cell_value, set_cell
from autograph_passes._state.merging import Merger
from autograph_passes._state.snapshot import Slot, Snapshot
from autograph_passes._state.specs import RETURN_VALUE, Mismatch
from autograph_passes.backends import UNSET

Assigns = Callable[[], object] | None


class Variables:
    """The variables of one statement, by name.

    `assigns` is never called: its closure holds the cells of the variables that it names.

    The other arguments are names, separated by spaces. `dead` are not read again. `optional`
    may be left unset on some paths. `result` holds the function's return value. `dead_after`
    gives, for a jump's flag, those not read once it is set, and `dead_on_exit` those that only
    the loop itself reads. `stop` is the flag that ends the innermost loop.
    """

    def __init__(
        self,
        assigns: Assigns = None,
        *,
        dead: str = "",
        optional: str = "",
        result: str = "",
        dead_after: dict[str, str] | None = None,
        dead_on_exit: str = "",
        stop: str | None = None,
    ) -> None:
        self._assigns = assigns
        self.dead = dead.split()
        self.optional = optional.split()
        self.result = result
        self.dead_after = dead_after or {}
        self.dead_on_exit = dead_on_exit.split()
        self.stop = stop

    @cached_property
    def cells(self) -> dict[str, CellType]:
        if self._assigns is None:
            return {}
        names, cells = self._assigns.__code__.co_freevars, self._assigns.__closure__ or ()
        return dict(zip(names, cells, strict=True))

    def cell(self, name: str) -> CellType:
        """`cells[name]`, without making that table."""
        assert self._assigns is not None and self._assigns.__closure__ is not None
        return self._assigns.__closure__[self._assigns.__code__.co_freevars.index(name)]

    @cached_property
    def _names(self) -> dict[int, str]:
        return {id(cell): name for name, cell in self.cells.items()}

    def name_at(self, slot: Slot) -> str | None:
        return self._names.get(slot[0])

    def __getitem__(self, name: str) -> Any:
        return cell_value(self.cells[name])

    def __setitem__(self, name: str, value: object) -> None:
        set_cell(self.cells[name], value)

    def unbind(self, names: Iterable[str]) -> None:
        for name in names:
            self[name] = UNSET

    def dead_by_jump(self) -> set[str]:
        """The variables that the jump now under way, if any, makes dead."""
        jumps = [names for flag, names in self.dead_after.items() if self[flag] is True]
        return {name for names in jumps for name in names.split()}

    def stopped(self) -> Any:
        """Whether a `break` has been reached: a bool, plain or traced."""
        return self[self.stop] if self.stop else False

    def snapshot(self, frame: FrameType) -> Snapshot:
        """All that code in `frame` can reach."""
        snapshot = Snapshot()
        labels = {self.result: RETURN_VALUE}
        others = [item for item in frame.f_locals.items() if item[0] not in self.cells]
        cells = [(labels.get(name, name), cell) for name, cell in self.cells.items()]
        snapshot.watch([*cells, *others])
        snapshot.watch_globals(frame.f_code, frame.f_globals, deep=False)
        return snapshot

    def give_up(self, merger: Merger, slot: Slot, mismatch: Mismatch) -> str:
        """Drop a variable that may never be read, and return its name; otherwise raise."""
        name = self.name_at(slot)
        if name is None or name not in self.optional:
            raise mismatch
        merger.forget(slot)
        return name


def parameters_of(frame: FrameType) -> tuple[str, ...]:
    code = frame.f_code
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
