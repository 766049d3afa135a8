"""Stage an `if` under torch."""

import weakref
from collections.abc import Sequence
from typing import Any

import torch

from autograph_passes.backends._protocol import UNSET, Branch, Spec
from autograph_passes.backends._torch import internals, values
from autograph_passes.backends._torch.outlining import NodeRecording, Outline

# Operations that cost next to nothing on a scalar and cannot fail.
_HARMLESS = frozenset(
    "add sub mul neg abs eq ne lt le gt ge not_ and_ or_ sym_not sym_size sym_stride sym_numel "
    "logical_not logical_and logical_or bitwise_not __and__ __or__ where full scalar_tensor item "
    "clone expand reshape".split()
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
        return torch.logical_and(test, values.to_tensor(first, spec))
    first, second = values.to_tensor(first, spec), values.to_tensor(second, spec)
    if spec.dtype == torch.bool:
        # onnxruntime has no Where for booleans.
        return torch.logical_or(test & first, torch.logical_not(test) & second)
    return values.from_tensor(torch.where(test, first, second), spec)


def cond(test: Any, branches: Sequence[Branch], specs: Sequence[Spec]) -> list[Any]:
    recordings: list[Any] = [branch.recording for branch in branches]
    tensors = []
    for branch, recording in zip(branches, recordings, strict=True):
        with recording.resumed():
            pairs = zip(branch.outputs, specs, strict=True)
            tensors.append([values.to_tensor(value, spec) for value, spec in pairs])
            recording.set_outputs(tensors[-1])
    if not any(spec.shape for spec in specs) and all(map(_is_harmless, recordings)):
        # Computing both is cheaper than an `If`.
        first, second = (map(internals.value_of, each.output_nodes) for each in recordings)
        return [select(test, *choice) for choice in zip(first, second, specs, strict=True)]

    outline = Outline(recordings)
    if not specs and not outline.written:
        # The operator needs an output, and the branches may still hold assertions.
        for recording in recordings:
            with recording.resumed():
                recording.set_outputs([values.to_tensor(UNSET, values.FLAG)])
        outline = Outline(recordings)
    written = outline.written_operands()
    results = internals.higher_order("cond")(
        test if isinstance(test, torch.Tensor) else values.to_tensor(test, values.FLAG),
        *map(outline.function, recordings),
        (*written, *outline.read_operands()),
    )
    changed = results[len(results) - len(written) :]
    outline.write_back([_sized_like(new, old, old, branches) for new, old in zip(changed, written)])
    for recording in reversed(recordings):
        recording.discard()
    return [
        values.from_tensor(_sized_like(result, first, second, branches), spec)
        for result, first, second, spec in zip(results, *tensors, specs, strict=False)
    ]


def _is_harmless(recording: NodeRecording) -> bool:
    return all(
        getattr(node.target, "__name__", "").partition(".")[0] in _HARMLESS
        and not getattr(node.meta.get("val"), "shape", ())
        for node in recording.nodes
    )


def _sized_like(
    result: torch.Tensor, first: torch.Tensor, second: torch.Tensor, branches: Sequence[Branch]
) -> torch.Tensor:
    """The operator forgets any size that depends on data, even if both branches agree on it."""
    shape = []
    for size, *given in zip(result.shape, first.shape, second.shape, strict=True):
        if values.same_size(*given) and internals.is_tracked(given[0]):
            shape.append(given[0])
            continue
        shape.append(size)
        _alternatives.setdefault(internals.tracer(), {})[internals.expression_of(size)] = [
            (internals.expression_of(each), not branch.leaves_loop)
            for each, branch in zip(given, branches, strict=True)
        ]
    forgotten = [
        (old, new)
        for old, new in zip(result.shape, shape, strict=True)
        if internals.expression_of(old) != internals.expression_of(new)
    ]
    for old, new in forgotten:
        internals.assume(old == new)
    return result.view(shape) if forgotten else result
