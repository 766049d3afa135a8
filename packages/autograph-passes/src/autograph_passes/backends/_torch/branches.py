"""Stage an `if` under torch."""

import re
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from autograph_passes.backends._protocol import UNSET, Branch, Spec
from autograph_passes.backends._torch import aliasing, internals, values
from autograph_passes.backends._torch.outlining import NodeRecording, Outline

# Operations that cost next to nothing on a scalar and cannot fail.
_HARMLESS = re.compile(
    r"(add|sub|mul|neg|abs|eq|ne|lt|le|gt|ge|_*(not|and|or)_*|(logical|bitwise)_(not|and|or)"
    r"|sym_(not|size|stride|numel)|where|full|scalar_tensor|item|clone|expand|reshape)(\.\w+)?"
)

# For each trace, and each size that an `if` left open: the sizes that its branches gave, and
# whether the loop around it may go on after that branch.
_alternatives: weakref.WeakKeyDictionary[Any, dict[Any, list[tuple[Any, bool]]]] = (
    weakref.WeakKeyDictionary()
)


def possible_sizes(expression: Any) -> list[tuple[Any, bool]]:
    """The values that a size may have, each with whether the loop may go on with it."""
    known = _alternatives.get(internals.tracer(), {})
    symbol = next((each for each in expression.free_symbols if each in known), None)
    if symbol is None:
        return [(expression, True)]
    return list(
        {
            (size, goes_on and still_goes_on)
            for value, goes_on in known[symbol]
            for size, still_goes_on in possible_sizes(expression.subs(symbol, value))
        }
    )


def select(test: Any, first: Any, second: Any, spec: Spec) -> Any:
    test = values.to_tensor(test, Spec((), torch.bool, device=spec.device))
    if spec.dtype == torch.bool and second is False:
        if first is True:
            return values.fresh(test)
        return torch.logical_and(test, values.to_tensor(first, spec))
    first, second = values.to_tensor(first, spec), values.to_tensor(second, spec)
    if spec.dtype == torch.bool:
        # onnxruntime has no Where for booleans.
        return torch.logical_or(test & first, torch.logical_not(test) & second)
    return values.from_tensor(torch.where(test, first, second), spec)


def cond(test: Any, branches: Sequence[Branch], specs: Sequence[Spec]) -> list[Any]:
    recordings: list[Any] = [branch.recording for branch in branches]
    tensors = []
    sources: list[set[Any]] = [set() for _ in specs]
    for branch, recording in zip(branches, recordings, strict=True):
        with recording.resumed():
            pairs = zip(branch.outputs, specs, strict=True)
            tensors.append([values.to_tensor(value, spec) for value, spec in pairs])
            for found, tensor in zip(sources, tensors[-1], strict=True):
                found |= aliasing.sources(tensor)
            recording.set_outputs(tensors[-1])
    if not any(spec.shape for spec in specs) and all(map(_is_harmless, recordings)):
        # Computing both is cheaper than an `If`.
        first, second = (map(internals.value_of, each.output_nodes) for each in recordings)
        results = [select(test, *choice) for choice in zip(first, second, specs, strict=True)]
    else:
        results = _call_cond(test, branches, tensors, specs)
    for result, found, spec in zip(results, sources, specs, strict=True):
        aliasing.link(result, found, spec.origin)
    return results


def _call_cond(
    test: Any, branches: Sequence[Branch], tensors: list[list[torch.Tensor]], specs: Sequence[Spec]
) -> list[Any]:
    recordings: list[Any] = [branch.recording for branch in branches]
    outline = Outline(recordings)
    written = outline.written_operands()
    outputs = [
        *(_Output(first.shape, second.shape) for first, second in zip(*tensors, strict=True)),
        *(_Output(tensor.shape, tensor.shape) for tensor in written),
    ]
    packed = internals.call_operator(
        "cond",
        test if isinstance(test, torch.Tensor) else values.to_tensor(test, values.FLAG),
        *(_packing(outline.function(recording), outputs) for recording in recordings),
        (*written, *outline.read_operands()),
    )
    parts = iter(packed)
    results = [output.unpack(parts, branches) for output in outputs]
    outline.write_back(results[len(specs) :])
    for recording in reversed(recordings):
        recording.discard()
    return list(map(values.from_tensor, results, specs))


def _is_harmless(recording: NodeRecording) -> bool:
    return all(
        _HARMLESS.fullmatch(getattr(node.target, "__name__", ""))
        and not getattr(node.meta.get("val"), "shape", ())
        # A second `.item()` of an outer tensor in one graph would clash with the first.
        and (node.target is not torch.ops.aten.item.default or node.args[0] in recording.nodes)
        for node in recording.nodes
    )


class _Output:
    """One result of the operator, which loses track of sizes and strides that depend on data.

    Such a tensor crosses it flat, followed by each size on which the branches disagree.
    """

    def __init__(self, first: Sequence[Any], second: Sequence[Any]) -> None:
        self._sizes = list(zip(first, second, strict=True))
        self._open_axes = [
            axis
            for axis, sizes in enumerate(self._sizes)
            if not (values.same_size(*sizes) and internals.is_tracked(sizes[0]))
        ]
        self._is_flat = bool(self._open_axes) or any(
            type(size) is not int and internals.depends_on_data(size) for size in first
        )

    def pack(self, tensor: torch.Tensor) -> list[torch.Tensor]:
        sizes = [values.to_tensor(tensor.shape[axis], values.COUNT) for axis in self._open_axes]
        return [values.fresh(tensor.view(-1)) if self._is_flat else tensor, *sizes]

    def unpack(self, parts: Iterator[torch.Tensor], branches: Sequence[Branch]) -> torch.Tensor:
        tensor, shape = next(parts), [size for size, _ in self._sizes]
        for axis in self._open_axes:
            size = shape[axis] = next(parts).item()
            with internals.untraced():
                nonempty = all(statically_known_true(each >= 1) for each in self._sizes[axis])
            internals.assume(size >= int(nonempty))
        tensor = tensor.view(shape) if self._is_flat else tensor
        # Only now, since the view may have given a size another symbol.
        known = _alternatives.setdefault(internals.tracer(), {})
        for axis in self._open_axes:
            known[internals.expression_of(tensor.shape[axis])] = [
                (internals.expression_of(each), not branch.leaves_loop)
                for each, branch in zip(self._sizes[axis], branches, strict=True)
            ]
        return tensor


def _packing(function: Callable[..., Any], outputs: Sequence[_Output]) -> Callable[..., Any]:
    def run(*operands: Any) -> tuple[torch.Tensor, ...]:
        results = zip(outputs, function(*operands), strict=True)
        # The operator needs an output, even where the branches hold only assertions.
        parts = [part for output, tensor in results for part in output.pack(tensor)]
        return tuple(parts or [values.to_tensor(UNSET, values.FLAG)])

    return run
