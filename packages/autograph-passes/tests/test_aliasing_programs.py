"""Every back end gives eager's answer to a random program, or refuses it."""

import os

import pytest
from aliasing_programs import (
    AliasingProgram,
    SharedListProgram,
    SharedTensorProgram,
    is_staged_correctly,
)
from toy_backend import TOY

from autograph_passes import convert

pytestmark = pytest.mark.filterwarnings("ignore:this loop cannot be staged")

# Set AUTOGRAPH_SEEDS to search further.
SEEDS = int(os.environ.get("AUTOGRAPH_SEEDS", "0"))
ONCE_WRONG = {
    AliasingProgram: [54, 73, 381, 619, 656, 857, 1593],
    SharedListProgram: [539, 725, 1210, 1708],
}


def on_the_toy_back_end():
    return lambda program: TOY.trace(convert(program), arity=2), int


def under_jax():
    jax = pytest.importorskip("jax")
    one = jax.numpy.int32(1)
    return lambda program: jax.jit(convert(program)).lower(one, one).compile(), jax.numpy.int32


def under_torch():
    torch = pytest.importorskip("torch")
    from exporting import export

    example = torch.tensor(1), torch.tensor(2)
    return lambda program: export(program, example).module(), torch.tensor


def in_onnxruntime():
    torch = pytest.importorskip("torch")
    from exporting import runner, to_onnx

    def stage(program):
        def as_tensors(a, b):
            return [torch.tensor(0) + each for each in program(a, b)]

        try:
            return runner(to_onnx(as_tensors, (torch.tensor(1), torch.tensor(2))))
        except torch.onnx.OnnxExporterError as error:
            raise error.__cause__ from None

    return stage, torch.tensor


@pytest.mark.timeout(0)
@pytest.mark.parametrize(
    ("generator", "back_end", "count"),
    [
        (AliasingProgram, on_the_toy_back_end, 150),
        (AliasingProgram, under_jax, 8),
        (AliasingProgram, under_torch, 8),
        (SharedListProgram, on_the_toy_back_end, 150),
        (SharedTensorProgram, under_torch, 12),
        *(
            pytest.param(generator, back_end, SEEDS or count, marks=pytest.mark.slow)
            for generator, back_end, count in [
                (AliasingProgram, on_the_toy_back_end, 2000),
                (AliasingProgram, under_jax, 200),
                (AliasingProgram, under_torch, 100),
                (AliasingProgram, in_onnxruntime, 20),
                (SharedListProgram, on_the_toy_back_end, 2000),
                (SharedTensorProgram, under_torch, 200),
            ]
        ),
    ],
)
def test_no_wrong_answer(generator, back_end, count, load):
    stage, as_input = back_end()
    staged = 0
    for seed in dict.fromkeys([*range(count), *ONCE_WRONG.get(generator, [])]):
        source = generator(seed).source()
        try:
            staged += is_staged_correctly(load(source).program, stage, as_input)
        except Exception as error:
            error.add_note(f"seed {seed}:{source}")
            raise
    assert staged >= count / 4
