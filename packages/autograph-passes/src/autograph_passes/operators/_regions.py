"""The stretches of code now being recorded, and what happens when an exception leaves one."""

import dis
import itertools
import linecache
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from types import FrameType, TracebackType

from autograph_passes._errors import StagingError
from autograph_passes._state.snapshot import Changes, Snapshot
from autograph_passes.backends import Backend, Recording, Spec

_serials = itertools.count()


@dataclass(frozen=True)
class Site:
    """A statement in the user's code, in the frame that is running it."""

    frame: FrameType
    line: int

    @classmethod
    def of_caller(cls, depth: int = 1) -> "Site":
        frame = sys._getframe(depth + 1)
        return cls(frame, frame.f_lineno)

    def __str__(self) -> str:
        return f"{self.frame.f_code.co_filename}:{self.line}"

    def refusal(self, cause: str, kind: type[StagingError] = StagingError) -> StagingError:
        text = linecache.getline(self.frame.f_code.co_filename, self.line).strip()
        error = THREAD.failure = kind(f"{self}: {cause}\n    {text}".rstrip())
        return error


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.regions: list[Region] = []
        self.entries = 0
        # Kept so that it is raised again if the program swallows it.
        self.failure: BaseException | None = None
        self.spoilt = False
        # Each raises if something has gone wrong since it was added.
        self.final_checks: list[Callable[[], None]] = []
        # By id, the traced values that staged statements have left in the place of Python numbers.
        self.numbers: dict[int, object] = {}

    def note_numbers(self, values: Iterable[object], specs: Iterable[Spec]) -> None:
        if self.entries:
            pairs = zip(values, specs, strict=True)
            self.numbers.update((id(value), value) for value, spec in pairs if spec.scalar)


THREAD = _ThreadState()


@dataclass(eq=False)
class Region:
    """One run through a branch or a loop's body."""

    site: Site
    backend: Backend
    snapshot: Snapshot
    recording: Recording
    # The operator that opened it.
    owner: object
    is_loop: bool = False
    serial: int = field(default_factory=_serials.__next__)
    # Finished recordings that are of no use without this one.
    siblings: list[Recording] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._checks = len(THREAD.final_checks)
        THREAD.regions.append(self)

    def close(self) -> Changes:
        """Stop recording, undo the code's writes, and return them."""
        if swallowed := abandon_after(self.serial):
            raise swallowed.site.refusal(_CAUGHT)
        THREAD.regions.pop()
        self.recording.stop()
        changes, uncarried = self.snapshot.roll_back()
        if uncarried:
            THREAD.spoilt |= not all(write.undone for write in uncarried)
            self.discard()
            raise self.cannot_carry(uncarried[0].label, uncarried[0].kind)
        return changes

    def cannot_carry(self, label: str, kind: str) -> StagingError:
        return self.site.refusal(
            f"`{label}` is changed under a traced test, but a graph cannot carry a {kind}. "
            "Change it outside, or keep that state in an array."
        )

    def discard(self) -> None:
        for recording in [self.recording, *self.siblings]:
            recording.discard()
        del THREAD.final_checks[self._checks :]

    def abandon(self) -> None:
        THREAD.regions.pop()
        self.recording.stop()
        THREAD.spoilt |= not all(write.undone for write in self.snapshot.roll_back()[1])
        self.discard()


def abandon_after(serial: int, running: FrameType | None = None) -> Region | None:
    """Abandon the regions opened after `serial`, and return the innermost.

    Those of the callers of `running` stay: they may have resumed it as a generator.
    """
    regions, innermost = THREAD.regions, None
    while regions and regions[-1].serial > serial:
        if running and regions[-1].site.frame in _callers(running):
            break
        innermost = innermost or regions[-1]
        regions[-1].abandon()
    return innermost


def _callers(frame: FrameType) -> Iterator[FrameType]:
    while (caller := frame.f_back) is not None:
        yield (frame := caller)


def escaped(error: BaseException, region: Region) -> BaseException:
    """What to raise when `error` has left `region`."""
    if isinstance(error, StagingError) or not isinstance(error, Exception):
        return error
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is not None and last.tb_frame is region.site.frame and _is_raise(last):
        refusal = Site(last.tb_frame, last.tb_lineno).refusal(
            f"`raise {type(error).__name__}` is under the traced test on line {region.site.line}, "
            "and a graph cannot raise. Use `assert`, or return a flag and raise outside the trace."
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


def _is_raise(entry: TracebackType) -> bool:
    return entry.tb_frame.f_code.co_code[entry.tb_lasti] == dis.opmap["RAISE_VARARGS"]


_CAUGHT = (
    "an exception left the code under this traced test and was caught, but a graph cannot raise. "
    "Test the condition with `if` instead."
)


class Boundary:
    """Stands around a function's body, or before a `try`."""

    __slots__ = ("_serial",)

    def __init__(self) -> None:
        self._serial = next(_serials)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if THREAD.regions and (region := abandon_after(self._serial, sys._getframe(1))):
            if error is None:
                raise region.site.refusal(_CAUGHT)
            if (replacement := escaped(error, region)) is not error:
                raise replacement

    def caught(self) -> None:
        """Keep an `except` clause from hiding that the trace has failed."""
        error = sys.exception()
        if THREAD.regions and (region := abandon_after(self._serial, sys._getframe(1))):
            raise region.site.refusal(_CAUGHT) from error
        if error is None:
            return
        if error is THREAD.failure and THREAD.entries:
            if isinstance(error, StagingError):
                raise error
            raise Site.of_caller().refusal(_CAUGHT.replace("this traced", "a traced")) from error
        for region in THREAD.regions:
            # The clause would not have run with the plain value in place of the traced one.
            unhashable = region.is_loop and isinstance(error, TypeError)
            if unhashable or isinstance(error, region.backend.value_needed_errors):
                raise error


class Entry:
    """Stands around each call of a converted function from code that is not converted."""

    def __enter__(self) -> bool:
        """True for the outermost."""
        if not THREAD.entries:
            THREAD.failure, THREAD.spoilt, THREAD.final_checks = None, False, []
        THREAD.entries += 1
        return THREAD.entries == 1

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        THREAD.entries -= 1
        if THREAD.entries:
            return
        failure, checks = THREAD.failure, THREAD.final_checks
        THREAD.failure, THREAD.final_checks, THREAD.numbers = None, [], {}
        if error is not None:
            return
        if failure is not None:
            raise failure
        for check in checks:
            check()
