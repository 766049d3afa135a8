"""The operators behind conditional expressions, `and` and `or`.

Generated code gives each expression a number, by which its later calls find the first one.
"""

import sys
from dataclasses import dataclass
from typing import Any

from autograph_passes._state.provenance import as_python_number, implied_by, note_implications
from autograph_passes._state.trace import THREAD, Site, open_regions
from autograph_passes._state.variables import Assigns, Variables
from autograph_passes.backends import UNSET
from autograph_passes.operators._branching import Branching
from autograph_passes.operators._values import not_, settled, truth


@dataclass(slots=True)
class _Decided:
    """An expression's value, false so that the `and` after it skips the other operand."""

    value: Any

    def __bool__(self) -> bool:
        return False


_NOT_TAKEN, _TRUE = _Decided(UNSET), _Decided(True)


class Choice(Branching):
    """A traced expression, in the frame `depth` calls above the one that makes this."""

    def __init__(self, number: int, test: Any, assigns: Assigns = None, depth: int = 1) -> None:
        self.number = number
        # For `and` and `or`: the value if the right operand is skipped, and whether only the
        # truth of the result is used.
        self.skipped, self.as_test = UNSET, False
        variables = Variables(assigns)
        variables.optional = list(variables.cells)
        super().__init__(Site.of_caller(depth + 1), test, variables)

    @staticmethod
    def under_way(number: int) -> "Choice | None":
        """The choice that the caller's caller has begun under this number."""
        owner = THREAD.regions[-1].owner if THREAD.regions else None
        if isinstance(owner, Choice) and owner.number == number:
            return owner if owner.site.frame is sys._getframe(2) else None
        return None


def if_(number: int, test: Any, assigns: Assigns = None) -> Any:
    """Begin `a if test else b`. True if `a` is to be evaluated."""
    if test is not True and test is not False and type(test := truth(test)) is not bool:
        Choice(number, test, assigns)
    return _NOT_TAKEN if test is False else True


def else_(number: int, first: Any) -> Any:
    """Take `a`, or what `if_` gave. True if `b` is to be evaluated."""
    if first is _NOT_TAKEN:
        return True
    if open_regions and (choice := Choice.under_way(number)):
        choice.switch(first)
        return True
    return _Decided(first)


def and_(
    number: int, left: Any, as_test: bool, raises: bool = False, assigns: Assigns = None
) -> Any:
    """Begin `left and right`. True if `right` is to be evaluated."""
    if left is True or left is False:
        return left
    return _short_circuit(number, truth(left), False if as_test else left, as_test, raises, assigns)


def or_(
    number: int, left: Any, as_test: bool, raises: bool = False, assigns: Assigns = None
) -> Any:
    """Begin `left or right`. True if `right` is to be evaluated."""
    if left is True or left is False:
        return _TRUE if left else True
    return _short_circuit(number, not_(left), True if as_test else left, as_test, raises, assigns)


def _short_circuit(
    number: int, goes_on: Any, skipped: Any, as_test: bool, raises: bool, assigns: Assigns
) -> Any:
    goes_on = settled(goes_on) if raises else goes_on
    if type(goes_on) is not bool:
        choice = Choice(number, goes_on, assigns, depth=2)
        choice.skipped, choice.as_test = skipped, as_test
    return _Decided(skipped) if goes_on is False else True


def pick(number: int, value: Any) -> Any:
    """The value of the expression that `if_`, `and_` or `or_` began."""
    if type(value) is _Decided:
        return value.value
    if not open_regions or (choice := Choice.under_way(number)) is None:
        return value
    if choice.skipped is UNSET:
        return choice.merge(value)
    if not choice.as_test:
        choice.switch(value)
        return choice.merge(choice.skipped)
    right = truth(value)
    choice.switch(right)
    result = as_python_number(choice.merge(choice.skipped))
    if result is not right:
        # Only the right operand can give the outcome that skipping it does not.
        facts = implied_by(choice.test, True)
        facts |= {} if type(right) is bool else implied_by(right, not choice.skipped)
        note_implications(result, *((facts, {}) if choice.skipped else ({}, facts)))
    return result
