"""Teach torch's ONNX exporter this package's operators, with the user's export call unchanged.

The exporter has built its registry before it traces, so three of its functions are wrapped.
"""

import functools
import importlib
import importlib.util
from collections.abc import Callable, Sequence
from typing import Any

import torch

from autograph_passes.backends._torch import internals, operators

_EXPORTER = "torch.onnx._internal.exporter"
_SUBGRAPH_DOMAIN = "pkg.torch.__subgraph__"
# The name of the subgraphs made here. Only their loops are simplified.
SUBGRAPH_NAME = "autograph_passes"


def install() -> None:
    """Wrap the exporter's functions, once, if ONNX export is installed."""
    if not importlib.util.find_spec("onnxscript"):
        return
    with internals.hooks():
        _wrap(importlib.import_module(f"{_EXPORTER}._dispatching"), "dispatch", _dispatch)
        passes = importlib.import_module(f"{_EXPORTER}._ir_passes")
        _wrap(passes, "_maybe_set_opset_version", _set_opset_version)
        _wrap(torch.onnx.ONNXProgram, "optimize", _optimize)


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    if getattr(original, "wrapped_by", None) is not wrapper:
        wrapped: Any = functools.wraps(original)(lambda *a, **k: wrapper(original, *a, **k))
        wrapped.wrapped_by = wrapper
        setattr(owner, name, wrapped)


def _dispatch(original: Callable[..., Any], node: torch.fx.Node, registry: Any) -> Any:
    if node.target is operators.LOOP:
        return _loop, ""
    return (_branch, "") if node.target is operators.BRANCH else original(node, registry)


def _set_opset_version(
    original: Callable[..., None], imports: dict[str, int], domain: str, version: int | None
) -> None:
    """The exporter stamps a stock loop's test with the main opset, and fails on the mismatch."""
    original(imports, domain, 1 if domain == _SUBGRAPH_DOMAIN else version)


def _optimize(original: Callable[..., None], program: Any, *args: Any, **kwargs: Any) -> None:
    original(program, *args, **kwargs)
    importlib.import_module(f"{__package__}.onnx_loops").simplify(program.model, SUBGRAPH_NAME)


def _call(op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
    with internals.hooks():
        call_op = importlib.import_module(f"{_EXPORTER}._torchlib.ops.hop").call_op
    return call_op(op_type, *inputs, _num_outputs=outputs, **attributes)


def _calling(function: Any, inputs: Sequence[Any], arguments: Sequence[Any]) -> Any:
    """A subgraph with these inputs, which calls `function`. The optimiser inlines the call."""
    ir = importlib.import_module("onnx_ir")
    call = ir.Node(function.domain, function.name, arguments, num_outputs=len(function.outputs))
    # A subgraph's output has to be made in it, even where it is an input or an outer value.
    copies = [ir.Node("", "Identity", [value]) for value in call.outputs]
    for index, (inner, copy) in enumerate(zip(function.outputs, copies, strict=True)):
        for value, stem in [(copy.inputs[0], "result"), (copy.outputs[0], "output")]:
            value.name = f"{function.name}_{stem}_{index}"
            value.type, value.shape = inner.type, inner.shape
    outputs = [copy.outputs[0] for copy in copies]
    return ir.Graph(inputs, outputs, nodes=[call, *copies], name=SUBGRAPH_NAME)


def _as_value(value: Any) -> Any:
    return _call("Constant", value_int=value)[0] if type(value) is int else value


def _loop(body: Any, trips: Any, go: Any, carried: Any, operands: Any, *_: Any) -> Any:
    ir = importlib.import_module("onnx_ir")
    types = [
        (ir.TensorType(dtype), ir.Shape([])) for dtype in (ir.DataType.INT64, ir.DataType.BOOL)
    ]
    # The body's own shapes, not those of the first values.
    types += [(each.type, each.shape) for each in body.inputs[1 : 1 + len(carried)]]
    inputs = [
        ir.Value(name=f"{body.name}_input_{index}", type=kind, shape=shape)
        for index, (kind, shape) in enumerate(types)
    ]
    graph = _calling(body, inputs, [inputs[0], *inputs[2:], *map(_as_value, operands)])
    return _call("Loop", _as_value(trips), go, *carried, outputs=len(carried), body=graph)


def _branch(then: Any, otherwise: Any, test: Any, operands: Any, *_: Any) -> Any:
    arguments = list(map(_as_value, operands))
    first, second = (_calling(function, [], arguments) for function in (then, otherwise))
    return _call("If", test, outputs=len(then.outputs), then_branch=first, else_branch=second)
