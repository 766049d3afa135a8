"""Exceptions that depend on traced values: a run-time check, unless Python would catch them."""

import sys
from collections.abc import Callable
from typing import Any

from autograph_passes._errors import StagingError
from autograph_passes._state.provenance import assume_from_here
from autograph_passes._state.regions import CAUGHT, abandon_after, next_serial
from autograph_passes._state.trace import THREAD, Site, callers, refusal
from autograph_passes.backends._registry import backend_of


class Try:
    """Generated code makes one before each `try` or `with suppress(...)`.

    It holds the lines of the body, and the exceptions from which a handler recovers.
    """

    __slots__ = ("_catches_all", "_first", "_kinds", "_last", "_serial")

    def __init__(
        self, first: int, last: int, kinds: Callable[[], list[Any]], catches_all: bool = False
    ) -> None:
        self._first, self._last, self._kinds, self._catches_all = first, last, kinds, catches_all
        self._serial = next_serial()

    def catches(self, kind: type[BaseException], line: int) -> bool:
        """Whether an exception of this kind, raised on this line, would be handled."""
        if not self._first <= line <= self._last:
            return False
        try:
            return self._catches_all or issubclass(kind, tuple(self._kinds()))
        except (NameError, AttributeError, TypeError):
            return True

    def caught(self) -> None:
        """Keep an `except` clause from hiding that the trace has failed."""
        error = sys.exception()
        if THREAD.regions and (region := abandon_after(self._serial, sys._getframe(1))):
            raise region.site.refusal(CAUGHT) from error
        if error is None:
            return
        if error is THREAD.failure and THREAD.entries:
            if isinstance(error, StagingError):
                raise error
            raise Site.of_caller().refusal(CAUGHT.replace("this traced", "a traced")) from error
        for region in THREAD.regions:
            # The clause would not have run with the plain value in place of the traced one.
            unhashable = region.is_loop and isinstance(error, TypeError)
            if unhashable or isinstance(error, region.backend.value_needed_errors):
                raise error


def would_be_caught(kind: type[BaseException]) -> bool:
    """Whether converted code would handle an exception of this kind, raised now."""
    return any(
        type(value) is Try and value.catches(kind, frame.f_lineno)
        for frame in callers(sys._getframe())
        if "Try" in frame.f_code.co_names
        for value in frame.f_locals.values()
    )


def refuse_if_caught(kind: type[BaseException]) -> None:
    """Call this where a traced value decides whether Python raises `kind`."""
    if would_be_caught(kind):
        raise refusal(
            f"a traced value decides whether this raises {kind.__name__}, which the program "
            "catches, but a graph cannot catch one. Test the condition with `if` instead."
        )


def require(test: Any, kind: type[BaseException], message: str, site: Site | None = None) -> None:
    """Fail unless `test` holds, as Python would with `kind`: now, or when the graph runs."""
    backend = backend_of(test)
    if backend is None:
        if not test:
            raise kind(message)
        return
    refuse_if_caught(kind)
    site = site or Site.of_caller()
    if not backend.check(test, f"{site}: {kind.__name__}: {message}"):
        raise site.refusal(
            f"a traced value decides whether this raises {kind.__name__}, and the graph that "
            f"{backend.name} makes here cannot fail."
        )
    assume_from_here(test)
