"""Converted code against CPython, on seeded random programs."""

import itertools
import os

import pytest
from random_programs import PRELUDE, PlainProgram, StageableProgram
from toy_backend import TOY

from autograph_passes import convert, passes, to_code

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning")

# Set AUTOGRAPH_SEEDS to search further.
SEEDS = int(os.environ.get("AUTOGRAPH_SEEDS", "300"))
QUICK_SEEDS = 100
INPUTS = list(itertools.product((0, 1, 4), repeat=3))


def seeds(one_in, quick=QUICK_SEEDS):
    return [
        pytest.param(seed, marks=[pytest.mark.slow] * (seed >= quick // one_in))
        for seed in range(SEEDS // one_in)
    ]


def outcome(function, *args):
    log = []
    try:
        result = function(log, *args)
    except Exception as error:
        result = type(error)
    return result, [late_value(entry) if callable(entry) else entry for entry in log]


def late_value(closure):
    try:
        return closure()
    except NameError:
        return NameError


def assert_same(original, rewritten):
    for args in INPUTS:
        assert outcome(rewritten, *args) == outcome(original, *args), args


@pytest.mark.parametrize("seed", seeds(one_in=1))
def test_plain_values_give_the_same_results_effects_and_exceptions(seed, load, in_trace):
    original = load(PRELUDE + PlainProgram(seed).source("program")).program
    assert_same(original, convert(original))


@pytest.mark.parametrize("seed", seeds(one_in=5))
def test_each_pass_keeps_the_meaning_by_itself(seed, load):
    module = load(PRELUDE + PlainProgram(-seed).source("program"))
    for chosen in [*([each] for each in passes.ALL), passes.ALL]:
        namespace = dict(vars(module))
        exec(to_code(module.program, passes=chosen), namespace)
        assert_same(module.program, namespace["program"])


@pytest.mark.parametrize("seed", seeds(one_in=2, quick=40))
def test_traced_once_equals_eager_on_every_input(seed, load):
    original = load(PRELUDE + StageableProgram(seed).source("program")).program
    staged = TOY.trace(convert(original), arity=2)
    for args in itertools.product(range(5), repeat=2):
        assert staged(*args) == original(*args), args
