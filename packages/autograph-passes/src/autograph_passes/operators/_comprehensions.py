"""The operators behind a comprehension with a traced filter, or over a traced length."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from autograph_passes._state.failures import require
from autograph_passes._state.trace import open_regions, refusal, threads_with_placeholders
from autograph_passes._state.traced_items import TracedItems, has_traced_length, packed_whole
from autograph_passes.backends._registry import PLAIN_TYPES, backend_of
from autograph_passes.operators import _loops_in_python
from autograph_passes.operators._expressions import Choice
from autograph_passes.operators._sequences import indexed
from autograph_passes.operators._values import truth

_MOST_CANDIDATES = 1000


def keeps(number: int, test: Any) -> bool:
    """The comprehension's `if`. A traced one lets the element be evaluated."""
    if test is not True and test is not False and type(test := truth(test)) is not bool:
        Choice(number, test)
    return test is not False


def kept(number: int, element: Any) -> Any:
    """The element, or under a traced filter what stands for it or for nothing."""
    if not open_regions or (choice := Choice.under_way(number)) is None:
        return element
    choice.switch((element,))
    (items,) = choice.merge(())
    return items


def mapped(comprehension: Callable[[Any], Iterable[Any]], items: Any) -> Any:
    """The comprehension over `items`: as one staged loop, if their number is traced."""
    if type(items) not in PLAIN_TYPES or threads_with_placeholders:
        sequence = indexed(items)
        if sequence and backend_of(sequence.length):
            return _loops_in_python.run(_loops_in_python.gather, comprehension, sequence)
    return comprehension(items)


def first(function: Any, comprehension: Any, source: Any, is_temporary: bool, *default: Any) -> Any:
    """`next` of a generator expression over `source`, with a traced filter or a traced length."""
    if function is not next:
        return function(comprehension(source), *default)
    found = []
    for item in mapped(comprehension, source):
        found.append(item)
        if type(item) is not TracedItems:
            break
        # The search goes on past what may be the result, which would use up an iterator.
        if (isinstance(source, Iterator) and not is_temporary) or len(found) > _MOST_CANDIDATES:
            raise refusal("a traced value decides how far this search goes. Use `while` instead.")
    if not has_traced_length(found):
        return next(iter(found), *default)
    if default:
        return _loops_in_python.run(_loops_in_python.first_or, found, *default)
    require(truth(found), StopIteration, "no item was found")
    return packed_whole(found).item(0)
