"""The branches and loop bodies now being recorded, and what an exception does to them."""

import dis
import itertools
from dataclasses import dataclass, field
from types import FrameType, TracebackType

from autograph_passes._errors import StagingError
from autograph_passes._state.snapshot import Changes, Snapshot
from autograph_passes._state.trace import THREAD, Facts, Site, callers, open_regions
from autograph_passes.backends import Backend, Recording

CAUGHT = (
    "an exception left the code under this traced test and was caught, but a graph cannot catch "
    "one. Test the condition with `if` instead."
)

next_serial = itertools.count().__next__


@dataclass(eq=False)
class Region:
    """One run through a branch or a loop's body. It is open from its creation."""

    site: Site
    backend: Backend
    snapshot: Snapshot
    recording: Recording
    # The operator that opened it.
    owner: object
    is_loop: bool = False
    # True for a loop that could as well run as plain Python.
    is_optional: bool = False
    facts: Facts = field(default_factory=dict)
    serial: int = field(default_factory=next_serial)
    # Finished recordings that are of no use without this one.
    siblings: list[Recording] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._checks = len(THREAD.final_checks)
        THREAD.regions.append(self)
        open_regions.append(self)

    def _stop(self) -> None:
        open_regions.remove(THREAD.regions.pop())
        self.recording.stop()

    def close(self) -> Changes:
        """Stop recording, undo the code's writes, and return them."""
        if swallowed := abandon_after(self.serial):
            raise swallowed.site.refusal(CAUGHT)
        self._stop()
        changes, uncarried = self.snapshot.roll_back()
        if uncarried:
            THREAD.rollback_failed |= not all(write.undone for write in uncarried)
            self.discard()
            raise self.cannot_carry(uncarried[0].label, uncarried[0].kind)
        return changes

    def cannot_carry(self, label: str, kind: str) -> StagingError:
        """The refusal of a change to an object of this kind."""
        return self.site.refusal(
            f"`{label}` is changed under a traced test, but a graph cannot carry a {kind}. "
            "Change it outside, or keep that state in an array."
        )

    def discard(self) -> None:
        """Forget what a closed region recorded."""
        for recording in [self.recording, *self.siblings]:
            recording.discard()
        del THREAD.final_checks[self._checks :]

    def abandon(self) -> None:
        """Stop recording, undo the code's writes, and forget them."""
        self._stop()
        THREAD.rollback_failed |= not all(write.undone for write in self.snapshot.roll_back()[1])
        self.discard()


def abandon_after(serial: int, running: FrameType | None = None) -> Region | None:
    """Abandon the regions opened after `serial`, and return the innermost.

    Those of the callers of `running` stay.
    """
    regions, innermost = THREAD.regions, None
    while regions and regions[-1].serial > serial:
        if running and regions[-1].site.frame in callers(running):
            break
        innermost = innermost or regions[-1]
        regions[-1].abandon()
    return innermost


def raise_statement(error: BaseException) -> Site | None:
    """The `raise` statement that `error` came from, if it came from one."""
    last: TracebackType | None = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last and last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]:
        return Site(last.tb_frame, last.tb_lineno)
    return None


def escaped(error: BaseException, region: Region) -> BaseException:
    """What to raise when `error` has left `region`."""
    if isinstance(error, StagingError) or not isinstance(error, Exception):
        return error
    site = raise_statement(error)
    if site and site.frame is region.site.frame:
        refusal = site.refusal(
            f"`raise {type(error).__name__}` ends every run of the traced code from line "
            f"{region.site.line}. Put it under an `if` of its own, or outside the trace."
        )
        refusal.__cause__ = error
        return refusal
    if THREAD.failure is not error:
        error.add_note(
            f"{region.site}: raised while tracing the code under this traced test or loop, which "
            "runs whatever the values are, with traced values in the variables that it changes."
        )
    THREAD.failure = error
    return error
