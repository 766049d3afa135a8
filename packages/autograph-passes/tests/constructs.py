"""One tiny function for each construct. Each takes a float vector `x` and an integer scalar `n`.

They use only what jax arrays and torch tensors have in common.
"""

import collections
import dataclasses
import functools
import itertools
import math
import types

from autograph_passes import do_not_convert, register_state

CASES = []
# Between them they take every path of every case. The first is the one that is traced.
INPUTS = [
    ([1.0, 2.0, 3.0, 4.0], 2),
    ([-1.0, -2.0, -3.0, -4.0], 0),
    ([0.5, -0.25, 9.0, -8.5], 3),
    ([30.0, 1.0, -2.0, 0.0], 1),
    ([0.0, 0.125, 0.0, 0.0], 7),
    ([-0.5, 6.0, 0.25, -7.0], -3),
]


def case(function):
    CASES.append(function)
    return function


@case
def if_elif_else(x, n):
    if x.sum() > 20:
        y = x / 2
    elif x.sum() > 0:
        y = x + 1
    else:
        y = -x
    return y


@case
def early_returns(x, n):
    if n > 2:
        return x, n
    x = x.reshape(2, 2)
    if x.sum() < 0:
        if n == 0:
            return x.reshape(4) * 2, n + 1
        x = x - 1
    return x.reshape(4) * 3, n * 2


@case
def returns_numbers(x, n):
    if x[0] > 0:
        return 1
    return -1


@case
def while_loop(x, n):
    steps = 0
    while abs(x).sum() < 25:
        x = x * 2
        steps += 1
    return x, steps


@case
def while_true_with_return(x, n):
    while True:
        x = x * 3
        if abs(x).max() > 50:
            return x


@case
def while_turns_traced(x, n):
    count, total = 0, 0.0
    while total < 10:
        total = total + (1 if count < 2 else abs(x).max() + 1)
        count += 1
    return total, count


@case
def while_with_walrus_and_else(x, n):
    while (size := abs(x).max()) < 20:
        x = x * 2
        if size == 4:
            break
    else:
        x = -x
    return x, size


@case
def traced_range(x, n):
    total = 0
    for i in range(n):
        total = total + x * i
    return total + 0 * x


@case
def range_with_start_and_steps(x, n):
    total = 0
    for i in range(n, -2, -2):
        total += i // 2 + i % 3
    for i in range(1, 9, abs(n) + 1):
        total += i
    for i in reversed(range(n)):
        total = total * 2 + i
    return total, len(range(n))


@case
def long_range_with_break(x, n):
    for i in range(2000):  # noqa: B007
        x = x * 1.5
        if abs(x).max() > 100:
            break
    return x, i


@case
def continue_break_and_else(x, n):
    found = -1
    for i in range(4):
        if x[i] < 0:
            continue
        if x[i] > 3:
            found = i
            break
        n = n + 1
    else:
        n = n * 10
    return found, n


@case
def return_from_nested_loops(x, n):
    for i in range(4):
        for j in range(n):
            if x[i] * j > 3:
                return i * 10 + j
    return -1


@case
def endless_count(x, n):
    for i in itertools.count(1):
        if i * i > n:
            break
    return i


@case
def index_stays_plain(x, n):
    layers = [lambda v: v + 1, lambda v: v * 2, lambda v: v - 3, lambda v: v * v]
    for i in range(len(layers)):
        x = layers[i](x)
        if x.sum() > 15:
            break
    return x


@case
def counter_stays_plain(x, n):
    scales, i = [2, 3, -1, 5], 0
    while i < len(scales):
        x = x * scales[i]
        if x.sum() > 25:
            break
        i += 1
    return x


@case
def index_in_text_stays_plain(x, n):
    scales = {"layer0": 2, "layer1": 3, "layer2": 5}
    for i in range(4):
        x = x * scales.get(f"layer{i}", 1) + scales.get("layer" + str(i), 0)
        x = x + scales.get("layer%s" % i, 0) + scales.get("layer{}".format(i), 0)  # noqa: UP031, UP032
        if x.sum() > 150:
            break
    return x


@case
def index_type_is_asked(x, n):
    for i in range(4):
        x = x + (i if isinstance(i, int) else 100)
        if x.sum() > 15:
            break
    return x


@case
def merged_number_is_asked_its_type(x, n):
    count = 1 if n > 0 else 2
    for i in range(3):
        x = x + (i if type(i) is int else 100)
        if x.sum() > 15:
            break
    return x * (count if isinstance(count, int) else 100)


@case
def membership(x, n):
    return n in (0, 3), n not in [int(x[0]), 7], int(n) in {1, 2}


@case
def negative_exponent(x, n):
    for i in range(n):
        x = x + 2**-i + 10 ** (-i - 1)
    return x


@case
def generator_kept_for_later(x, n):
    scale = 1
    scaled = (x * scale for _ in range(2))
    if n > 1:
        scale = 5
    return sum(scaled)


@case
def break_in_list(x, n):
    for name, scale in {"a": 2.0, "b": -1.0, "c": 4.0}.items():
        if x.sum() < 0:
            break
        x = x * scale + len(name)
    return x


@case
def over_rows(x, n):
    table = (x[:, None] * x[None, :]).reshape(16)
    total, best, place = 0.0, table[0], 0
    for i, (value, other) in enumerate(zip(table, table * 2, strict=True)):
        total = total + other
        if value > best:
            best, place = value, i
    return total, best, place


@case
def over_few_rows_with_break(x, n):
    for value in x:
        if value < 0:
            break
    return value


@case
def state_starts_as_none(x, n):
    previous, total = None, x * 0
    for _ in range(n):
        previous = x if previous is None else previous * 2
        total = total + previous
    return total


@case
def boolean_operators(x, n):
    if (x[0] > 0 and not x[1] > 1) or n == 0:
        x = x + 100
    return x, n and n + 1, x[3] or x[1], not n


@case
def short_circuit_guards_index(x, n):
    return x[n] if 0 <= n < 4 and x[n] > -2 else x[0] * 100


@case
def chained_comparison_and_walrus(x, n):
    if -1 < x.sum() / 4 < (limit := n + 1) <= 4:
        return x * limit
    return x


@case
def builtins(x, n):
    return (
        *(min(x[0], x[1]), max(n, 2), max(x), min([x[0], 0.5, x[2]], key=abs), abs(n)),
        *(int(x[2] * 1.5), float(n) / 2, bool(n), n + len(x), any(v > 5 for v in x), all(x > 0)),
    )


def magnitude(value):
    return value if value > 0 else -value


@case
def builtins_that_call_back(x, n):
    larger = functools.reduce(lambda a, b: a if a > b else b, [x[0], x[1]])
    return larger, sum(map(magnitude, [x[2], x[3]])), max([(x[0], 0), (x[1], 1)], key=first)


def first(pair):
    return pair[0]


@case
def python_floats(x, n):
    rate, total = 1.0, 0
    for _ in range(n):
        earlier = rate
        rate *= 0.5
        total += earlier
    return x * rate, total


@case
def nested_containers(x, n):
    state = {"pair": (x, [n, 1]), "name": "kept"}
    while state["pair"][1][0] > 0:
        vector, (count, product) = state["pair"]
        state["pair"] = (vector + 1, [count - 1, product * 2])
    return state["pair"][0], state["pair"][1][1] + len(state["name"])


Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    point: Point
    label: str


@case
def new_objects(x, n):
    item = Frozen(Point(x, 0), "same")
    for i in range(n):
        item = Frozen(Point(item.point.x * 2, item.point.y + i), "same")
    return tuple(item.point)


class Counter:
    def __init__(self, start):
        self.__count = 0 if start < 2 else 10

    def __call__(self, amount):
        if amount > 0:
            self.__count += 1

    @property
    def count(self):
        return self.__count


@case
def attributes_written_by_callees(x, n):
    counter, box = Counter(n), types.SimpleNamespace(last=x[0])
    for i in range(n):
        counter(x[i % 4])
        box.last = x[i % 4]
    return counter.count, box.last


@case
def nonlocal_written_by_callee(x, n):
    calls = 0

    def note():
        nonlocal calls
        calls += 1

    while calls < n:
        note()
    if x[0] > 0:
        note()
    return calls


TALLY = {"calls": 0}


@do_not_convert
def tally():
    TALLY["calls"] += 1


@case
def global_written_by_unconverted_callee(x, n):
    TALLY["calls"] = 0
    for _ in range(n):
        tally()
    calls, TALLY["calls"] = TALLY["calls"], 0
    return calls


class Watched:
    def __getitem__(self, key):
        READS["items"] += 1

    @property
    def size(self):
        READS["sizes"] += 1


READS = collections.Counter()


def reads_since_last_asked():
    counts = READS["items"], READS["sizes"]
    READS["items"] = READS["sizes"] = 0
    return counts


@case
def global_written_by_special_methods(x, n):
    watched = Watched()
    reads_since_last_asked()
    if n > 1:
        _ = watched[0], watched.size
    return reads_since_last_asked()


class Hidden:
    """Keeps its value where no attribute leads."""

    values = {}  # noqa: RUF012

    def get(self):
        return Hidden.values[id(self)]

    def set(self, value):
        Hidden.values[id(self)] = value


register_state(Hidden, lambda self: {"value": self.get()}, lambda self, s: self.set(s["value"]))


@case
def registered_object(x, n):
    hidden = Hidden()
    hidden.set(x)
    for _ in range(n):
        hidden.set(hidden.get() + 1)
    return Hidden.values.pop(id(hidden))


def clip(value, *, low, high=3.0):
    if value < low:
        return low
    return high if value > high else value


@case
def callees_of_every_kind(x, n):
    halve = lambda v: v / 2 if v > 1 else v  # noqa: E731
    return functools.partial(clip, low=-1.0)(x[0]), halve(x[1]), clip(*[x[2]], **{"low": 0.5})  # noqa: PIE804


@case
def return_in_try_and_with(x, n):
    box = {"cleaned": 0}

    def inner():
        try:
            with memoryview(b""):
                if n > 1:
                    return x + 1
            return x - 1
        finally:
            box["cleaned"] += 1

    return inner() * box["cleaned"]


@case
def dtype_widens(x, n):
    value = n
    for _ in range(n):
        value = value / 2
    return value * 1.0


@case
def dead_temporaries_may_differ(x, n):
    if n > 1:
        scratch = "text"
        x = x + len(scratch)
    else:
        scratch = x.reshape(2, 2)
        x = x + scratch.sum()
    return x


@case
def appends_in_a_bounded_loop(x, n):
    outputs, state = [x[0]], x[0]
    for value in (x[:, None] + x[None, :]).reshape(16):
        state = state / 2 if value > 1 else state + value
        outputs.append(state)
    return outputs


@case
def flags_count_as_numbers(x, n):
    positive = large = False
    hits = 0
    if x[0] > 0:
        positive = True
    if x[0] > 0.7:
        large = True
    earlier = large
    large |= bool(n > 2)
    for i in range(4):
        hits += float(x[i]) > 0
    return positive + large, 1 - earlier, -positive, hits, {True: 2.0, False: 3.0}.get(large, 0.0)


@case
def set_before_break_and_in_else(x, n):
    for i in range(4):
        if x[i] > 5:
            result = x[i]
            break
    else:
        result = x.sum()
    return result


@case
def math_and_remainders_of_python_numbers(x, n):
    phase, total = 0.0, 0.0
    for step in range(1, n + 1):
        phase = (phase - 0.75) % 2
        total += math.floor(math.sqrt(step) * 2.2) + math.exp(-step) + phase // 0.5
    return x * phase, total


@case
def raises_on_a_path_that_no_input_takes(x, n):
    if n < 100:
        y = x * 2
    else:
        raise ValueError(f"{n} is too many")
    for i in range(n):
        if i > 50:
            raise OverflowError
        y = y + 1
    return y
