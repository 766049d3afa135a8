"""The operators behind `if`, `raise` and `assert`."""

import contextlib
import warnings
from typing import Any

from autograph_passes._errors import AutographError, AutographWarning
from autograph_passes._state.failures import refuse_if_caught, require, would_be_caught
from autograph_passes._state.provenance import assume_from_here
from autograph_passes._state.regions import raise_statement
from autograph_passes._state.trace import THREAD, Site, is_user_frame
from autograph_passes._state.variables import Assigns, Variables
from autograph_passes.backends._registry import backend_of
from autograph_passes.operators._branching import Branching
from autograph_passes.operators._values import settled, truth


def branch(
    test: Any, assigns: Assigns = None, *, guards: str = "", raises: bool = False, **roles: Any
) -> "bool | TracedIf":
    """The truth of an `if` statement's test, or if that is traced, the statement being staged."""
    test = settled(truth(test)) if raises else truth(test)
    if type(test) is bool:
        return test
    return TracedIf(Site.of_caller(), test, Variables(assigns, **roles), guards)


class TracedIf(Branching):
    """It is true, and so is `otherwise()`: the frame runs both branches."""

    # Set once the first branch has raised. The second then runs as if there were no test.
    _is_check = False

    def otherwise(self) -> bool:
        """Go on to the `else`."""
        if not self._is_check:
            self.switch()
        return True

    def end(self) -> None:
        """Stage the statement."""
        if not self._is_check:
            self.merge()

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        """Turn the exception that ends this branch into a run-time check, if it can be one."""
        site = error and raise_statement(error)
        if (
            not (site and isinstance(error, Exception) and self.is_innermost())
            or isinstance(error, AutographError)
            or error is THREAD.failure
            or not is_user_frame(site.frame)
            or would_be_caught(type(error))
        ):
            return False
        self._is_check = self.fail(lambda test: require(test, type(error), str(error), site))
        return True


_NOTHING = contextlib.nullcontext()


def failing(statement: "bool | TracedIf") -> contextlib.AbstractContextManager[None]:
    """Generated code enters this for a branch that has a `raise` in it."""
    return _NOTHING if isinstance(statement, bool) else statement


def holds(test: Any, message: object = None) -> bool:
    """The test of an `assert`. A traced one is left to the graph."""
    test = truth(test)
    backend = backend_of(test)
    if backend is None:
        return bool(test)
    refuse_if_caught(AssertionError)
    site = Site.of_caller()
    if not backend.check(test, f"{site}: assertion failed" + (f": {message}" if message else "")):
        warnings.warn(
            f"this traced `assert` will not be checked: the graph that {backend.name} makes here "
            "has no assertions",
            AutographWarning,
            stacklevel=2,
        )
    assume_from_here(test)
    return True


def plain(test: Any, obstacle: str) -> bool:
    """The test of a statement that cannot be staged."""
    test = truth(test)
    if type(test) is bool:
        return test
    advice = {
        "yield": "A graph cannot pause: move the `yield` or `await` out, or make the test plain."
    }.get(obstacle, "Jumps are not staged in a loop that also jumps out of a `finally`.")
    raise Site.of_caller().refusal(f"this test is traced, with `{obstacle}` under it. {advice}")
