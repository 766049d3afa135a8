"""Traced once, equal to eager under jax."""

import io

import pytest

pytest.importorskip("jax")

import jax
import jax.numpy as jnp
import numpy as np
from comparing import assert_equal
from constructs import CASES, INPUTS
from random_programs import PRELUDE, StageableProgram

from autograph_passes import AutographWarning, convert

ARRAYS = [(np.float32(x), np.int32(n)) for x, n in INPUTS]


@pytest.fixture(autouse=True, scope="module")
def quick_compilation():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


def primitives(function, *args):
    """The names of the equations, those inside control flow included."""

    def walk(jaxpr):
        for equation in jaxpr.eqns:
            yield equation.primitive.name
            for inner in jax.tree.leaves(list(equation.params.values())):
                if hasattr(inner, "eqns"):
                    yield from walk(inner)

    return list(walk(jax.make_jaxpr(convert(function))(*args)))


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_construct_under_jit_and_vmap(function):
    compiled = jax.jit(convert(function)).lower(*ARRAYS[0]).compile()
    batched = jax.jit(jax.vmap(convert(function)))(*map(np.stack, zip(*ARRAYS, strict=True)))
    for index, args in enumerate(ARRAYS):
        expected = function(*args)
        assert_equal(compiled(*args), expected, args)
        assert_equal(jax.tree.map(lambda leaf: np.asarray(leaf)[index], batched), expected, args)  # noqa: B023


@pytest.mark.parametrize("seed", range(6))
def test_random_programs(seed, load):
    program = load(PRELUDE + StageableProgram(seed).source("program", depth=2)).program
    compiled = jax.jit(convert(program))
    for a in range(5):
        for b in range(5):
            assert_equal(compiled(a, b), program(a, b), (a, b))


def damped(x):
    for _ in range(2000):
        x = jnp.sin(x) * 0.9 if x > 0 else x * x
        if abs(x) < 0.05:
            break
    return x


def test_long_loop_with_a_break_stays_rolled():
    names = primitives(damped, 1.0)
    assert names.count("scan") == 1
    assert len(names) < 60


@pytest.mark.parametrize("start", [1.0, -0.7, 0.01])
def test_grad_through_branches_and_a_bounded_loop(start):
    expected = jax.grad(damped)(start)
    assert_equal(jax.jit(jax.grad(convert(damped)))(start), expected)
    assert_equal(jax.grad(jax.jit(convert(damped)))(start), expected)


def test_grad_alone_goes_through_while():
    def halve(x):
        while x > 1:
            x = x / 2
        return x

    assert jax.grad(convert(halve))(5.0) == 0.125


def test_untaken_branch_does_not_poison_the_gradient():
    root = convert(lambda x: jnp.sqrt(x) if x > 0 else -x)
    assert jax.jit(jax.grad(root))(-4.0) == -1


def recurrent(weight, inputs):
    state, outputs = jnp.zeros(3), []
    for row in inputs:
        state = jnp.tanh(state * weight + row)
        outputs.append({"state": state, "name": "step"})
    return jnp.stack([output["state"] for output in outputs])


def test_appends_become_scan_outputs():
    inputs = jnp.linspace(-1, 1, 120).reshape(40, 3)
    assert primitives(recurrent, 0.5, inputs).count("tanh") == 1
    assert_equal(jax.jit(convert(recurrent))(0.5, inputs), recurrent(0.5, inputs))

    def loss(function):
        return jax.grad(lambda weight: function(weight, inputs).sum())

    assert_equal(jax.jit(loss(convert(recurrent)))(0.5), loss(recurrent)(0.5))


def test_unrolling_a_long_loop_warns_with_the_cause():
    def pick(x):
        table = np.arange(40)
        for i in range(40):
            if x < table[i]:
                break
        return i

    with pytest.warns(AutographWarning, match=r"39 iterations .* cause on line \d+: Tracer"):
        assert jax.jit(convert(pick))(7.5) == 8


def test_a_list_that_the_loop_reads_is_carried():
    def running(inputs):
        sums = [0.0]
        for value in inputs:
            sums.append(sums[-1] + value)
        return jnp.stack(sums)

    inputs = jnp.arange(12.0)
    assert "scan" in primitives(running, inputs)
    assert_equal(jax.jit(convert(running))(inputs), running(inputs))


def test_python_numbers_stay_weak():
    def scale(x, n):
        factor = 1.0
        for _ in range(n):
            factor *= 2
        return x * factor

    assert jax.jit(convert(scale))(jnp.ones(2, jnp.bfloat16), 3).dtype == jnp.bfloat16


def test_random_keys_are_carried():
    def walk(key):
        position = 0.0
        while abs(position) < 2:
            key, step = jax.random.split(key)
            position += jax.random.normal(step)
        return position

    assert_equal(jax.jit(convert(walk))(jax.random.key(0)), walk(jax.random.key(0)))


def relu(x):
    return x if x > 0 else 0.0


def test_functions_handed_to_transforms_are_converted():
    def outer(xs):
        def step(total, x):
            if x > total:
                total = x
            return total, None

        return jax.vmap(relu)(xs), jax.lax.scan(step, 0.0, xs)[0], jax.jit(relu)(xs[0])

    assert_equal(jax.jit(convert(outer))(jnp.array([-1.0, 3.0])), (jnp.array([0, 3]), 3, 0))


def test_functions_in_lists_and_keywords_are_converted():
    def outer(x):
        return jax.lax.switch(1, [abs, relu], x), jax.lax.map(f=relu, xs=x[None])[0]

    assert_equal(jax.jit(convert(outer))(-2.0), (0, 0))


def report(x):
    for i in range(3):
        if x > i:
            print("above", i, x, sep=":")
        else:
            print(f"{x:.1f} is not above {i}")
            break
    return x


def test_print_shows_run_time_values(capsys):
    compiled = jax.jit(convert(report))
    for x in (1.5, -1.0):
        compiled(x)
        jax.effects_barrier()
        staged = capsys.readouterr().out
        report(x)
        assert staged == capsys.readouterr().out


def guarded(x):
    if x < 10:
        assert x > 0, "must be positive"
        assert x < 10
    return x


def test_traced_assert_is_checked_when_it_is_reached():
    assert_equal(jax.vmap(convert(guarded))(jnp.array([1.0, 20.0])), jnp.array([1.0, 20.0]))
    with pytest.raises(Exception, match=r"test_jax.py:\d+: assertion failed: must be positive"):
        jax.jit(convert(guarded))(-1.0).block_until_ready()


def noisy_rows(rows):
    np.random.seed(3)
    return [row + np.random.normal() for row in rows], reads_and_draws(rows)


def reads_and_draws(rows):
    stream, total = io.StringIO("123456789012"), 0
    for row in rows:
        total = total + row * int(stream.read(1)) + np.random.normal()
    return total


def completes_the_last_record(rows):
    last, records = {"value": 0.0, "next": 0.0}, []
    for value in rows:
        last["next"] = value
        last = {"value": value, "next": -1.0}
        records.append(last)
    return [record["next"] for record in records]


def makes_a_function_for_each(rows):
    scalers = []
    for row in rows:
        scalers.append(lambda x, row=row: x * row)
    return [scaler(2.0) for scaler in scalers]


def appends_every_other(rows):
    kept = []
    for index, row in enumerate(rows):
        if index % 2:
            kept.append(row)
    return jnp.stack(kept)


@pytest.mark.parametrize(
    "function",
    [noisy_rows, completes_the_last_record, makes_a_function_for_each, appends_every_other],
)
def test_a_loop_over_rows_is_unrolled_where_one_body_would_differ(function):
    rows = jnp.arange(12.0)
    assert_equal(jax.jit(convert(function))(rows), function(rows))


def test_format_and_percent_are_printed_at_run_time(capsys):
    def halve(x):
        step = 0
        while x > 1:
            x, step = x / 2, step + 1
            print("step {}".format(step), "%d: %.1f" % (step, x))  # noqa: UP031, UP032
        return x

    jax.jit(convert(halve))(4.0)
    jax.effects_barrier()
    assert capsys.readouterr().out == "step 1 1: 2.0\nstep 2 2: 1.0\n"


def test_raise_is_checked_when_it_is_reached():
    def solve(a):
        x = a
        for _ in range(20):
            if abs(x * x - a) < 1e-3:
                return x
            x = (x + a / x) / 2
        raise RuntimeError("no convergence")

    assert_equal(jax.jit(convert(solve))(90.0), solve(90.0))
    with pytest.raises(Exception, match=r"test_jax.py:\d+: RuntimeError: no convergence"):
        jax.jit(convert(solve))(-3.0).block_until_ready()
