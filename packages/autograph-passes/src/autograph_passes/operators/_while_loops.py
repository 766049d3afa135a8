"""The operator behind `while`, which is staged from the first time that its test is traced."""

from typing import Any

from autograph_passes._errors import StagingError, UnsteadyState
from autograph_passes._state.variables import Variables
from autograph_passes.backends._registry import backend_of
from autograph_passes.operators._attempts import (
    MOST_PEELED,
    FirstIterations,
    LaterIteration,
    Loop,
    Steps,
    take_back,
)
from autograph_passes.operators._conditionals import Assigns
from autograph_passes.operators._regions import Site
from autograph_passes.operators._rolling import Rolling
from autograph_passes.operators._values import truth

# Nothing says beforehand whether the plain part of a test will ever end the loop.
MOST_UNROLLED = 64


class While(Loop):
    def __init__(self, assigns: Assigns = None, **roles: Any) -> None:
        self._assigns, self._roles = assigns, roles
        self._steps: Steps | None = None

    def failed(self) -> bool:
        """Whether the body broke off, so that the test must not be evaluated."""
        return self._error is not None

    def again(self, test: Any) -> bool:
        test = truth(test)
        if self._steps is None:
            if type(test) is bool:
                return test
            self._site = Site.of_caller()
            self._variables = Variables(self._assigns, in_loop=True, **self._roles)
            self._steps, test = self._stage(test, peeled=0), None
        try:
            return bool(self._steps.send(test))
        except StopIteration:
            self._steps = None
            return False

    def _stage(self, test: Any, peeled: int) -> Steps:
        while test is True:
            test = yield True
        backend = backend_of(test)
        if backend is None:
            return
        site, variables = self._site, self._variables
        try:
            rolling = Rolling(site, backend, variables, None)
            return (yield from rolling.run(test, lambda _: self._attempt(True)))
        except Exception as error:
            may_settle = isinstance(error, UnsteadyState) and peeled < MOST_PEELED
            may_unroll = variables.stop and not isinstance(error, StagingError)
            if not ((may_settle or may_unroll) and take_back(site, error)):
                raise
            failure = error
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
