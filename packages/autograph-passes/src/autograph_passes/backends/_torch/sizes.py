"""Which sizes change from one path or iteration to another, and how they stay related.

A size that changes gets a new symbol. Sizes that change together share one, so that the tracer
still knows that a mask is one longer than its cache, or that there are four rows for each sentence.
"""

import weakref
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import sympy  # type: ignore[import-untyped]
import torch

from autograph_passes.backends._torch import internals
from autograph_passes.backends._torch.internals import expression_of
from autograph_passes.backends._types import UNSET, Carry, Growth, Spec

Expression: TypeAlias = Any

# The group of the sizes that follow from the number of the iteration.
ITERATION = -1
# In `Spec.growth`, stands for the value of an integer in place of an axis.
VALUE = -1

# For each trace, and each symbol that an `if` introduced: what its branches gave, and whether the
# enclosing loop may go on after that branch.
_alternatives: weakref.WeakKeyDictionary[Any, dict[Expression, list[tuple[Expression, bool]]]] = (
    weakref.WeakKeyDictionary()
)


@dataclass(frozen=True)
class Size:
    """`offset + factor * symbol`, with the symbol of `group`. Without a group it is `offset`."""

    offset: Expression
    factor: Expression = 0
    group: int | None = None


@dataclass(frozen=True)
class Layout:
    """The sizes of several tensors, axis after axis, and the lower bound of each group's symbol."""

    sizes: list[Size]
    lower_bounds: list[int]

    def leader(self, group: int) -> int:
        """The position of the size that is the group's symbol itself."""
        return self.sizes.index(Size(0, 1, group))


def note_alternatives(merged: Any, alternatives: list[tuple[Any, bool]]) -> None:
    """Remember the values that an `if` merged, each with whether its loop may go on."""
    if (symbol := expression_of(merged)).is_Symbol:
        known = _alternatives.setdefault(internals.tracer(), {})
        known.setdefault(symbol, [(expression_of(each), on) for each, on in alternatives])


def _in_next_iteration(expression: Expression, depth: int = 4) -> set[Expression]:
    """What `expression` can be on the paths that do not leave the loop."""
    known = _alternatives.get(internals.tracer(), {})
    symbol = next((each for each in expression.free_symbols if each in known), None)
    if symbol is None or depth == 0:
        return {expression}
    options = [expression.subs(symbol, value) for value, goes_on in known[symbol] if goes_on]
    return {each for option in options for each in _in_next_iteration(option, depth - 1)}


def join(
    first: Sequence[Expression],
    second: Sequence[Expression],
    kinds: Sequence[Hashable] | None = None,
) -> Layout:
    """The layout that holds both lists of sizes.

    With `kinds`, exactly the sizes whose kind is not None get a group, and only those of one kind
    can share it.
    """
    changes = [sympy.expand(new - old) for old, new in zip(first, second, strict=True)]
    kinds = kinds or [None if change == 0 else True for change in changes]
    sizes = [Size(size) for size in first]
    leaders: list[int] = []
    varying = [place for place, kind in enumerate(kinds) if kind is not None]
    for place in sorted(varying, key=lambda at: (_magnitude(changes[at]), _typical(first[at]))):
        for group, leader in enumerate(leaders):
            factor = kinds[leader] == kinds[place] and _ratio(changes[place], changes[leader])
            if factor and internals.is_tracked(offset := first[place] - factor * first[leader]):
                sizes[place] = Size(sympy.expand(offset), factor, group)
                break
        else:
            sizes[place] = Size(0, 1, len(leaders))
            leaders.append(place)
    bounds = [min(map(internals.lower_bound, (first[at], second[at]))) for at in leaders]
    return Layout(sizes, [max(bound, 0) for bound in bounds])


def _magnitude(expression: Expression) -> Expression:
    """An order in which a size comes before its multiples."""
    return sum(abs(_typical(term)) for term in sympy.Add.make_args(expression))


def _typical(expression: Expression) -> Expression:
    return expression.subs(dict.fromkeys(expression.free_symbols, 2))


def _ratio(change: Expression, unit: Expression) -> Expression | None:
    if change == unit:
        return sympy.Integer(1)
    if unit == 0 or not (change.is_polynomial() and unit.is_polynomial()):
        return None
    ratio = sympy.cancel(change / unit)
    return ratio if _is_positive_invariant(ratio) else None


def _is_positive_invariant(expression: Expression) -> bool:
    coefficients = expression.as_coefficients_dict().values()
    is_whole = expression.is_polynomial() and all(each.is_Integer for each in coefficients)
    return is_whole and all(each > 0 for each in coefficients) and internals.is_tracked(expression)


@dataclass(frozen=True)
class _Place:
    """One size of a carried tensor, or a carried integer, in the latest run of a loop's body."""

    carry: int
    axis: int
    assumed: Growth | None
    start: Expression
    # None for a variable that the loop is the first to set.
    before: Expression | None
    after: Expression

    def regular_growth(self, changing: set[Expression]) -> Growth | None:
        """The constant step by which it changes, if no run has contradicted one."""
        if self.before is None or (self.assumed and not self.assumed.exact):
            return None
        steps = {sympy.expand(each - self.before) for each in _in_next_iteration(self.after)}
        step = steps.pop() if len(steps) == 1 else None
        if step is None or (self.assumed and self.assumed.step != step):
            return None
        if not self.assumed and step.free_symbols & changing:
            return None
        is_counter = self.axis == VALUE and step.is_Integer
        return Growth(step, exact=True) if is_counter or _is_positive_invariant(step) else None

    def lower_bound(self) -> int | None:
        """It drops to 1, then to 0 and then away, so that few runs are needed to find it."""
        bound = self.assumed.lower_bound if self.assumed and not self.assumed.exact else None
        if not self.assumed or self.assumed.exact:
            bound = internals.lower_bound(self.start)
        if bound is None:
            return None
        bound = min(bound, internals.lower_bound(self.start))
        options = _in_next_iteration(self.after)
        reached = min(map(internals.lower_bound, options), default=bound)
        if self.axis != VALUE:
            return max(bound if reached >= bound else min(reached, 1), 0)
        return None if min(bound, reached) < 0 else bound if reached >= bound else min(reached, 1)


def _places(carries: Sequence[Carry]) -> list[_Place]:
    places = []
    for index, carry in enumerate(carries):
        spec, is_new = carry.spec, carry.initial is UNSET
        if spec.scalar:
            values = carry.initial, carry.before, carry.after
            is_integer = all(type(value) in (int, torch.SymInt) for value in values)
            if is_integer:
                assumed = spec.growth.get(VALUE)
                places.append(_Place(index, VALUE, assumed, *map(expression_of, values)))
            continue
        for axis, start in enumerate(map(expression_of, spec.shape)):
            before, after = (
                expression_of(each.shape[axis]) if getattr(each, "ndim", 0) else start
                for each in (carry.before, carry.after)
            )
            assumed = spec.growth.get(axis)
            if assumed or not internals.are_equal(before, after) or not internals.is_tracked(start):
                start = start if internals.is_tracked(start) else sympy.Integer(0)
                places.append(
                    _Place(index, axis, assumed, start, None if is_new else before, after)
                )
    return places


def revise(carries: Sequence[Carry]) -> list[Spec]:
    """The carried values' specs, with the strongest relations that no run has contradicted."""
    places = _places(carries)
    changing = {symbol for place in places for symbol in place.start.free_symbols}
    found = {place: place.regular_growth(changing) for place in places}
    irregular = [place for place in places if found[place] is None and place.axis != VALUE]
    layout = join(
        [place.start for place in irregular],
        [place.after for place in irregular],
        [(place.assumed and place.assumed.group,) for place in irregular],
    )
    for place, size in zip(irregular, layout.sizes, strict=True):
        was_grouped = place.assumed is not None and place.assumed.group is not None
        if was_grouped and size.factor not in (1, place.assumed and place.assumed.step):
            size = Size(0, 1, len(layout.lower_bounds) + irregular.index(place))
        found[place] = Growth(size.factor, False, size.group, place.lower_bound())
    growth: list[dict[int, Growth]] = [{} for _ in carries]
    shapes = [list(carry.spec.shape) for carry in carries]
    # Numbered in order of appearance, so that the same groups compare equal in the next run.
    numbers: dict[int, int] = {}
    for place, each in found.items():
        each = each or Growth(1, False, None, place.lower_bound())
        if each.group is not None:
            each = replace(each, group=numbers.setdefault(each.group, len(numbers)))
        growth[place.carry][place.axis] = each
        if place.axis != VALUE and place.start == 0:
            shapes[place.carry][place.axis] = 0
    return [
        carry.spec if own == carry.spec.growth else replace(carry.spec, shape=tuple(to), growth=own)
        for carry, own, to in zip(carries, growth, shapes, strict=True)
    ]


def at_any_iteration(specs: Sequence[Spec]) -> Layout:
    """The sizes with which a loop's body is entered."""
    axes = [
        (expression_of(start), spec.growth.get(axis))
        for spec in specs
        for axis, start in enumerate(spec.shape)
    ]
    members: dict[int, list[tuple[Expression, Growth]]] = {}
    for start, growth in axes:
        if growth and growth.group is not None:
            members.setdefault(growth.group, []).append((start, growth))
    leaders = [
        min(members[group], key=lambda member: (member[1].step != 1, _typical(member[0])))
        for group in sorted(members)
    ]
    sizes = []
    for start, growth in axes:
        if growth is None or growth.group is None:
            sizes.append(Size(start, growth.step, ITERATION) if growth else Size(start))
        else:
            offset = sympy.expand(start - growth.step * leaders[growth.group][0])
            sizes.append(Size(offset, growth.step, growth.group))
    return Layout(sizes, [growth.lower_bound or 0 for _, growth in leaders])
