"""What `while` and `for` share: taking back a failed attempt to roll the loop."""

import logging
from collections.abc import Generator
from typing import Any

from autograph_passes._errors import BackendError
from autograph_passes._state.trace import THREAD, Site
from autograph_passes.operators._branching import Branching

# How many iterations may be staged by themselves, while the state finds its lasting form.
MOST_PEELED = 2

# Each `yield` lets the user's frame run the loop's body once.
Steps = Generator[Any, Any, None]


class FirstIterations(Branching):
    """A whole loop, of which the first iteration is staged by itself."""

    paths = "if this traced loop runs", "if it ends at once"


class LaterIteration(Branching):
    """One iteration of an unrolled loop."""

    paths = "if this loop goes on after a traced `break` or `return`", "if it stops"


class Loop:
    """Generated code runs the loop under `with`, for as long as it is `pending`."""

    pending = True
    # True while the body has broken off, so that a `while` must not evaluate its test.
    failed = False
    _attempting = False
    _error: Exception | None = None
    _steps: Steps | None = None

    __enter__ = staticmethod(tuple)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        """Take an exception that ends an attempt, so that another one can follow."""
        if self._attempting and isinstance(error, Exception):
            self._error, self.failed = error, True
            return True
        self.pending, self._steps = False, None
        return False

    def _attempt(self, item: Any) -> Generator[Any, Any, Any]:
        """Run the body once, and raise here what it raised."""
        self._attempting = True
        sent = yield item
        error, self._error, self._attempting = self._error, None, False
        self.failed = False
        if error is not None:
            raise error
        return sent


def take_back(site: Site, error: Exception) -> bool:
    """Forget a failed attempt, unless another way could not help."""
    if THREAD.rollback_failed or isinstance(error, BackendError):
        return False
    logging.getLogger("autograph_passes").info("%s: not rolled as it is", site, exc_info=error)
    THREAD.failure = None
    return True
