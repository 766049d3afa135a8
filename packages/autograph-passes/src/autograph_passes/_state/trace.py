"""What this thread's trace has staged so far, and the places in the user's code."""

import contextlib
import linecache
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any

from autograph_passes._errors import StagingError
from autograph_passes._origins import is_library_module

if TYPE_CHECKING:
    from autograph_passes._state.regions import Region

# By the id of a traced bool, its value on the path being recorded.
Facts = dict[int, bool]

# These two cover all threads, so that plain Python can rule the slow cases out with one test.
open_regions: list["Region"] = []
# The threads that have made a `TracedItems` or a `MaybeNone`.
threads_with_placeholders: set[int] = set()


@dataclass(slots=True)
class Site:
    """A statement in converted code, in the frame that is running it."""

    frame: FrameType
    line: int

    @classmethod
    def of_caller(cls, depth: int = 1) -> "Site":
        """The statement that called the calling function, or one `depth` calls further out."""
        frame = sys._getframe(depth + 1)
        return cls(frame, frame.f_lineno)

    @property
    def key(self) -> object:
        """Equal for each time that the statement runs."""
        return id(self.frame.f_code), self.line

    @property
    def in_user_code(self) -> "Site":
        """This site, or if it is in a library, the user's statement that led to it."""
        outward = (Site(frame, frame.f_lineno) for frame in callers(self.frame))
        return next((site for site in (self, *outward) if is_user_frame(site.frame)), self)

    def __str__(self) -> str:
        site = self.in_user_code
        return f"{site.frame.f_code.co_filename}:{site.line}"

    def refusal(self, cause: str, kind: type[StagingError] = StagingError) -> StagingError:
        """The error to raise here. The trace fails with it even if the program swallows it."""
        site = self.in_user_code
        text = linecache.getline(site.frame.f_code.co_filename, site.line).strip()
        error = THREAD.failure = kind(f"{site}: {cause}\n    {text}".rstrip())
        return error


def refusal(cause: str) -> StagingError:
    """The error to raise for the user's statement that is now running."""
    return Site.of_caller(0).refusal(cause)


def callers(frame: FrameType) -> Iterator[FrameType]:
    """The frames that wait for `frame`, the innermost first."""
    while (caller := frame.f_back) is not None:
        yield (frame := caller)


def is_user_frame(frame: FrameType) -> bool:
    """Whether it runs code that is no library's, or that of one which is converted."""
    return not is_library_module(str(frame.f_globals.get("__name__")))


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.regions: list[Region] = []
        # How many converted functions that unconverted code has called are running.
        self.entries = 0
        # What to undo when the outermost of them ends.
        self.on_exit = contextlib.ExitStack()
        self.reset()

    def reset(self) -> None:
        # Kept so that it is raised again if the program swallows it.
        self.failure: BaseException | None = None
        self.rollback_failed = self.has_optional_values = False
        # Each raises if something has gone wrong since it was added.
        self.final_checks: list[Callable[[], None]] = []
        # What holds outside all regions, because the graph has checked it.
        self.facts: Facts = {}
        # By `Site.key`: the loops whose first iteration is not worth taking back, and what the
        # latest staging of a loop carried.
        self.plain_loops: set[object] = set()
        self.loop_forms: dict[object, Any] = {}
        # These are by id, and hold their keys' objects so that no id is used again.
        # The traced values that are in the place of Python numbers.
        self.numbers: dict[int, object] = {}
        # The objects that a merged value may be in eager mode; None if it may be any.
        self.identities: dict[int, tuple[object, dict[int, object] | None]] = {}
        # The containers that may have a name in eager mode which they lack in the trace.
        self.shared: dict[int, object] = {}
        # What follows from a test being false, and from it being true.
        self.implications: dict[int, tuple[Any, Facts, Facts]] = {}
        threads_with_placeholders.discard(threading.get_ident())


THREAD = _ThreadState()
