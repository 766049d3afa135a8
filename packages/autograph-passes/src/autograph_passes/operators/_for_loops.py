"""The operator behind `for`, which runs natively, or is rolled, peeled or unrolled."""

import itertools
import traceback
import warnings
from collections.abc import Generator, Iterable, Iterator
from types import CellType
from typing import Any

from autograph_passes._errors import AutographWarning, UnsteadyState
from autograph_passes._state.trace import THREAD, Site, threads_with_placeholders
from autograph_passes._state.variables import Assigns, Variables
from autograph_passes.backends import Backend
from autograph_passes.backends._registry import PLAIN_TYPES, backend_of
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
from autograph_passes.operators._sequences import Indexed, remaining, rows, with_sources
from autograph_passes.operators._values import both, not_

# Up to this many rows of an array are gone through natively, as a list of them would be.
SHORT_ARRAY = 8
QUIETLY_UNROLLED = 32
MOST_UNROLLED = 10_000


class For(Loop):
    """What a `for` statement goes through. `appends` names the lists that it only appends to."""

    def __init__(
        self,
        iterable: Iterable[Any],
        assigns: Assigns = None,
        *,
        appends: str = "",
        too_deep: bool = False,
        **roles: Any,
    ) -> None:
        self._iterable: Any = iterable
        self._assigns, self._roles = assigns, roles
        self._appends, self._retries = appends, not too_deep

    def __iter__(self) -> Iterator[Any]:
        if self._steps is not None:
            return self._steps
        # Only the running loop may hold the iterator, so that leaving it closes a generator.
        iterable: Iterable[Any] = self._iterable
        self._iterable = None
        is_plain = type(iterable) in PLAIN_TYPES and not threads_with_placeholders
        if is_plain and "stop" not in self._roles:
            return iter(iterable)
        iterator = iter(iterable if is_plain else rows(iterable) or iterable)
        rest = None if is_plain else remaining(iterator)
        backend = backend_of(rest.traced) if rest else None
        if backend is None and "stop" not in self._roles:
            return iterator
        self._site = Site.of_caller()
        self._variables = Variables(self._assigns, **self._roles)
        if backend and rest and not self._starts_natively(rest):
            steps = self._stage(backend, rest, iterator, peeled=0)
        else:
            steps = self._run_natively(iterator)
        self._steps = steps if self._retries else None
        return steps

    def _starts_natively(self, rest: Indexed) -> bool:
        return type(rest.length) is int and (rest.length <= SHORT_ARRAY or not self._retries)

    def _run_natively(self, iterator: Iterator[Any]) -> Steps:
        variables = self._variables
        is_new = self._site.key not in THREAD.plain_loops
        whole = remaining(iterator) if is_new and variables.stop and self._retries else None
        if whole and type(whole.length) is int and whole.length > 1:
            first = FirstIteration.begin(self._site, variables)
            if first and not any(map(first.reaches, with_sources(iterator))):
                yield next(iterator)
                stopped = variables.stopped()
                if stopped is True:
                    return
                if backend := backend_of(stopped):
                    if rolling := first.take_back(whole.length):
                        steps = self._stage(backend, whole, iterator, 0, rolling)
                        return (yield from first.staging(steps))
                    return (yield from self._stage(backend, whole.after(1), iterator, peeled=1))
            del first
        flag = variables.cell(variables.stop) if variables.stop else CellType(False)
        for item in _Unrestarted(iterator):
            yield item
            if (stopped := flag.cell_contents) is not False:
                break
        else:
            return
        if backend := backend_of(stopped):
            if rest := remaining(iterator):
                yield from self._stage(backend, rest, iterator, peeled=1)
            else:
                yield from self._unroll(iterator, iterator)

    def _stage(
        self,
        backend: Backend,
        rest: Indexed,
        source: Iterator[Any],
        peeled: int,
        begun: Rolling | None = None,
    ) -> Steps:
        go, is_static = not_(self._variables.stopped()), type(rest.length) is int
        if go is False or (is_static and rest.length <= 0):
            return
        try:
            return (yield from self._roll(backend, rest, source, go, peeled, begun))
        except Exception as error:
            may_settle = peeled < (MOST_PEELED if UnsteadyState.may_explain(error) else 1)
            if not ((may_settle or is_static) and take_back(self._site, error)):
                raise
            if not may_settle and rest.length > QUIETLY_UNROLLED:
                self._warn_of_unrolling(rest.length, error)
        if not may_settle:
            return (yield from self._unroll(iter(rest), source))
        go = both(go, rest.length is None or rest.length > 0)
        if go is False:
            return
        first = None if go is True else FirstIterations(self._site, go, self._variables)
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

    def _roll(
        self,
        backend: Backend,
        rest: Indexed,
        source: Iterator[Any],
        go: Any,
        peeled: int,
        begun: Rolling | None,
    ) -> Steps:
        def iterate(index: Any) -> Generator[Any, Any, Any]:
            yield from self._attempt(rest.item(index))
            go_on = not_(self._variables.stopped())
            return go_on if rest.bound is None else both(go_on, index + 1 < rest.length)

        trips = rest.length
        if rest.bound is not None:
            trips, go = rest.bound, both(go, rest.length > 0)
        rolling = begun or Rolling(
            self._site, backend, self._variables, trips, peeled > 0, self._appends.split()
        )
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
            iteration = LaterIteration(self._site, go, variables, guards=variables.stop)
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
