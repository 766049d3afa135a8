"""Stage an `if` under torch."""

import re
from collections.abc import Sequence
from typing import Any

import torch

from autograph_passes.backends._torch import (
    aliasing,
    checks,
    internals,
    onnx_export,
    operators,
    sizes,
    values,
)
from autograph_passes.backends._torch.internals import expression_of
from autograph_passes.backends._torch.outlining import NodeRecording, Outline
from autograph_passes.backends._types import Branch, Spec

# Operations that cost next to nothing on a scalar and cannot fail.
_HARMLESS = re.compile(
    r"(add|sub|mul|neg|abs|eq|ne|lt|le|gt|ge|_*(not|and|or)_*|(logical|bitwise)_(not|and|or)"
    r"|sym_(not|size|stride|numel)|where|full|scalar_tensor|item|clone|expand|reshape)(\.\w+)?"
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
    """Replace the two recordings by one operator, and return the merged values."""
    recordings: list[Any] = [branch.recording for branch in branches]
    has_checks = any(checks.has_tokens(recording.nodes) for recording in recordings)
    tensors = []
    sources: list[set[Any]] = [set() for _ in specs]
    pairs: set[aliasing.Pair] = set()
    for branch, recording in zip(branches, recordings, strict=True):
        with recording.resumed():
            outputs = list(map(values.to_tensor, branch.outputs, specs))
            own = list(map(aliasing.sources, outputs))
            sources = list(map(set.union, sources, own))
            pairs |= aliasing.overlapping(own)
            if has_checks:
                token = checks.joined_tokens(recording.nodes)
                outputs.append(checks.empty_token() if token is None else token)
            tensors.append(outputs)
            recording.set_outputs(outputs)
    if not any(spec.shape for spec in specs) and all(map(_is_harmless, recordings)):
        # Computing both is cheaper than an `If`.
        first, second = (map(internals.value_of, each.output_nodes) for each in recordings)
        merged = [_where(test, *choice) for choice in zip(first, second, strict=True)]
    else:
        merged = _call_operator(test, recordings, *tensors)
    if has_checks:
        checks.mark_token(merged.pop())
    results = []
    for index, (tensor, found, spec) in enumerate(zip(merged, sources, specs, strict=True)):
        goes_on = [not branch.leaves_loop for branch in branches]
        for axis, size in enumerate(tensor.shape):
            options = [each[index].shape[axis] for each in tensors]
            if not any(values.same_size(size, option) for option in options):
                sizes.note_alternatives(size, list(zip(options, goes_on, strict=True)))
        options = [branch.outputs[index] for branch in branches]
        if all(type(option) in (int, torch.SymInt) for option in options):
            bound = min(internals.lower_bound(expression_of(option)) for option in options)
            results.append(values.from_tensor(tensor, spec, bound))
            sizes.note_alternatives(results[-1], list(zip(options, goes_on, strict=True)))
        else:
            results.append(values.from_tensor(tensor, spec))
        aliasing.link(results[-1], found, spec.origin)
    aliasing.link_results(results, pairs, [spec.origin for spec in specs])
    return results


def _where(test: Any, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    merged: torch.Tensor = select(test, first, second, Spec((), first.dtype, device=first.device))
    return merged


def _call_operator(
    test: Any,
    recordings: Sequence[NodeRecording],
    first: list[torch.Tensor],
    second: list[torch.Tensor],
) -> list[torch.Tensor]:
    outline = Outline(recordings)
    written = outline.written_operands()
    results: list[torch.Tensor] = []
    if first or written:
        one, other = (
            [expression_of(s) for x in (*xs, *written) for s in x.shape] for xs in (first, second)
        )
        layout = sizes.join(one, other)
        signature = operators.Signature.of([*first, *written], results=layout)
        # The stock operator loses track of sizes and strides that depend on data.
        is_fixed = not (layout.lower_bounds or any(map(internals.depends_on_data, signature.terms)))
        is_stock = is_fixed and not torch.onnx.is_in_onnx_export()
        is_stock &= all(recording.suits_stock_operators() for recording in recordings)
        test = test if isinstance(test, torch.Tensor) else values.to_tensor(test, values.FLAG)
        subgraphs = [outline.subgraph(each, [], copy_outputs=is_stock) for each in recordings]
        operator: Any
        arguments: list[Any]
        if is_stock:
            operands = (*map(values.fresh, written), *outline.unaliased_operands())
            operator, arguments = torch.ops.higher_order.cond, [operands]
        else:
            operands = (*written, *outline.operands())
            operator, arguments = (
                operators.BRANCH,
                [test, operands, signature.terms, signature.text],
            )
        onnx_export.install()
        results = internals.add_operator(
            operator,
            subgraphs,
            arguments,
            lambda: signature.fake_tensors("results"),
            leading=[test] if is_stock else [],
        )
    outline.write_back(results[len(first) :])
    outline.mark_stale()
    for recording in reversed(recordings):
        recording.discard()
    return results[: len(first)]


def _is_harmless(recording: NodeRecording) -> bool:
    return all(
        _HARMLESS.fullmatch(getattr(node.target, "__name__", ""))
        and not getattr(node.meta.get("val"), "shape", ())
        # A second `.item()` of an outer tensor in one graph would clash with the first.
        and (node.target is not torch.ops.aten.item.default or node.args[0] in recording.nodes)
        for node in recording.nodes
    )
