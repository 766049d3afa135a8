"""Converted loops equal eager ones on a CUDA device. The CPU runs the same checks."""

import numpy as np
import pytest
import torch

from autograph_passes import convert

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
STARTS = [[0.5, -0.25, 1.0], [40.0, 1.0, -2.0], [-3.0, -1.0, 0.01]]


def amplify(x):
    steps, scale = 0, 1.0
    for _ in range(200):
        x = x * 1.5 if x.sum() > 0 else x * -1.25
        steps, scale = steps + 1, scale / 2
        if abs(x).max() > 50:
            break
    return x * scale, steps


class History(torch.nn.Module):
    """Writes by a traced index, and grows a tensor, over a dynamic length."""

    def forward(self, x):
        table, kept = torch.zeros_like(x), x[:1]
        for i in range(len(x)):
            table[i] = x[: i + 1].sum()
            if x[i] > 0 and i != 1:
                kept = torch.cat([kept, table[i][None]])
        amplified, steps = amplify(x)
        return table, kept, amplified + steps


@pytest.mark.parametrize("device", DEVICES)
def test_torch_export(device):
    inputs = [torch.tensor(start, device=device) for start in [*STARTS, STARTS[0] * 3]]
    program = torch.export.export(
        convert(History()), (inputs[0],), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)
    )
    assert "while_loop" in str(program.graph)
    for x in inputs:
        results = program.module()(x)
        assert {result.device.type for result in results} == {device}
        torch.testing.assert_close(results, History()(x))


@pytest.mark.parametrize("device", DEVICES)
def test_jax_jit_vmap_and_grad(device):
    jax = pytest.importorskip("jax")
    try:
        place = jax.devices(device)[0]
    except RuntimeError:
        pytest.skip("needs a GPU: this jax has no CUDA support")
    starts = jax.device_put(np.array(STARTS, "float32"), place)
    amplified, steps = jax.jit(jax.vmap(convert(amplify)))(starts)
    assert amplified.devices() == {place}
    gradient = jax.jit(jax.grad(convert(lambda x: amplify(x)[0].sum())))
    for index, start in enumerate(starts):
        expected, expected_steps = amplify(start)
        np.testing.assert_allclose(amplified[index], expected, rtol=1e-5)
        assert steps[index] == expected_steps
        eager_gradient = jax.grad(lambda x: amplify(x)[0].sum())(start)
        np.testing.assert_allclose(gradient(start), eager_gradient, rtol=1e-5)
