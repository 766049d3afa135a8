"""The operators behind `if`, conditional expressions, `and`, `or` and `assert`."""

import functools
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from autograph_passes._errors import AutographWarning
from autograph_passes._state.variables import Variables
from autograph_passes.backends import UNSET
from autograph_passes.backends._registry import backend_of
from autograph_passes.operators._branching import Branching
from autograph_passes.operators._regions import THREAD, Site
from autograph_passes.operators._values import not_, settled, truth

Assigns = Callable[[], object] | None


class If:
    """An `if` statement. With a traced test, both `then` and `otherwise` answer True."""

    __slots__ = ("_branching", "_test")

    def __init__(
        self,
        test: Any,
        assigns: Assigns = None,
        *,
        guards: str | None = None,
        raises: bool = False,
        **roles: Any,
    ) -> None:
        self._branching = None
        test = settled(truth(test)) if raises else truth(test)
        if type(test) is not bool:
            self._branching = Branching(Site.of_caller(), test, Variables(assigns, **roles), guards)
        self._test = test is not False

    def then(self) -> bool:
        return self._test

    def otherwise(self) -> bool:
        if self._branching is None:
            return not self._test
        self._branching.switch()
        return True

    def end(self) -> None:
        branching, self._branching = self._branching, None
        if branching is not None:
            branching.merge()


@dataclass(slots=True)
class _Decided:
    """An expression's value, false so that the `and` after it skips the other operand."""

    value: Any

    def __bool__(self) -> bool:
        return False


_NOT_TAKEN = _Decided(UNSET)


class _Choice(Branching):
    """A traced expression. Its number tells it from the others in its frame."""

    def __init__(self, number: int, test: Any, assigns: Assigns, as_test: bool = False) -> None:
        self.number, self.as_test = number, as_test
        # For `and` and `or`: the value if the right operand is skipped.
        self.skipped = UNSET
        variables = Variables(assigns, in_loop=any(region.is_loop for region in THREAD.regions))
        variables.optional = list(variables.cells)
        super().__init__(Site.of_caller(2), test, variables)

    @staticmethod
    def under_way(number: int) -> "_Choice | None":
        owner = THREAD.regions[-1].owner if THREAD.regions else None
        if isinstance(owner, _Choice) and owner.number == number:
            return owner if owner.site.frame is sys._getframe(2) else None
        return None


def if_(number: int, test: Any, assigns: Assigns = None) -> Any:
    test = truth(test)
    if type(test) is not bool:
        _Choice(number, test, assigns)
    return _NOT_TAKEN if test is False else True


def else_(number: int, first: Any) -> Any:
    if first is _NOT_TAKEN:
        return True
    if choice := _Choice.under_way(number):
        choice.switch(first)
        return True
    return _Decided(first)


def _short_circuit(
    stops_at: bool,
    number: int,
    left: Any,
    as_test: bool = False,
    raises: bool = False,
    assigns: Assigns = None,
) -> Any:
    goes_on, skipped = not_(left) if stops_at else truth(left), stops_at if as_test else left
    goes_on = settled(goes_on) if raises else goes_on
    if type(goes_on) is not bool:
        _Choice(number, goes_on, assigns, as_test).skipped = skipped
    return _Decided(skipped) if goes_on is False else True


and_ = functools.partial(_short_circuit, False)
or_ = functools.partial(_short_circuit, True)


def pick(number: int, value: Any) -> Any:
    """The value of the expression that `if_`, `and_` or `or_` began."""
    if type(value) is _Decided:
        return value.value
    choice = _Choice.under_way(number)
    if choice is None:
        return value
    if choice.skipped is UNSET:
        return choice.merge(value)
    choice.switch(truth(value) if choice.as_test else value)
    return choice.merge(choice.skipped)


def holds(test: Any, message: object = None) -> bool:
    """The test of an `assert`. A traced one is left to the graph."""
    test = truth(test)
    backend = backend_of(test)
    if backend is None:
        return bool(test)
    site = Site.of_caller()
    if not backend.check(test, f"{site}: assertion failed" + (f": {message}" if message else "")):
        warnings.warn(
            f"this traced `assert` will not be checked: the graph that {backend.name} makes here "
            "has no assertions",
            AutographWarning,
            stacklevel=2,
        )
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
