"""Lists and tuples whose length depends on traced values, and values that may be None."""

import dataclasses
import functools
import itertools
import operator

import numpy as np
import pytest
from comparing import assert_equal

from autograph_passes import convert

INPUTS = [([1.0, -2.0, 3.0, 0.5], 3), ([-1.0, 5.0, -3.0, 2.0], 0), ([9.0, 4.0, 0.1, 7.0], 2)]
INPUTS += [([-1.0, -1.0, -2.0, -4.0], 4)]


@dataclasses.dataclass
class Step:
    value: object
    name: str = "step"


def reads_the_latest_until_a_break(x, n):
    sums = [x]
    for _ in range(9):
        sums.append(sums[-1] * 2 + 1)
        if abs(sums[-1]).max() > 20:
            break
    return sums[-1], sums[-2], sums[0], len(sums), sum(sums)


def note(history, value):
    if value > 0:
        history.append((value, Step(value * 2)))


def callee_appends_records_under_a_test(x, n):
    history = alias = []
    for value in x:
        note(history, value)
    total = 0.0
    for index, (value, step) in enumerate(alias):
        total = total + index * value + step.value * len(step.name)
    return total, len(alias), bool(alias), alias == []


def grows_a_tuple(x, n):
    seen = ()
    for i in range(6):
        seen += (x * i, -x)
        if i >= n:
            break
    return len(seen), seen[1], seen[n], seen[-2]


def filters_in_comprehensions(x, n):
    doubled = [value * 2 for value in x if value > 0 if n > 0]
    return (
        len(doubled),
        sum(value for value in x if value < 1),
        sum(1 for value in doubled if value > 3),
        any(value > 5 for value in doubled),
        all(value > 1 for value in x if value > 0),
        max([x[0], *doubled]),
    )


def best_is_none_until_set(x, n):
    best = None
    for value in x:
        if value > 0 and (best is None or value < best):
            best = value
    return x[0] if best is None else best + 1, best is None


def state_is_none_before_a_traced_loop(x, n):
    state = None
    for i in range(n):
        state = (x, i) if state is None else (state[0] * 2, state[1] + i)
    if state is None:
        return x, -1
    return state[0], state[1]


def reads_tables_at_traced_places(x, n):
    rates, arrays = [0.5, 0.25, 0.125, 2.0], (x, -x, x * x)
    for i in range(n):
        x = x * rates[i] + rates[-1 - i] + arrays[i % 3]
    count = int(n)
    return x, {0: 1.5, 3: 2.5}.get(count, 0.0), {True: 2, False: 3}[count > 2], count in {2: 0}


class Hypothesis:
    def __init__(self):
        self.tokens, self.score = [], None

    def __len__(self):
        return len(self.tokens)

    @property
    def summary(self):
        return len(self.tokens) + (0.5 if self.score is None else self.score)


def counts_in_properties_and_callbacks(x, n):
    hypothesis = Hypothesis()
    for value in x:
        if value > 0:
            hypothesis.tokens.append(value)
            hypothesis.score = value
    return len(hypothesis), hypothesis.summary, sum(map(len, [hypothesis.tokens, [1]]))


def searches_what_it_has_kept(x, n):
    seen = [0]
    for value in x:
        if value > 0 and int(value) % 3 not in seen:
            seen.append(int(value) % 3)
    return len(seen), int(n) in seen, seen.count(1), seen.index(max(seen))


def turns_a_path_round(x, n):
    path = []
    for value in x:
        if value > 0:
            path.insert(0, value)
    path.append(x[0])
    numbered = list(enumerate(reversed(path)))
    path.reverse()
    return path[-1], numbered[-1][0], numbered[-1][1], functools.reduce(operator.sub, path)


def unzips_its_records(x, n):
    steps = [(x, (0, x[0]))]
    for index in range(4):
        if index < n:
            steps.append((x * index, (index, x[index])))
    arrays, pairs = zip(*steps, strict=True)
    return sum(arrays), len(pairs), *[sum(column) for column in zip(*pairs, strict=True)]


def rounds_and_divides(x, n):
    count = int(n)
    rounded = round(count / 2), round(-count / 2), round(count + (count > 1))
    return *rounded, *divmod(count - 3, 2), (count - 3) >> 1, 3 << count, (count - 3) & 3


def sorts_by_traced_keys(x, n):
    beams = [(x[0] * 0, 0)]
    for step in range(2):
        found = [
            (score + x[step + at] // 4, path * 2 + at) for score, path in beams for at in (0, 1)
        ]
        beams = sorted(found, key=lambda beam: beam[0], reverse=True)[:3]
    kept = [(0, x[0])]
    for index in range(4):
        if index < n:
            kept.append((index + 1, x[index]))
    kept.sort(key=lambda pair: pair[1] > 0)
    return *[path for _, path in beams], sorted(x)[1], kept[0][0], kept[-1][0]


def stops_at_a_phrase(x, n):
    tokens = []
    for value in x:
        tokens.append(int(value > 0))
        if len(tokens) > 1 and [tokens[-2], tokens[-1]] == [0, 1]:
            break
    return tokens == [1, 0, 1], tokens != [0, 1], sum(map(abs, tokens)), all(map(bool, tokens))


def callbacks_change_their_closures(x, n):
    def counter():
        calls = [0]

        def count(value, *_):
            calls[0] += 1
            return value

        return count, calls

    items = [x[0], *[value for value in x if value > 0]]
    counters = [counter() for _ in range(5)]
    for value in map(counters[0][0], items):
        if value > 2:
            break
    list(map(counters[1][0], items))
    sorted(items, key=counters[2][0])
    functools.reduce(counters[3][0], items)
    max(items, key=counters[4][0])
    return tuple(calls[0] for _, calls in counters)


def compares_tuples(x, n):
    _, best = max((value > 0, index) for index, value in enumerate(x))
    pair = (int(n), x[0])
    return best, 1 if pair >= (3, 1.0) else 0, pair < (2,), pair != (0, -1.0), [0, n] <= [1, "a"]


def finds_the_first(x, n):
    positives = [value for value in x if value > 0]
    return (
        next((index for index, value in enumerate(x) if value > 2), -1),
        next((value * 2 for value in positives if value < 5), x[0]),
        next(value for value in [*x, x[0] * 0 + 9] if value > 4),
        next((value for value in x if value > 4), None) is None,
        next(index for index in itertools.count() if index > 3),
    )


CASES = [
    compares_tuples,
    finds_the_first,
    callbacks_change_their_closures,
    searches_what_it_has_kept,
    turns_a_path_round,
    unzips_its_records,
    rounds_and_divides,
    sorts_by_traced_keys,
    stops_at_a_phrase,
    counts_in_properties_and_callbacks,
    reads_the_latest_until_a_break,
    callee_appends_records_under_a_test,
    grows_a_tuple,
    filters_in_comprehensions,
    best_is_none_until_set,
    state_is_none_before_a_traced_loop,
    reads_tables_at_traced_places,
]


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_under_jax(function):
    jax = pytest.importorskip("jax")
    compiled = jax.jit(convert(function))
    for x, n in INPUTS:
        assert_equal(compiled(np.float32(x), n), function(np.float32(x), n), (x, n))


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_under_torch(function):
    torch = pytest.importorskip("torch")
    from exporting import export

    inputs = [(torch.tensor(x), torch.tensor(n)) for x, n in INPUTS]
    exported = export(function, inputs[0]).module()
    for args in inputs:
        assert_equal(exported(*args), function(*args), args)


@pytest.mark.slow
@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_in_onnxruntime(function):
    torch = pytest.importorskip("torch")
    from exporting import runner, to_onnx

    def as_tensors(*args):
        return [torch.zeros(()) + each for each in function(*args)]

    inputs = [(torch.tensor(x), torch.tensor(n)) for x, n in INPUTS]
    run = runner(to_onnx(as_tensors, inputs[0]))
    for args in inputs:
        assert_equal(run(*args), function(*args), args)
