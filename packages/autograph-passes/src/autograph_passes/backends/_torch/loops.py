"""Stage a loop under torch.

The operator's carried tensors keep their shapes. One that grows is carried as a buffer of its
largest size and a length, and the body sees the filled part.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from autograph_passes._errors import StagingError
from autograph_passes.backends._protocol import Body, Growth, Spec
from autograph_passes.backends._torch import aliasing, internals, values
from autograph_passes.backends._torch.branches import possible_sizes, select
from autograph_passes.backends._torch.outlining import NodeRecording, Outline


def growth(before: Any, after: Any) -> Growth | None:
    start = internals.expression_of(before)
    steps = [
        (size - start, goes_on) for size, goes_on in possible_sizes(internals.expression_of(after))
    ]
    growing = {step for step, _ in steps if step != 0}
    if len(growing) > 1 and all(step.is_Integer and step > 0 for step in growing):
        growing = {max(growing)}
    if len(growing) != 1 or not (largest := growing.pop()).is_nonnegative:
        return None
    size = internals.size_from(largest, like=after)
    if not internals.is_tracked(size):
        return None
    return Growth(size, exact=all(step == largest for step, goes_on in steps if goes_on))


@dataclass
class _Carry:
    """One of the user's values, as the tensors that the operator carries for it."""

    spec: Spec
    trips: Any

    def capacity(self, axis: int) -> Any:
        size, growth = self.spec.shape[axis], self.spec.growth.get(axis)
        return size + growth.step * self.trips if growth else size

    def stand_ins(self) -> list[torch.Tensor]:
        shape = [self.capacity(axis) for axis in range(len(self.spec.shape))]
        lengths = [torch.empty((), dtype=torch.int64) for _ in self.spec.growth]
        return [torch.empty(shape, dtype=self.spec.dtype, device=self.spec.device), *lengths]

    def pack(self, value: Any) -> list[torch.Tensor]:
        tensor = values.to_tensor(value, self.spec)
        lengths = [values.to_tensor(tensor.shape[axis], values.COUNT) for axis in self.spec.growth]
        for axis in self.spec.growth:
            missing = list(tensor.shape)
            missing[axis] = self.capacity(axis) - missing[axis]
            internals.assume(missing[axis] >= 0)
            tensor = torch.cat([tensor, tensor.new_zeros(missing)], axis)
        return [tensor, *lengths]

    def unpack(self, tensors: Sequence[torch.Tensor], iteration: Any = None) -> Any:
        tensor, *lengths = tensors
        for (axis, growth), length in zip(self.spec.growth.items(), lengths, strict=True):
            start = self.spec.shape[axis]
            # Sizes that follow from the iteration are known to equal each other.
            exact = growth.exact and iteration is not None
            size: Any = start + growth.step * iteration if exact else length.item()
            for fact in (size >= 0, size >= start, size <= self.capacity(axis)):
                internals.assume(fact)
            tensor = tensor.narrow(axis, 0, size)
        return values.from_tensor(tensor, self.spec)


class LoopRecording(NodeRecording):
    def __init__(self, specs: Sequence[Spec], initial: Sequence[Any], trips: Any) -> None:
        # Never below 2, so that it says nothing of `trips` and leaves the iteration open.
        is_long = trips is None or statically_known_true(trips >= 2)
        room = trips if is_long else torch.sym_max(trips, 2)  # type: ignore[no-untyped-call]
        super().__init__()
        self._initial, self._trips = initial, trips
        self._carries = [_Carry(spec, room) for spec in specs]
        counter, going = torch.empty((), dtype=torch.int64), torch.empty((), dtype=torch.bool)
        self._counter = counter
        self._stand_ins = [carry.stand_ins() for carry in self._carries]
        flat = [counter, going, *(tensor for group in self._stand_ins for tensor in group)]
        self.input_nodes = [internals.node_of(tensor) for tensor in flat]
        self.iteration = counter.item()
        internals.assume(self.iteration >= 0)
        if room is not None:
            internals.assume(self.iteration < room)
        self.inputs = [
            carry.unpack(group, self.iteration)
            for carry, group in zip(self._carries, self._stand_ins, strict=True)
        ]

    def _pack(self, count: torch.Tensor, go: Any, carried: Sequence[Any]) -> list[torch.Tensor]:
        if self._trips is not None:
            within = count < self._trips
            go = within if go is True else select(go, within, False, values.FLAG)
        pairs = zip(self._carries, carried, strict=True)
        packed = [tensor for carry, value in pairs for tensor in carry.pack(value)]
        return [count, values.to_tensor(go, values.FLAG), *packed]

    def stage(self, go: Any, body: Body) -> list[Any]:
        if internals.expression_of(self.iteration).is_Integer:
            self.discard()
            raise StagingError("the shapes in this loop's body agree in only one iteration.")
        with self.resumed():
            later = [aliasing.sources(value) for value in body.outputs]
            self.set_outputs(self._pack(self._counter + 1, body.go_on, body.outputs))
        outline = Outline([self])
        firsts = [aliasing.sources(value) for value in self._initial]
        sources = [first | then for first, then in zip(firsts, later, strict=True)]
        changed = self._changed_carries(outline, sources)
        start = self._pack(torch.zeros((), dtype=torch.int64), go, self._initial)
        internals.mend_onnx_opsets()
        results = internals.call_operator(
            "while_loop",
            lambda count, going, *rest: going.clone(),
            outline.function(self),
            (*map(values.fresh, start), *outline.written_operands()),
            outline.read_operands(),
        )
        outline.write_back(results[len(start) :])
        self.discard()
        finals = iter(results[2:])
        outputs = []
        for index, (carry, group) in enumerate(zip(self._carries, self._stand_ins, strict=True)):
            outputs.append(carry.unpack([next(finals) for _ in group]))
            aliasing.link(outputs[-1], sources[index], carry.spec.origin, changed[index])
        return outputs

    def _changed_carries(self, outline: Outline, sources: list[set[Any]]) -> list[bool]:
        """Which are written to in place. Such a write must not be meant for another tensor too."""
        changed = [outline.changes(internals.node_of(group[0])) for group in self._stand_ins]
        read = set(map(aliasing.base_of, outline.read))
        for carry, own, is_changed in zip(self._carries, sources, changed, strict=True):
            others = read.union(*(each for each in sources if each is not own))
            if own.intersection(outline.written) or (is_changed and own & others):
                raise aliasing.refusal(carry.spec.origin)
        return changed
