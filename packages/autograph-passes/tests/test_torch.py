"""What is particular to torch: shapes, indexing, writes in place, growth and modules."""

import copy
import io
import pickle

import pytest

pytest.importorskip("torch")

import torch
from beam_search import BeamSearch
from comparing import assert_equal
from exporting import DYNAMIC, assert_exports, export, operators, runner, to_onnx
from torch import nn

from autograph_passes import AutographWarning, BackendError, StagingError, convert

ROWS = ({0: DYNAMIC},)


def matrices(*lengths):
    generator = torch.Generator().manual_seed(0)
    return [(torch.randn(length, 3, generator=generator),) for length in lengths]


def rows_of_dynamic_length(x):
    total, last = 0, None
    for i, row in enumerate(x):
        if row[0] > 0:
            total = total + row * i
        last = row
    return total + last, torch.full((), len(x))


def writes_by_traced_index(x):
    table, order = torch.zeros(3, x.shape[0] + 1), torch.tensor([2, 0])
    count = 0
    for i in range(len(x)):
        table[:, i + 1] = x[i] + table[:, : i + 1].sum(1)
        table[order, i] += 1
        table[0, i : i + 2] *= 2
        if x[i, 1] > 0:
            table[1, count] = i
            count += 1
    table[2, x[:, 0].argmax()] = -1
    return table, table[..., :count].sum()


def writes_through_views_and_callees(x):
    def add_to(target, amount):
        target.add_(amount)

    state, count = torch.zeros(2, 3), torch.tensor(0)
    first = state[0]
    while count < x.shape[0]:
        add_to(first, x[count] + state[1])
        if state.sum() > 0:
            state[1] -= 1
        count += 1
    return state, first * 2, count


def grows_by_cat(x):
    kept, sums = x[:1], torch.zeros(0)
    for i in range(x.shape[0]):
        sums = torch.cat([sums, kept.sum()[None]])
        if x[i, 0] > 1.2:
            break
        if x[i, 1] > 0:
            kept = torch.cat([kept, x[i][None], x[:1]])
    return kept, sums


def branches_on_a_shape(x):
    if x.shape[1] != 3 or x.shape[0] > 100 or not 0 < len(x) < 200:
        raise ValueError("bad shape")
    if x.shape[0] == 1:
        return x.sum(0)
    return x[0] if len(x) > 4 else x[-1] * 2


def a_bound_holds_only_in_its_branch(x):
    n = int(x[0, 0] * 4)
    total = x.sum()
    if n > 0:
        total = total + torch.ones(n).sum()
    return total if n >= 0 else -total


def index_as_operand(x):
    for i in range(len(x)):
        last, scale = i + 1 == len(x), ((5 + i) / 6) ** 0.6
        mask = (x[i] > 0) | last
        x = x / (i + 1) + scale * x[i] - torch.where(last & mask, i, 2**i) * 0.1
        x = x.masked_fill(x > i + 2, i * 0.5).clamp(max=i + 1) + (i % 2 == 0) * x[0]
        x = x + torch.full((3,), scale) + torch.tensor(i) + torch.arange(i + 1).sum() * (i > 1)
        x = x.clamp(-scale, scale)
    return x


def counts_without_gradients(x):
    for _ in range(50):
        with torch.no_grad():
            x = x * torch.tensor([1.5, 2.0, 1.0])
        if x.abs().max() > 20:
            break
    return x


def index_read_from_a_tensor(x):
    order, total = x[:, 0].argsort(), x[0] * 0
    for i in range(len(x)):
        if x[i, 1] > 0:
            total = total * 2 + x[order[i]]
    return total


def crops_a_long_input(x):
    last = x if len(x) <= 5 else x[-5:]
    if len(x) > 7:
        x = x[:7]
    return last.sum(0), x.sum(0)


def compares_whole_tensors(x):
    x = x.clone()
    while not torch.equal(x, x.clamp(-1, 1)) or not x.allclose(x / 2, atol=0.1):
        x.data.mul_(0.5)
    return x


@pytest.mark.parametrize(
    "functions",
    [
        [rows_of_dynamic_length, writes_by_traced_index, writes_through_views_and_callees],
        [grows_by_cat, branches_on_a_shape, a_bound_holds_only_in_its_branch],
        [index_as_operand, counts_without_gradients],
        [index_read_from_a_tensor, crops_a_long_input, compares_whole_tensors],
    ],
    ids=lambda functions: functions[0].__name__,
)
def test_dynamic_shapes(functions):
    assert_exports(functions, matrices(4, 1, 2, 9, 6, 3, 12), ROWS)


def test_python_numbers_keep_their_precision_and_leave_dtypes_alone():
    def decay(double, half, count):
        rate = 0.1
        for i in range(count):
            double, half, count = double * rate, half * (rate + 1), count + i
            rate *= 1.01
        return double, half, count

    args = torch.ones(2).double(), torch.tensor(1.0).half(), torch.tensor(3).int()
    actual, expected = export(decay, args).module()(*args), decay(*args)
    torch.testing.assert_close(actual[0], expected[0], rtol=1e-14, atol=0)
    torch.testing.assert_close(actual[1:], expected[1:])


def test_long_range_is_one_loop_without_an_if():
    def double(x):
        for _ in range(2000):
            x = x * 2
            if x.abs().max() > 100:
                break
        return x

    found = assert_exports([double], matrices(2, 5), ROWS)
    assert (found.count("Loop"), found.count("If")) == (1, 0)
    assert len(found) < 30


@pytest.mark.slow
@pytest.mark.parametrize("grow", [False, True])
@pytest.mark.parametrize("traced_bound", [False, True])
def test_beam_search_is_one_loop(grow, traced_bound):
    model = BeamSearch(grow=grow, traced_bound=traced_bound).eval()
    sources = [torch.randint(2, 11, shape) for shape in [(2, 5), (1, 1), (1, 4), (4, 9)]]
    proto = to_onnx(model, sources[:1], ({0: DYNAMIC, 1: DYNAMIC},))
    assert operators(proto.graph).count("Loop") == 1
    run = runner(proto)
    for source in sources:
        assert_equal(run(source), model(source))


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)

    @torch.no_grad()
    def forward(self, x):
        return self.linear(x) if x.sum() > 0 else -x


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(Gate(), nn.Tanh())
        self.layers = nn.ModuleList(nn.Linear(3, 3) for _ in range(3))
        self.register_buffer("exits", torch.zeros(()))

    def forward(self, x):
        x = self.first(x)
        for layer in self.layers:
            x = layer(x)
            if x.sum() > 0:
                self.exits += 1
                break
        return x


def test_submodules_hooks_and_buffers():
    torch.manual_seed(1)
    model = Stack()
    model.first[0].register_forward_hook(lambda module, args, output: output * 3)
    eager = copy.deepcopy(model)
    exported = torch.export.export(convert(model), matrices(2)[0]).module()
    for args in matrices(*[2] * 12):
        assert_equal(exported(*args), eager(*args))
    assert 0 < exported.exits == eager.exits < 12
    assert "forward" not in vars(model.first[0])


def test_converted_module_shares_its_state_and_can_be_saved():
    model = Stack()
    converted = convert(model)
    assert isinstance(converted, Stack)
    assert list(converted.state_dict()) == list(model.state_dict())
    assert all(a is b for a, b in zip(converted.parameters(), model.parameters(), strict=True))
    assert not converted.eval().training
    assert not model.training
    assert type(model) is Stack
    for duplicate in (copy.deepcopy(converted), pickle.loads(pickle.dumps(converted))):
        assert type(duplicate) is type(converted)
        assert duplicate.exits is not model.exits
        assert_equal(duplicate(torch.ones(2, 3)), model(torch.ones(2, 3)))


def test_exported_program_can_be_saved_and_decomposed():
    inputs = matrices(4, 7)
    buffer = io.BytesIO()
    torch.export.save(export(grows_by_cat, inputs[0], ROWS), buffer)
    loaded = torch.export.load(buffer).run_decompositions().module()
    assert_equal(loaded(*inputs[1]), grows_by_cat(*inputs[1]))


def test_torch_compile_gives_right_results():
    model = Stack()
    compiled = torch.compile(convert(model), backend="aot_eager")
    for args in matrices(*[2] * 6):
        assert_equal(compiled(*args), model(*args))


def positive(x):
    if x.sum() < 10:
        assert x.sum() > 0, "must be positive"
    return x * 2


def test_traced_assert_is_checked_by_export_and_in_onnx():
    exported = export(positive, (torch.ones(2),)).module()
    assert_equal(exported(torch.full((2,), 9.0)), torch.full((2,), 18.0))
    with pytest.raises(RuntimeError, match=r"test_torch.py:\d+: assertion failed: must be pos"):
        exported(-torch.ones(2))
    run = runner(to_onnx(positive, (torch.ones(2),)))
    assert_equal(run(torch.full((2,), 9.0)), torch.full((2,), 18.0))
    with pytest.raises(Exception, match="out of data bounds"):
        run(-torch.ones(2))


def test_untested_torch_warns(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.99.0")
    with pytest.warns(AutographWarning, match="tested with torch .*, not 2.99.0"):
        export(positive, (torch.ones(2),))


@pytest.mark.parametrize("hook", ["tracer", "exporter"])
def test_broken_private_hook_is_a_clear_error(hook, monkeypatch):
    if hook == "tracer":
        monkeypatch.setattr("autograph_passes.backends._torch.internals.tracer", object)
    else:
        monkeypatch.delattr("torch.onnx._internal.exporter._ir_passes._maybe_set_opset_version")
    with pytest.raises(BackendError, match=r"private part of torch.*Install a tested version"):
        export(counts_without_gradients, (torch.ones(3),))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_jit_trace_is_refused():
    with pytest.raises(StagingError, match="only the path that the example takes"):
        torch.jit.trace(convert(Gate()), torch.ones(3))


def test_a_tensor_in_a_plain_attribute_is_carried():
    class Decoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.cache = torch.zeros(6, 3)

        def forward(self, x):
            for step in range(6):
                self.cache[step] = x[0]
                x = x + self.cache[: step + 1].sum(0)
                if x.abs().sum() > 50:
                    break
            return x

    inputs = matrices(1, 1, 1)
    exported = torch.export.export(convert(Decoder()), inputs[0]).module()
    for args in inputs:
        assert_equal(exported(*args), Decoder()(*args))


def test_batch_norm_under_a_test_updates_its_statistics():
    class Gated(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.BatchNorm1d(3)

        def forward(self, x):
            return self.norm(x) if x.sum() > 0 else x

    x, eager = torch.rand(4, 3) + 1, Gated()
    exported = torch.export.export(convert(Gated()), (x,)).run_decompositions().module()
    for sign in (1, -1, 1):
        assert_equal(exported(sign * x), eager(sign * x))
    assert_equal(exported.state_dict()["norm.running_mean"], eager.norm.running_mean)


def test_layers_on_traced_slices():
    lstm, linear = nn.LSTM(3, 2), nn.Linear(3, 6)

    def run(x):
        state, scores = (torch.zeros(1, 1, 2), torch.zeros(1, 1, 2)), linear(x)
        for t in range(x.size(0)):
            _, state = lstm(x[t : t + 1, None], state)
        if (limit := (x[0] > 0).sum()) > 1:
            scores[0, 1:limit] = -torch.inf
        return state[0], scores.softmax(-1)

    inputs = matrices(5, 2, 8, 3)
    exported = export(run, inputs[0], ROWS).module()
    for args in inputs:
        assert_equal(exported(*args), run(*args))


def test_an_if_in_a_loop_exports_under_no_grad():
    @torch.no_grad()
    def settle(x):
        while x.abs().sum() < 40:
            x = x * 2 if x.sum() > 0 else x * -3
        return x

    with torch.no_grad():
        assert {"Loop", "If"} <= set(assert_exports([settle], matrices(2, 2, 2)))


def test_a_literal_is_plain_until_it_is_written_to():
    def scale(x):
        ids = torch.tensor([4, 2])
        name = "four" if ids.tolist() == [4, 2] and (ids > 0).all() else "other"
        ids[:1].sub_((x[0, 0] > 0) * 9)
        return x * len(name) if (ids > 0).all() else x

    exported = export(scale, (torch.ones(1, 3),)).module()
    for x in (torch.ones(1, 3), -torch.ones(1, 3)):
        assert_equal(exported(x), scale(x))


def test_carries_that_are_never_one_tensor_may_be_written_to():
    def swaps_two_buffers(x, n):
        front, back = x + 1, x + 2
        for _ in range(n):
            front += back
            front, back = back, front
        return front, back

    def keeps_the_previous_value(x, n):
        previous, current = x * 0, x + 1
        for _ in range(n):
            previous, current = current, current + 1
        current += 1
        return previous, current

    def joins_flags(x, n):
        many, even = int(n) > 1, int(n) % 2 == 0
        return [x + flag for flag in (many ^ even, many ^ True, False | even, many & False)]

    inputs = [(torch.arange(3.0), torch.tensor(n)) for n in (2, 0, 1, 3)]
    assert_exports([swaps_two_buffers, keeps_the_previous_value, joins_flags], inputs)
