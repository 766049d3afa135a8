"""What cannot be staged is an error that names the variable, the file and the line."""

# ruff: noqa: RET503

import collections
import contextlib
import inspect
import io
import itertools
import re
import traceback

import numpy as np
import pytest

from autograph_passes import StagingError, convert

REFUSED = []


def refused(pattern, only=None):
    def add(function):
        for name in [only] if only else ["jax", "torch"]:
            REFUSED.append(pytest.param(name, function, pattern, id=f"{function.__name__}-{name}"))
        return function

    return add


def trace(framework, function):
    library = pytest.importorskip(framework)
    if framework == "jax":
        return library.make_jaxpr(convert(function))(np.ones(4, "float32"), 2)
    from exporting import export

    return export(function, (library.ones(4), library.tensor(2)))


@refused("`mode` is 'up' if the traced test holds, but 'down' if it does not")
def different_strings(x, n):
    if n > 0:  # here  # noqa: SIM108
        mode = "up"
    else:
        mode = "down"
    return x * len(mode)


@refused("the value of the expression is 'a' .* but None")
def expression_of_different_kinds(x, n):
    return "a" if n else None  # here


@refused(r"the return value is an array of shape \(2,\) .* but an array of shape \(4,\)", "jax")
def differently_shaped_returns(x, n):
    if n > 0:  # here
        return x[:2]
    return x


@refused("the return value is a tuple of length 2 .* but a tuple of length 3")
def returns_of_different_lengths(x, n):
    if n > 0:  # here
        return x, x
    return x, x, x


@refused("the return value is an array .* but None")
def falls_off_the_end(x, n):
    if n > 0:  # here
        return x


@refused("`y` is an array .* but not set .* Give it a value beforehand")
def set_in_one_branch(x, n):
    if n > 0:  # here
        y = x
    return y


@refused("`raise ValueError` ends every run of the traced code from line")
def always_raises_in_a_loop(x, n):
    for _ in range(n):
        raise ValueError("too many")  # here
    return x


@refused("an exception left the code under this traced test and was caught")
def raises_and_catches(x, n):
    try:
        if n > 0:  # here
            raise ValueError
    except ValueError:
        x = x * 0
    return x


@refused("an exception left the code under this traced test and was caught")
def raises_and_suppresses(x, n):
    with contextlib.suppress(KeyError):
        if n > 0:  # here
            x = {}["missing"]
    return x


@refused("`mode` is 'up'")
def refusal_is_swallowed(x, n):
    with contextlib.suppress(Exception):
        mode = "down"
        if n > 0:  # here
            mode = "up"
        x = x * len(mode)
    return x


@refused(r"`x` is an array of shape \(.*\) before an iteration .* but an array of shape")
def carry_changes_rank(x, n):
    while x.sum() < 100:  # here
        x = x[None] * 2
    return x


@refused(r"`x` is an array of shape \(.*\) before an iteration .* but an array of shape", "jax")
def carry_shrinks(x, n):
    for _ in range(n):  # here
        x = x[1:]
    return x


@refused("Under jax a list can grow only in a loop with a plain bound", "jax")
def appends_under_a_traced_bound(x, n):
    items = []
    for _ in range(n):  # here
        items.append(x)
    return sum(items)


@refused("jax has no array of such a length", "jax")
def stacks_after_a_traced_break(x, n):
    from jax.numpy import stack

    items = []
    for i in range(100):
        items.append(x)
        if i > n:
            break
    return stack(items)  # here


def positives(x):
    return [value for value in x if value > 0]


@refused("a traced value decides how far this search goes")
def searches_an_iterator_that_goes_on(x, n):
    values = iter([x[0], x[1], x[2]])
    found = next((value for value in values if value > 0), x[3])  # here
    return found + len(list(values))


@refused("needs keys which are single numbers")
def sorts_by_traced_tuples(x, n):
    return sorted(positives(x), key=lambda value: (value, n))[0]  # here


@refused("the length of this list depends on a traced value")
def unpacks_a_list_of_traced_length(x, n):
    _, *rest = positives(x)  # here
    return x * len(rest)


@refused("the length of this list depends on a traced value")
def compares_lists_of_traced_length(x, n):
    return x if positives(x) == positives(-x) else -x  # here


@refused("an item of this list is changed in place later")
def finishes_a_record_after_appending_it(x, n):
    records, record = [], {"value": x}
    if n > 0:  # here
        records.append(record)
    record["value"] = -x
    return sum(each["value"] for each in records)


@refused("`words` is a list of one length .* with unlike items")
def appends_different_strings(x, n):
    words = []
    if n > 0:  # here
        words += ["a", "b"]
    return x * len(words)


@refused("which object `target` is depends on this traced test")
def writes_to_a_list_chosen_inside_a_loop(x, n):
    kept, target = [x * 2], [x * 3]
    for i in range(n):  # here
        if x[i] > 0:
            target = kept
    target[0] = x * 0
    return kept[0]


@refused("whether these are the same object depends on a traced value")
def asks_whether_a_branch_replaced_an_array(x, n):
    y = x
    if n > 0:
        y = x * 2
    return x if y is x else x + y  # here


@refused("this key is a bool that depends on a traced value")
def stores_under_a_traced_flag(x, n):
    seen = {}
    seen[bool(n > 0)] = x  # here
    return seen.get(True, -x)


@refused("whether this raises ZeroDivisionError, which the program catches")
def catches_division_by_a_zero_count(x, n):
    count = 0
    for _ in range(n):
        count += 1
    try:
        return x * (6.0 / count)  # here
    except ZeroDivisionError:
        return x


@refused("whether this raises IndexError, which the program catches")
def suppresses_an_index_error(x, n):
    with contextlib.suppress(LookupError):
        x = x * [1, 2][n]  # here
    return x


@refused("whether this raises AssertionError, which the program catches")
def catches_a_traced_assertion(x, n):
    try:
        assert n > 0  # here
    except AssertionError:
        return -x
    return x


@refused("`numpy.random` is changed under a traced test")
def draws_from_the_global_generator(x, n):
    for _ in range(n):  # here
        x = x + np.random.normal()
    return x


@refused("`squeeze` would drop an axis whose size is traced", "torch")
def squeezes_a_prefix(x, n):
    total = x[0]
    for i in range(n):
        total = total + x[: i % 2 + 1].squeeze().dim()  # here
    return total


@refused("this needs a number or a size that is known only when the graph runs", "torch")
def asks_torch_for_a_traced_size(x, n):
    return x.split([n.item(), 1][: n.item()])  # here


@refused("`items` may be the same tensor as another", "torch")
def writes_to_an_appended_tensor(x, n):
    items, x = [], x + 1
    for _ in range(n):  # here
        x += 1
        items.append(x)
    return sum(items)


@refused(r"`seen\['key'\]` is 1 .* but not set")
def callee_adds_a_key(x, n):
    seen = {}
    if n > 0:  # here
        seen.update(key=1)
    return x * len(seen)


@refused("`seen` is changed under a traced test, but a graph cannot carry a set")
def changes_a_set(x, n):
    seen = set()
    if n > 0:  # here
        seen.add(1)
    return x * len(seen)


@refused("`counts` is changed under a traced test, but a graph cannot carry a ndarray")
def changes_a_numpy_array(x, n):
    counts = np.zeros(2)
    for _ in range(n):  # here
        counts[0] += 1
    return x * counts[0]


@refused("`numbers` is changed under a traced test, but a graph cannot carry a generator")
def advances_an_iterator(x, n):
    numbers = (number for number in range(5))
    if n > 0:  # here
        x = x + next(numbers)
    return x + next(numbers)


@refused("a variable holds the iterator too")
def leaves_an_iterator_part_way(x, n):
    numbers = iter([1, 2, 3])
    for number in numbers:  # here
        if number > n:
            break
    return x * sum(numbers)


@refused("which object `chosen` is depends on this traced test")
def writes_to_a_chosen_list(x, n):
    first, second = [x], [x + 1]
    chosen = second
    if n > 0:  # here
        chosen = first
    chosen[0] = x * 0
    return first[0]


@refused("which object `first` is depends on this traced test")
def writes_to_a_list_that_may_have_two_names(x, n):
    if n > 0:  # here
        first = second = [x]
    else:
        first, second = [x], [x]
    first[0] = x + 1
    return second[0]


@refused("`first` is one object .* Another name refers to it too")
def loop_gives_a_written_list_two_names(x, n):
    first, second = [x], [x]
    for _ in range(n):  # here
        first[0] = first[0] + 1
        first = second = [first[0] + second[0]]
    return first[0]


@refused("which object `latest` is depends on this traced test")
def writes_to_a_list_that_a_loop_may_have_replaced(x, n):
    latest = earliest = [x]
    for _ in range(n):  # here
        latest = [latest[0] + 1]
    latest[0] = x * 0
    return earliest[0]


@refused("`recent` is in one order .* but in another")
def reorders_an_ordered_dict(x, n):
    recent = collections.OrderedDict(a=x, b=-x)
    if n > 0:  # here
        recent.move_to_end("a")
    return list(recent.values())


@refused("`rates` is changed under a traced test, but a graph cannot carry a cycle")
def advances_an_iterator_that_hides_its_position(x, n):
    rates = itertools.cycle([1, 2])
    for _ in range(n):  # here
        x = x * next(rates)
    return x


@refused("`numbers` is changed under a traced test")
def uses_up_a_wrapped_iterator(x, n):
    numbers = itertools.islice([1, 2, 3], 2)
    if n > 0:  # here
        x = x + sum(numbers)
    return x + sum(numbers)


@refused("`rng` is changed under a traced test, but a graph cannot carry a Generator")
def draws_from_numpy(x, n):
    rng = np.random.default_rng(0)
    for _ in range(n):  # here
        x = x + rng.normal()
    return x


@refused("a traced value is never `True` or `False` itself")
def asks_for_true_by_identity(x, n):
    found = n > x[0]
    return x if found is True else -x  # here


@refused("`match` cannot test a traced value")
def matches_a_traced_flag(x, n):
    match bool(n > 0), 1:  # here
        case True, 1:
            return x
    return -x


@refused("only a `for` or a list comprehension can do")
def set_comprehension_over_a_traced_range(x, n):
    return x * len({1 for _ in range(n)})  # here


@refused("this test is traced, with `yield` under it")
def yields(x, n):
    def values():
        if n > 0:  # here
            yield x

    return list(values())


@refused("also jumps out of a `finally`")
def jumps_out_of_finally(x, n):
    for _ in range(3):
        try:
            x = x + 1
        finally:
            if n > 0:  # here
                break  # noqa: B012
    return x


@refused(r"`x` is an array of shape \(\d+,\) .* for example by padding", only="jax")
def grows_under_jax(x, n):
    from jax.numpy import concatenate

    for _ in range(n):  # here
        x = concatenate([x, x[:1]])
    return x


@refused("`y` may be the same tensor as another", only="torch")
def writes_to_a_chosen_tensor(x, n):
    y = first = x + 1
    if n > 0:  # here
        y = x * 2
    y += 1
    return first


@refused("`y` may be the same tensor as another", only="torch")
def carry_follows_a_written_tensor(x, n):
    first, y, total = x + 1, x * 2, x * 0
    while total.sum() < n:  # here
        first += 1
        total = total + y
        y = first
    return total


@refused("may be the same tensor as another", only="torch")
def gives_one_tensor_two_names(x, n):
    shared, first, second = x + 1, x * 2, x * 3
    if n > 1:  # here
        first = second = shared
    second += 1
    return first


@refused("may be the same tensor as another", only="torch")
def carry_takes_over_a_first_value(x, n):
    start = current = x + 1
    previous = x * 2
    for _ in range(n):  # here
        previous, current = current, current + 1
    previous += 1
    return start


@refused("may be the same tensor as another", only="torch")
def carries_meet_an_iteration_later(x, n):
    a, b, c, d = x + 1, x + 2, x + 3, x + 4
    for _ in range(n):  # here
        a, b = c, d
        c = d = c + 1
    a += 1
    return b


@refused("may be the same tensor as another", only="torch")
def carries_are_one_if_the_loop_never_runs(x, n):
    hidden = cell = x * 0
    for _ in range(n):  # here
        hidden, cell = hidden + 1, cell + 2
    hidden += 1
    return cell


@pytest.mark.filterwarnings("ignore:this loop cannot be staged as one loop")
@pytest.mark.parametrize(("framework", "function", "pattern"), REFUSED)
def test_refusal(framework, function, pattern):
    lines, first = inspect.getsourcelines(function)
    line = first + next(index for index, text in enumerate(lines) if "# here" in text)
    with pytest.raises(StagingError, match=rf"{re.escape(__file__)}:{line}: .*{pattern}"):
        trace(framework, function)
    # The failure leaves nothing behind.
    trace(framework, lambda x, n: x if n else -x)


def test_tensor_kept_out_of_sight_under_torch():
    def hides(x, n):
        stream = io.StringIO()
        stream.last = x
        if n > 0:
            stream.last = x + 1
        return stream.last * 2

    with pytest.raises(StagingError, match="register_state"):
        trace("torch", hides)


def test_reshaping_in_place_under_torch():
    def transposes(x, n):
        x = x.reshape(2, 2) + 1
        if n > 0:
            x.t_()
        return x

    with pytest.raises(StagingError, match=r"`t_\(\)` reshapes a tensor from outside"):
        trace("torch", transposes)


@pytest.mark.parametrize("framework", ["jax", "torch"])
def test_a_merged_number_has_no_text(framework):
    def looks_up(x, n):
        size = 1 if n > 0 else 2
        return x * {"size1": 5}.get(f"size{size}", 0)

    with pytest.raises(TypeError, match="a traced number has no text"):
        trace(framework, looks_up)


class Custom(Exception):
    pass


def fail():
    raise Custom("from a callee")


@pytest.mark.parametrize("framework", ["jax", "torch"])
def test_a_users_exception_keeps_its_type_and_lines(framework):
    def function(x, n):
        for _ in range(n):
            if x.sum() > 0:
                fail()
        return x

    with pytest.raises(Custom) as caught:
        trace(framework, function)
    lines = [frame.line for frame in traceback.extract_tb(caught.tb) if frame.filename == __file__]
    assert lines[-2:] == ["fail()", 'raise Custom("from a callee")']
    assert "under this traced test" in caught.value.__notes__[0]
