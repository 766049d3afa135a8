"""What `while` and `for` share: taking back a failed attempt to roll the loop."""

import logging
from collections.abc import Generator
from typing import Any

from autograph_passes._errors import BackendError
from autograph_passes.operators._branching import Branching
from autograph_passes.operators._regions import THREAD, Site

# How many iterations may be staged by themselves, while the state finds its lasting form.
MOST_PEELED = 2

# Each `yield` lets the user's frame run the loop's body once.
Steps = Generator[Any, Any, None]


class FirstIterations(Branching):
    ways = "if this traced loop runs", "if it ends at once"


class LaterIteration(Branching):
    ways = "if this loop goes on after a traced `break` or `return`", "if it stops"


class Loop:
    """As a context manager around the body, it catches what an attempt raises."""

    _attempting = False
    _error: Exception | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if self._attempting and isinstance(error, Exception):
            self._error = error
            return True
        return False

    def _attempt(self, item: Any) -> Generator[Any, Any, Any]:
        """Run the body once, and raise here what it raised."""
        self._attempting = True
        sent = yield item
        error, self._error, self._attempting = self._error, None, False
        if error is not None:
            raise error
        return sent


def take_back(site: Site, error: Exception) -> bool:
    """Forget a failed attempt, unless another way could not help."""
    if THREAD.spoilt or isinstance(error, BackendError):
        return False
    logging.getLogger("autograph_passes").info("%s: not rolled as it is", site, exc_info=error)
    THREAD.failure = None
    return True
