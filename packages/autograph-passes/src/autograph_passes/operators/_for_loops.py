"""The operator behind `for`, which runs natively, or is rolled, peeled or unrolled."""

import itertools
import traceback
import warnings
from collections.abc import Generator, Iterable, Iterator
from typing import Any

from autograph_passes._errors import AutographWarning, UnsteadyState
from autograph_passes._state.variables import Variables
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
from autograph_passes.operators._conditionals import Assigns
from autograph_passes.operators._regions import Site
from autograph_passes.operators._rolling import Rolling
from autograph_passes.operators._sequences import Indexed, remaining, rows, with_sources
from autograph_passes.operators._values import both, not_

# Up to this many rows of an array are gone through natively, as a list of them would be.
SHORT_ARRAY = 8
QUIETLY_UNROLLED = 32
MOST_UNROLLED = 10_000


class For(Loop):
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

    def _roll(self, backend: Backend, rest: Indexed, source: Iterator[Any], go: Any) -> Steps:
        def iterate(index: Any) -> Generator[Any, Any, Any]:
            yield from self._attempt(rest.item(index))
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
