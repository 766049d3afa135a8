"""Under torch and ONNX, a carried tensor may grow and shrink."""

import functools
import io
import subprocess
import sys

import pytest

pytest.importorskip("torch")

import torch
from comparing import assert_equal
from exporting import DYNAMIC, assert_exports, export, operators, runner, to_onnx

from autograph_passes import register_state

ROWS = ({0: DYNAMIC},)
VECTORS = [(torch.tensor(x),) for x in ([6, 9, 3], [1], [12, 7], [1, 1, 1, 1], [40, 2, 5, 8, 3])]


def drops_rows_in_nested_loops(x):
    rows, trail = torch.arange(x.shape[0]), x[:0]
    while (x > 1).any():
        keep = x > 1
        x, rows = x[keep], rows[keep]
        while (x % 2 == 0).any():
            x = torch.where(x % 2 == 0, x // 2, x)
            trail = torch.cat([trail, x + rows])
        x = x - 1
    return rows, trail


def keeps_three_rows_for_each(x):
    wide = x.repeat_interleave(3)
    while x.sum() > 5:
        keep = (x < x.max()).nonzero()[:, 0]
        wide = wide.view(x.shape[0], 3).index_select(0, keep).flatten() + 1
        x = x.index_select(0, keep)
    return x, wide


def shrinks_by_slicing(x):
    total = x[0] * 0
    while x.numel() > 0:
        total, x = total * 2 + x[0], x[1:]
    return total


def set_first_in_the_loop(x):
    for i in range(x.shape[0]):
        large = x[x > x[i]]
    return large


def grows_after_a_break(x):
    mask = torch.ones(x.shape[0] + 1)
    for _ in range(x.shape[0] + 2):
        total = (torch.cat([x, x[:1]]) * mask).sum()
        if total > 50:
            break
        x, mask = torch.cat([x, x[-1:] * 2]), torch.cat([mask, mask[:1]])
    return x, mask, total


def widens_by_broadcasting(x):
    state = torch.ones(1)
    while state.sum() < 30:
        state = state * 2 + x
    return state


def ends_once_no_row_is_left(x):
    total = x[0] * 0
    while (x >= 0).any():
        total, x = total + x.sum(), x[x > 5] - 5
    return total, (x < 0).all()


CASES = [
    ends_once_no_row_is_left,
    drops_rows_in_nested_loops,
    keeps_three_rows_for_each,
    shrinks_by_slicing,
    set_first_in_the_loop,
    grows_after_a_break,
    widens_by_broadcasting,
]


def test_exported_program_equals_eager():
    assert_exports(CASES, VECTORS, ROWS)


def test_onnx_export_equals_eager():
    run = runner(to_onnx(lambda x: [case(x) for case in CASES], VECTORS[0], ROWS))
    for args in VECTORS:
        assert_equal(run(*args), [case(*args) for case in CASES], args)


def test_program_is_saved_decomposed_and_differentiated():
    def squares(x):
        while x.sum() < 100:
            x = torch.cat([x, x[-1:] ** 2])
        return x

    buffer = io.BytesIO()
    torch.export.save(export(squares, (torch.tensor([3.0, 2.0]),), ROWS), buffer)
    loaded = torch.export.load(buffer).run_decompositions().module()
    x = torch.tensor([1.0, 1.0, 1.5], requires_grad=True)
    assert_equal(loaded(x), squares(x))
    assert_equal(*(torch.autograd.grad(f(x).sum(), x) for f in (loaded, squares)))


@pytest.mark.slow
def test_saved_program_loads_in_another_process(tmp_path):
    path = tmp_path / "program.pt2"
    torch.export.save(export(shrinks_by_slicing, VECTORS[0], ROWS), path)
    code = f"""
import torch, autograph_passes.torch
print(torch.export.load({str(path)!r}).module()(torch.tensor([1, 0, 1, 1])).item())
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert int(printed) == shrinks_by_slicing(torch.tensor([1, 0, 1, 1]))


def test_fixed_shapes_keep_the_stock_operators():
    def doubles(x):
        while x.sum() < 50:
            x = x * 2 if x[0] > 3 else x + 1
        return x

    modules = export(doubles, VECTORS[0], ROWS).graph_module.modules()
    targets = {node.target for module in modules for node in module.graph.nodes}
    higher_order = {
        each.name() for each in targets if isinstance(each, torch._ops.HigherOrderOperator)
    }
    assert higher_order == {"while_loop", "cond"}


def test_loop_body_holds_only_what_changes():
    weight = torch.randn(3, 3)

    def extends(x):
        steps, rows = 0, x
        while rows.abs().sum() < 50:
            scale = (x @ weight.T).sin() + torch.arange(x.shape[0])[:, None]
            rows = torch.cat([rows, scale])
            steps += 1
        return rows

    model = to_onnx(extends, (torch.ones(2, 3),), ROWS)
    (loop,) = (node for node in model.graph.node if node.op_type == "Loop")
    assert operators(loop.attribute[0].g) == ["Concat", "Abs", "ReduceSum", "Less"]
    assert len(loop.output) == 1
    assert_equal(runner(model)(torch.ones(4, 3)), extends(torch.ones(4, 3)))


def until_a_break(x):
    for _ in range(50):
        x = x.sin() * 3
        if x.max() > 2.9:
            break
    return x


def until_a_flag(x):
    done = False
    while not done:
        x = x.sin() * 3
        done = x.max() > 2.9
    return x


def until_empty(x):
    total = x.sum()
    while x.shape[0] > 0:
        total, x = total + x.sin().sum(), x[x < x.max()]
    return total


@pytest.mark.parametrize("function", [until_a_break, until_a_flag, until_empty])
def test_the_body_is_in_the_graph_once(function):
    x = torch.tensor([0.1, 0.3, 0.2])
    program = export(function, (x,), ROWS)
    nodes = [node for module in program.graph_module.modules() for node in module.graph.nodes]
    assert [node.target for node in nodes].count(torch.ops.aten.sin.default) == 1
    assert_equal(program.module()(x * 2), function(x * 2))


def test_an_inner_loop_starts_from_what_it_carried_before():
    class Runs:
        outer = inner = 0

    register_state(Runs, read=lambda runs: {}, write=lambda runs, state: None)
    runs = Runs()

    def nested(x):
        while x.numel() > 0:
            runs.outer += 1
            while x.min() > 0:
                runs.inner += 1
                x = torch.cat([x, x.min()[None]]) - 1
            x = x[x > 0]
        return x

    export(nested, VECTORS[0], ROWS)
    assert runs.inner < 2 * runs.outer


def test_what_the_first_iteration_leaves_out_of_sight_is_kept():
    @functools.cache
    def scales():
        table = torch.ones(3)
        table[1] = 2
        return table

    def cached(x):
        for _ in range(20):
            x = x * scales()
            if x.sum() > 30:
                break
        return x

    def reshaped(x):
        x = x + 1
        for step in range(20):
            if step == 0:
                x.unsqueeze_(0)
            x = x * 2
            if x.sum() > 30:
                break
        return x

    for function in (cached, reshaped):
        exported = export(function, (torch.ones(3),)).module()
        scales.cache_clear()
        assert_equal(exported(torch.full((3,), 0.5)), function(torch.full((3,), 0.5)))
