"""Each construct, traced once, equals eager under torch.export and in onnxruntime."""

import pytest

pytest.importorskip("torch")

import torch
from constructs import CASES, INPUTS
from exporting import assert_exports
from random_programs import PRELUDE, StageableProgram

TENSORS = [(torch.tensor(x), torch.tensor(n)) for x, n in INPUTS]


@pytest.mark.parametrize("start", range(0, len(CASES), 6), ids=lambda start: CASES[start].__name__)
def test_six_constructs_from(start):
    assert_exports(CASES[start : start + 6], TENSORS)


# Seed 6 has torch promote two dtypes while it traces.
@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed != 6)) for seed in range(20)]
)
def test_random_programs(seed, load):
    program = load(PRELUDE + StageableProgram(seed).source("program", depth=1)).program
    inputs = [(torch.tensor(a), torch.tensor(b)) for a in range(5) for b in range(5)]
    assert_exports([lambda a, b: [torch.tensor(0) + each for each in program(a, b)]], inputs)
