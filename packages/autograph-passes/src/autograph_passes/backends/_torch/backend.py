"""The torch back end: branches become `cond` and loops `while_loop`, or `If` and `Loop` in ONNX."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.nn.modules.module import register_module_buffer_registration_hook

from autograph_passes._errors import StagingError
from autograph_passes.backends._protocol import Backend, Body, Branch, Carry, Recording, Spec
from autograph_passes.backends._torch import (
    aliasing,
    arithmetic,
    branches,
    checks,
    internals,
    loops,
    sizes,
    values,
)
from autograph_passes.backends._torch.operands import TracedOperands
from autograph_passes.backends._torch.outlining import NodeRecording, leaked_value
from autograph_passes.backends._torch.slicing import ShapeBranchRecording


class TorchBackend(Backend):
    name = "torch"
    value_needed_errors = (GuardOnDataDependentSymNode,)
    resizes = resizes_freely = True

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

    def same_size(self, first: Any, second: Any) -> bool:
        return values.same_size(first, second)

    def is_known_here(self, size: Any) -> bool:
        return internals.is_tracked(size)

    def relate_sizes(self, carries: Sequence[Carry]) -> list[Spec]:
        return sizes.revise(carries)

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
    if type(test) is bool:
        return test
    outcome = internals.certain_outcome(test)
    return test if outcome is None else outcome


BACKEND = TorchBackend()
