"""The operator behind `while`, which is staged from the first time that its test is traced."""

from collections.abc import Generator
from typing import Any

from autograph_passes._errors import StagingError, UnsteadyState
from autograph_passes._state.trace import THREAD, Site
from autograph_passes._state.variables import Assigns, Variables
from autograph_passes.backends import Backend
from autograph_passes.backends._registry import backend_of
from autograph_passes.operators._attempts import (
    MOST_PEELED,
    FirstIterations,
    LaterIteration,
    Loop,
    Steps,
    take_back,
)
from autograph_passes.operators._first_iteration import FirstIteration
from autograph_passes.operators._rolling import Rolling
from autograph_passes.operators._values import truth

# Nothing says beforehand whether the plain part of a test will ever end the loop.
MOST_UNROLLED = 64


class While(Loop):
    """Decides whether a `while` statement runs its body again."""

    def __init__(self, assigns: Assigns = None, **roles: Any) -> None:
        self._assigns, self._roles = assigns, roles
        # Read in every iteration, and faster on the instance. Once it `is_plain`, a test that
        # holds needs no call of `again`.
        self.is_plain = self.failed = False

    def again(self, test: Any) -> bool:
        """Take the value of the loop's test."""
        test = truth(test)
        if self._steps is None and test is not False:
            self._site = Site.of_caller()
            if test is True and (self.is_plain or self._site.key in THREAD.plain_loops):
                self.is_plain = True
                return True
            self._variables = Variables(self._assigns, **self._roles)
            self._steps = self._start() if test is True else self._stage(test, peeled=0)
            self.is_plain, test = False, None
        if self._steps is None:
            return False
        try:
            return bool(self._steps.send(test))
        except StopIteration as stop:
            self._steps, self.is_plain = None, True
            return bool(stop.value)

    def _start(self) -> Generator[Any, Any, Any]:
        """Run the first iteration. Return the next test if that is plain, and so the loop."""
        first = FirstIteration.begin(self._site, self._variables)
        test = yield True
        if type(test) is bool:
            return test
        rolling = first.take_back(None) if first else None
        if first and rolling and (backend := backend_of(test)):
            return (yield from first.staging(self._roll(backend, True, 0, rolling)))
        return (yield from self._stage(test, peeled=0))

    def _stage(self, test: Any, peeled: int) -> Steps:
        while test is True:
            test = yield True
        if backend := backend_of(test):
            yield from self._roll(backend, test, peeled)

    def _roll(
        self, backend: Backend, test: Any, peeled: int, begun: Rolling | None = None
    ) -> Steps:
        site, variables = self._site, self._variables
        try:
            rolling = begun or Rolling(site, backend, variables, None, peeled > 0)
            return (yield from rolling.run(test, lambda _: self._attempt(True)))
        except Exception as error:
            may_settle = UnsteadyState.may_explain(error) and peeled < MOST_PEELED
            may_unroll = variables.stop and not isinstance(error, StagingError)
            if not ((begun or may_settle or may_unroll) and take_back(site, error)):
                raise
            failure = error
        if begun:
            return (yield from self._stage(True, peeled=0))
        if not may_settle:
            return (yield from self._unroll(test, failure))
        first = FirstIterations(site, test, variables)
        yield from self._stage((yield True), peeled + 1)
        first.merge(also_dead=variables.dead_on_exit)

    def _unroll(self, test: Any, failure: Exception) -> Steps:
        """Stage each iteration by itself, so that a counter stays plain."""
        variables = self._variables
        for _ in range(MOST_UNROLLED):
            if test is False:
                return
            iteration = LaterIteration(self._site, test, variables)
            if variables.stop:
                variables[variables.stop] = False
            iteration.switch((yield True), dead=variables.dead_on_exit)
            test = iteration.merge(False)
        raise failure


def opaque(value: Any) -> Any:
    """An operand in a `while` test, such as a size. What is known of it would unroll the loop."""
    backend = None if type(value) is int else backend_of(value)
    return backend.opaque(value) if backend else value
