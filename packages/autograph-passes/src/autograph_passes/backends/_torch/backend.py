"""The torch back end: branches become `cond` and loops `while_loop`, or `If` and `Loop` in ONNX."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.nn.modules.module import register_module_buffer_registration_hook

from autograph_passes._errors import StagingError
from autograph_passes.backends._protocol import Backend, Function
from autograph_passes.backends._torch import (
    aliasing,
    arithmetic,
    branches,
    checks,
    columns,
    internals,
    literals,
    loops,
    modules,
    sizes,
    values,
)
from autograph_passes.backends._torch.operands import TracedOperands
from autograph_passes.backends._torch.outlining import NodeCheckpoint, NodeRecording, leaked_value
from autograph_passes.backends._torch.slicing import ShapeBranchRecording
from autograph_passes.backends._torch.traceable_forms import UnknownRank
from autograph_passes.backends._types import (
    Body,
    Branch,
    Carry,
    Checkpoint,
    Column,
    Recording,
    Spec,
)


class _TorchBackend(Backend):
    name = "torch"
    value_needed_errors = (GuardOnDataDependentSymNode,)
    resizes = packs = True
    staged_names = columns.NAMES
    number_types = values.SYMBOLIC
    array_types = (torch.Tensor,)

    is_tracing = staticmethod(internals.is_tracing)

    def is_traced(self, value: object) -> bool:
        return issubclass(type(value), (torch.Tensor, *values.SYMBOLIC)) and internals.is_tracing()

    def describe(self, value: object) -> Spec | None:
        return values.describe(value)

    def promote(self, first: Spec, second: Spec) -> Any:
        return values.promote(first, second)

    def convert(self, value: Any, kind: type) -> Any:
        if internals.is_jit_tracing():
            raise StagingError(
                "torch.jit.trace would keep only the path that the example takes. Use "
                "torch.export.export, or torch.onnx.export with dynamo=True."
            )
        if isinstance(value, torch.Tensor):
            if not values.same_size(value.numel(), 1):
                raise RuntimeError(
                    f"{kind.__name__}() of a tensor of shape {tuple(value.shape)} is ambiguous. "
                    "Use .any() or .all(), or pick one element."
                )
            value = value.reshape(()) if value.ndim else value
            if (known := literals.known_value(value)) is not None:
                return kind(known)
        elif kind is bool:
            return _symbolic_truth(value if isinstance(value, torch.SymBool) else value != 0)
        elif isinstance(value, torch.SymInt):
            return value if kind is int else torch.sym_float(value)  # type: ignore[no-untyped-call]
        elif kind is float and isinstance(value, torch.SymFloat):
            return value
        else:
            value = values.to_tensor(value, values.describe(value) or values.FLAG)
        spec = values.describe(kind())
        assert spec is not None
        return values.from_tensor(values.to_tensor(value, replace(spec, device=value.device)), spec)

    def logical_not(self, test: Any) -> Any:
        return torch.logical_not(test) if torch.is_tensor(test) else torch.sym_not(test)  # type: ignore[no-untyped-call]

    def select(self, test: Any, first: Any, second: Any) -> Any:
        one, other = values.describe(first), values.describe(second)
        if one is None or other is None:
            raise TypeError("a traced comparison can choose only between tensors and numbers")
        spec = replace(other if one.scalar else one, dtype=values.promote(one, other))
        return branches.select(test, first, second, spec)

    def record_branch(self, test: Any, taken_if: bool) -> Recording:
        return ShapeBranchRecording() if _is_on_shapes(test) else NodeRecording()

    def cond(self, test: Any, then: Branch, otherwise: Branch, specs: Sequence[Spec]) -> list[Any]:
        return branches.cond(test, [then, otherwise], specs)

    def record_loop(self, specs: Sequence[Spec], initial: Sequence[Any], trips: Any) -> Recording:
        return loops.LoopRecording(specs, initial, trips)

    def loop(self, go: Any, body: Body) -> list[Any]:
        assert isinstance(body.recording, loops.LoopRecording)
        return body.recording.stage(go, body)

    def checkpoint(self) -> Checkpoint | None:
        return None if internals.is_jit_tracing() else NodeCheckpoint()

    def opaque(self, value: Any) -> Any:
        is_input_size = isinstance(value, torch.SymInt) and not internals.depends_on_data(value)
        is_open = is_input_size and internals.expression_of(value).free_symbols
        return values.to_tensor(value, values.COUNT) if is_open else value

    def same_size(self, first: Any, second: Any) -> bool:
        return values.same_size(first, second)

    def is_known_here(self, size: Any) -> bool:
        return internals.is_tracked(size)

    def relate_sizes(self, carries: Sequence[Carry], trips: Any) -> list[Spec | None]:
        return [*sizes.revise(carries)]

    def pack(self, parts: Sequence[Any], spec: Spec, capacity: int | None) -> Sequence[Any]:
        return columns.pack(parts, spec)

    def column_item(self, column: Column, index: Any) -> Any:
        return columns.item(column, index)

    def column_sum(self, column: Column) -> Any:
        return columns.total(column)

    def column_slice(self, column: Column, part: slice) -> Column | None:
        return columns.sliced(column, part)

    def column_array(self, column: Column) -> Any:
        return columns.as_array(column)

    def column_order(self, column: Column, descending: bool) -> Column:
        return columns.order(column, descending)

    def math(self, name: str, operands: Sequence[Any]) -> Any:
        # onnxruntime has few of these functions for 64 bits, and ONNX's Python floats have 32.
        spec = replace(values.COUNT, dtype=torch.float32)
        result = getattr(torch, "abs" if name == "fabs" else name)(
            *(values.to_tensor(operand, spec) for operand in operands)
        )
        return values.from_tensor(result, replace(spec, dtype=result.dtype))

    def staged_form(self, function: Function) -> Function | None:
        return columns.staged_form(function)

    def with_callbacks(self, function: Function, convert: Function) -> Function | None:
        module = getattr(function, "__self__", None)
        is_module = isinstance(module, torch.nn.Module)
        return modules.with_converted_forward(module, function, convert) if is_module else None

    def convert_module(self, module: object, convert: Function) -> Any:
        return (
            modules.converted_twin(module, convert) if isinstance(module, torch.nn.Module) else None
        )

    def explain(self, error: Exception) -> str | None:
        if isinstance(error, columns.UnlikeItems):
            return "the items of this list may differ in a size in which this needs them to agree."
        if isinstance(error, UnknownRank):
            return (
                "`squeeze` would drop an axis whose size is traced only if that is 1, but a graph "
                "needs one number of dimensions. Name the other axes, as in `squeeze(1)`."
            )
        if not isinstance(error, GuardOnDataDependentSymNode):
            return None
        return (
            "this needs a number or a size that is known only when the graph runs (torch: "
            f"{str(error).partition(chr(10))[0]}). If you know the answer, state it with "
            "`torch._check(...)`; otherwise use a tensor operation in its place."
        )

    def assume(self, test: Any) -> bool | None:
        return bool(test) if _is_on_shapes(test) else None

    def check(self, test: Any, message: str) -> bool:
        checks.fail_unless(test, message)
        return True

    def run(self, call: Callable[[], Any]) -> Any:
        if internals.is_jit_tracing():
            return call()
        with TracedOperands(), _final_buffer_assignments():
            result = call()
        graph = internals.tracer().graph
        nodes = list(graph.nodes)
        results = internals.nodes_of(internals.flatten(result)[0])
        used = (used for node in nodes for used in node.all_input_nodes)
        if any(map(internals.is_erased, [*results, *used])):
            raise leaked_value()
        aliasing.check(nodes, results)
        result = checks.tied_to(result, nodes)
        arithmetic.mend(graph)
        return result


@contextlib.contextmanager
def _final_buffer_assignments() -> Iterator[None]:
    """Assign each assigned buffer once more: export has noted a node that may since be gone."""
    assigned: dict[tuple[torch.nn.Module, str], None] = {}
    with register_module_buffer_registration_hook(
        lambda module, name, _: assigned.setdefault((module, name))
    ):
        yield
    for module, name in assigned:
        if (buffer := getattr(module, name, None)) is not None:
            setattr(module, name, buffer.clone())


def _is_on_shapes(test: Any) -> bool:
    return isinstance(test, torch.SymBool) and not internals.depends_on_data(test)


def _symbolic_truth(test: Any) -> Any:
    """Plain if it is certain. Not from torch's guess that a dynamic size is neither 0 nor 1."""
    outcome = internals.certain_outcome(test)
    return test if outcome is None else outcome


BACKEND = _TorchBackend()
