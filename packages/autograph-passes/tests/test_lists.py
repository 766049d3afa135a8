"""Lists and tuples whose length depends on traced values, and values that may be None."""

import dataclasses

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


CASES = [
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
