"""The operators behind `while` and `for`: run natively, roll, peel or unroll."""

import itertools
import logging
import traceback
import warnings
from collections.abc import Generator, Iterable, Iterator
from typing import Any

from autograph_passes._errors import AutographWarning, BackendError
from autograph_passes._state.variables import Variables
from autograph_passes.backends import Backend
from autograph_passes.backends._registry import backend_of
from autograph_passes.operators._branching import Branching
from autograph_passes.operators._conditionals import Assigns
from autograph_passes.operators._regions import THREAD, Site
from autograph_passes.operators._rolling import Rolling, UnsteadyState
from autograph_passes.operators._sequences import Indexed, remaining, rows, with_sources
from autograph_passes.operators._values import both, not_, truth

# Up to this many rows of an array are gone through natively, as a list of them would be.
SHORT_ARRAY = 8
# How many iterations may be staged by themselves, while the state finds its lasting form.
MOST_PEELED = 2
QUIETLY_UNROLLED = 32
MOST_UNROLLED = 10_000

_log = logging.getLogger("autograph_passes")

Steps = Generator[Any, Any, None]


class _FirstIterations(Branching):
    ways = "if this traced loop runs", "if it ends at once"


class _LaterIteration(Branching):
    ways = "if this loop goes on after a traced `break` or `return`", "if it stops"


class While:
    """A `while` loop, which is staged from the first time that its test is traced."""

    __slots__ = ("_assigns", "_roles", "_steps")

    def __init__(self, assigns: Assigns = None, **roles: Any) -> None:
        self._assigns, self._roles = assigns, roles
        self._steps: Steps | None = None

    def again(self, test: Any) -> bool:
        test = truth(test)
        if self._steps is None:
            if type(test) is bool:
                return test
            variables = Variables(self._assigns, in_loop=True, **self._roles)
            self._steps, test = _stage_while(Site.of_caller(), variables, test, peeled=0), None
        try:
            return bool(self._steps.send(test))
        except StopIteration:
            self._steps = None
            return False


def _stage_while(site: Site, variables: Variables, test: Any, peeled: int) -> Steps:
    def iterate(_: Any) -> Generator[Any, Any, Any]:
        return (yield True)

    while test is True:
        test = yield True
    backend = backend_of(test)
    if backend is None:
        return
    try:
        return (yield from Rolling(site, backend, variables, None).run(test, iterate))
    except UnsteadyState:
        if peeled == MOST_PEELED:
            raise
    THREAD.failure = None
    first = _FirstIterations(site, test, variables)
    yield from _stage_while(site, variables, (yield True), peeled + 1)
    first.merge(also_dead=variables.dead_on_exit)


class For:
    """A `for` loop. As a context manager around the body, it takes back a failed attempt."""

    def __init__(
        self,
        iterable: Iterable[Any],
        assigns: Assigns = None,
        *,
        appends: str = "",
        retries: bool = True,
        **roles: Any,
    ) -> None:
        self._iterable: Any = iterable
        self._assigns, self._roles = assigns, roles
        self._appends, self._retries = appends, retries
        self._attempting = False
        self._error: Exception | None = None

    def __iter__(self) -> Iterator[Any]:
        # Only the running loop may hold the iterator, so that leaving it closes a generator.
        iterable, self._iterable = self._iterable, None
        iterator = iter(rows(iterable) or iterable)
        rest = remaining(iterator) if type(iterable) is not range else None
        backend = backend_of(rest.traced) if rest else None
        if backend is None and "stop" not in self._roles:
            return iterator
        self._site = Site.of_caller()
        self._variables = Variables(self._assigns, in_loop=True, **self._roles)
        if backend and rest and not self._starts_natively(rest):
            return self._stage(backend, rest, iterator, peeled=0)
        return self._run_natively(iterator)

    def _starts_natively(self, rest: Indexed) -> bool:
        return type(rest.length) is int and (rest.length <= SHORT_ARRAY or not self._retries)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if self._attempting and isinstance(error, Exception):
            self._error = error
            return True
        return False

    def _run_natively(self, iterator: Iterator[Any]) -> Steps:
        for item in _Unrestarted(iterator):
            yield item
            if (stopped := self._variables.stopped()) is not False:
                break
        else:
            return
        if backend := backend_of(stopped):
            if rest := remaining(iterator):
                yield from self._stage(backend, rest, iterator, peeled=1)
            else:
                yield from self._unroll(iterator, iterator)

    def _stage(self, backend: Backend, rest: Indexed, source: Iterator[Any], peeled: int) -> Steps:
        go, is_static = not_(self._variables.stopped()), type(rest.length) is int
        if go is False or (is_static and rest.length <= 0):
            return
        try:
            return (yield from self._roll(backend, rest, source, go))
        except Exception as error:
            may_settle = peeled < (MOST_PEELED if isinstance(error, UnsteadyState) else 1)
            if THREAD.spoilt or isinstance(error, BackendError) or not (may_settle or is_static):
                raise
            plan = "staging one iteration by itself" if may_settle else "unrolling it"
            _log.info("%s: cannot roll this loop, so %s", self._site, plan, exc_info=True)
            if not may_settle and rest.length > QUIETLY_UNROLLED:
                self._warn_of_unrolling(rest.length, error)
        THREAD.failure = None
        if not may_settle:
            return (yield from self._unroll(iter(rest), source))
        go = both(go, rest.length is None or rest.length > 0)
        if go is False:
            return
        first = None if go is True else _FirstIterations(self._site, go, self._variables)
        if self._variables.stop:
            self._variables[self._variables.stop] = False
        yield rest.item(0)
        yield from self._stage(backend, rest.after(1), source, peeled + 1)
        if first:
            first.merge(also_dead=self._variables.dead_on_exit)

    def _warn_of_unrolling(self, count: int, error: Exception) -> None:
        file = self._site.frame.f_code.co_filename
        lines = [
            at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == file
        ]
        where = f" on line {lines[-1]}" if lines else ""
        warnings.warn_explicit(
            f"this loop cannot be staged as one loop, so its {count} iterations are staged one by "
            f"one. The cause{where}: {type(error).__name__}: {str(error).partition(chr(10))[0]}",
            AutographWarning,
            file,
            self._site.line,
        )

    def _roll(self, backend: Backend, rest: Indexed, source: Iterator[Any], go: Any) -> Steps:
        def iterate(index: Any) -> Generator[Any, Any, Any]:
            self._attempting = True
            yield rest.item(index)
            error, self._error, self._attempting = self._error, None, False
            if error is not None:
                raise error
            return not_(self._variables.stopped())

        rolling = Rolling(self._site, backend, self._variables, rest.length, self._appends.split())
        if any(iterator in rolling.snapshot for iterator in with_sources(source)):
            raise self._shared_iterator()
        yield from rolling.run(go, iterate)

    def _unroll(self, items: Iterator[Any], source: Iterator[Any]) -> Steps:
        """Stage each iteration by itself, under the test that the loop has not stopped."""
        variables, checked = self._variables, False
        for count in itertools.count():
            go = not_(variables.stopped())
            if go is False or (item := next(items, _END)) is _END:
                break
            if go is True:
                yield item
                continue
            if count > MOST_UNROLLED:
                raise self._site.refusal(
                    f"this loop has a traced `break` or `return`, and over {MOST_UNROLLED} items "
                    "that would each be staged alone. Loop over a `range` or an array instead."
                )
            if not checked:
                snapshot, checked = variables.snapshot(self._site.frame), True
                if any(iterator in snapshot for iterator in with_sources(source)):
                    raise self._shared_iterator()
            iteration = _LaterIteration(self._site, go, variables, guards=variables.stop)
            yield item
            iteration.merge()
        if not checked and items is not source and go is True:
            for _ in source:
                pass

    def _shared_iterator(self) -> Exception:
        return self._site.refusal(
            "how far this loop takes its iterator depends on a traced value, and a variable holds "
            "the iterator too. Make the iterator in the `for` line, or loop over a list of it."
        )


_END = object()


class _Unrestarted:
    """Lets a `for` go on with an iterator without calling its `__iter__` again."""

    __slots__ = ("_iterator",)

    def __init__(self, iterator: Iterator[Any]) -> None:
        self._iterator = iterator

    def __iter__(self) -> Iterator[Any]:
        return self._iterator
