"""Stage a loop under torch."""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from autograph_passes._errors import UnsteadyState
from autograph_passes.backends._torch import (
    aliasing,
    checks,
    internals,
    onnx_export,
    operators,
    sizes,
    values,
)
from autograph_passes.backends._torch.branches import select
from autograph_passes.backends._torch.internals import expression_of
from autograph_passes.backends._torch.outlining import NodeRecording, Outline
from autograph_passes.backends._torch.sizes import ITERATION, VALUE, Layout, Size
from autograph_passes.backends._types import Body, Spec


class LoopRecording(NodeRecording):
    """A loop's body, traced on stand-ins whose changing sizes are symbols."""

    def __init__(self, specs: Sequence[Spec], initial: Sequence[Any], trips: Any) -> None:
        for spec in specs:
            # Library code asks `cache.numel() == 0`, which outside a loop the example answers.
            for size in spec.shape if spec.growth else ():
                internals.assume_example_is_not_empty(size)
        super().__init__()
        self._specs, self._initial, self._trips = specs, initial, trips
        self._layout = sizes.at_any_iteration(specs)
        self._counter = torch.empty((), dtype=torch.int64)
        self.iteration = self._counter.item()
        self._iteration_node = internals.node_of(self.iteration)
        internals.assume(self.iteration >= 0)
        if trips is not None:
            internals.assume_below(self.iteration, trips)
        self._symbols = [_unknown_size(bound) for bound in self._layout.lower_bounds]
        internals.note_staged(self.iteration, *self._symbols)
        self._symbol_nodes = list(map(internals.node_of, self._symbols))
        axes = map(self._size, self._layout.sizes)
        self._stand_ins = [
            torch.empty([*itertools.islice(axes, len(s.shape))], dtype=s.dtype, device=s.device)
            for s in specs
        ]
        self._carried_nodes = list(map(internals.node_of, self._stand_ins))
        self.input_nodes = list(self._carried_nodes)
        self.inputs = list(map(self._input, self._stand_ins, specs, initial))
        # The first run sees the sizes from before the loop, which the others will not have.
        self._context = contextlib.ExitStack()
        self._context.enter_context(internals.without_guards_on_one())
        internals.open_loops().append(self)
        self._context.callback(internals.open_loops().remove, self)

    def stop(self) -> None:
        """Go back to the enclosing graph."""
        self._context.close()
        super().stop()

    def _size(self, size: Size) -> Any:
        symbol = {**dict(enumerate(self._symbols)), ITERATION: self.iteration}.get(size.group)  # type: ignore[arg-type]
        return operators.linear(
            internals.size_from(size.offset), internals.size_from(size.factor), symbol
        )

    def _input(self, stand_in: torch.Tensor, spec: Spec, initial: Any) -> Any:
        growth = spec.growth.get(VALUE)
        if growth and growth.exact:
            return operators.linear(initial, internals.size_from(growth.step), self.iteration)
        return values.from_tensor(stand_in, spec, growth.lower_bound if growth else None)

    def stage(self, go: Any, body: Body) -> list[Any]:
        """Replace the recorded nodes by one operator, and return the final carried values."""
        if not all(expression_of(each).is_Symbol for each in (self.iteration, *self._symbols)):
            self._refuse_fixed_sizes()
        is_stock = self.suits_stock_operators() and not (
            torch.onnx.is_in_onnx_export() or any(s.group is not None for s in self._layout.sizes)
        )
        start = list(map(values.to_tensor, self._initial, self._specs))
        with self.resumed():
            later = [aliasing.sources(value) for value in body.outputs]
            ends = list(map(values.to_tensor, body.outputs, self._specs))
            has_checks = self._carry_token(ends)
            if is_stock:
                self._carry_counter(body.go_on, ends)
            else:
                self.set_outputs([values.to_tensor(body.go_on, values.FLAG), *ends])
        start += [checks.empty_token()] if has_checks else []
        outline = Outline([self])
        firsts = [aliasing.sources(value) for value in self._initial]
        later, pairs = aliasing.follow_carries(self._carried_nodes, firsts, later)
        at_any_time = pairs | aliasing.overlapping(firsts)
        always_runs = go is True and (self._trips is None or type(self._trips) is int)
        sources = [first | then for first, then in zip(firsts, later, strict=True)]
        changed = self._changed_carries(outline, sources, at_any_time)
        written = outline.written_operands()
        call = self._call_while_loop if is_stock else self._call_own_loop
        results = call(outline, go, [*start, *written], [*ends, *written])
        outline.write_back(results[len(start) :])
        if has_checks:
            checks.mark_token(results[len(self._specs)])
        bounds = [
            self._final_lower_bound(*each) for each in zip(self._initial, body.outputs, strict=True)
        ]
        self.discard()
        outputs = list(map(values.from_tensor, results, self._specs, bounds))
        for output, spec, own, is_changed in zip(
            outputs, self._specs, sources, changed, strict=True
        ):
            aliasing.link(output, own, spec.origin, is_changed)
        origins = [spec.origin for spec in self._specs]
        aliasing.link_results(outputs, pairs if always_runs else at_any_time, origins)
        outline.mark_stale()
        return outputs

    def _refuse_fixed_sizes(self) -> None:
        """The tracer has taken a size that changes for a fixed one, to make two shapes agree."""
        self.discard()
        raise UnsteadyState("the shapes in this loop's body agree in only some iterations.")

    def _carry_token(self, ends: list[torch.Tensor]) -> bool:
        """Add a carried value that depends on the body's run-time checks, if it has any."""
        token = checks.joined_tokens(self.nodes)
        if token is not None:
            earlier = torch.empty_like(token)
            self.input_nodes.append(internals.node_of(earlier))
            ends.append(earlier + token)
        return token is not None

    def _final_lower_bound(self, *ends: Any) -> int | None:
        if not all(type(each) in (int, torch.SymInt) for each in ends):
            return None
        return min(internals.lower_bound(expression_of(each)) for each in ends)

    def _may_run(self, go: Any, count: torch.Tensor) -> torch.Tensor:
        if self._trips is not None:
            within = count < self._trips
            go = within if go is True else select(go, within, False, values.FLAG)
        return values.to_tensor(go, values.FLAG)

    def _carry_counter(self, go_on: Any, ends: list[torch.Tensor]) -> None:
        """The stock operator has no counter and no bound, so both go into the carried values."""
        going, count = torch.empty((), dtype=torch.bool), self._counter + 1
        self.input_nodes[:0] = map(internals.node_of, (going, self._counter))
        self.set_outputs([self._may_run(go_on, count), count, *ends])

    def _call_while_loop(
        self, outline: Outline, go: Any, start: list[torch.Tensor], ends: list[torch.Tensor]
    ) -> list[torch.Tensor]:
        count = torch.zeros((), dtype=torch.int64)
        start = [self._may_run(go, count), count, *start]
        body = outline.subgraph(self, self.input_nodes, copy_outputs=True)
        onnx_export.install()
        return internals.add_operator(
            torch.ops.higher_order.while_loop,
            [operators.stock_loop_test(body), body],
            [tuple(map(values.fresh, start)), outline.unaliased_operands()],
            lambda: tuple(internals.fake_tensor(x.shape, x.dtype, x.device) for x in start),
        )[2:]

    def _call_own_loop(
        self, outline: Outline, go: Any, start: list[torch.Tensor], ends: list[torch.Tensor]
    ) -> list[torch.Tensor]:
        first, last = ([expression_of(s) for x in xs for s in x.shape] for xs in (start, ends))
        fixed = [Size(size) for size in first[len(self._layout.sizes) :]]
        inputs = Layout([*self._layout.sizes, *fixed], self._layout.lower_bounds)
        signature = operators.Signature.of(start, inputs=inputs, results=sizes.join(first, last))
        axes = [(node, axis) for node in self.input_nodes for axis in range(node.meta["val"].ndim)]
        leaders = {
            node: axes[inputs.leader(group)] for group, node in enumerate(self._symbol_nodes)
        }
        body = outline.subgraph(self, [self._iteration_node, *self.input_nodes], sizes=leaders)
        go = values.to_tensor(go, values.FLAG)
        onnx_export.install()
        return internals.add_operator(
            operators.LOOP,
            [body],
            [self._trips, go, tuple(start), outline.operands(), signature.terms, signature.text],
            lambda: signature.fake_tensors("results"),
        )

    def _changed_carries(
        self, outline: Outline, sources: list[set[fx.Node]], pairs: set[aliasing.Pair]
    ) -> list[bool]:
        """Which are written to in place. Such a write must not be meant for another tensor too."""
        changed = [outline.changes(node) or node in outline.stale for node in self._carried_nodes]
        read = set(map(aliasing.base_of, outline.read))
        for node in read.intersection(outline.stale):
            # The next iteration would read it.
            raise aliasing.refusal(outline.stale[node])
        paired = set(itertools.chain(*pairs))
        for at, (spec, own) in enumerate(zip(self._specs, sources, strict=True)):
            if own.intersection(outline.written) or (changed[at] and (own & read or at in paired)):
                raise aliasing.refusal(spec.origin)
        return changed


def _unknown_size(lower_bound: int) -> Any:
    """A new symbol with a node of its own, which the subgraph replaces by an input's size."""
    size = torch.empty((), dtype=torch.int64).item()
    internals.constrain(size, lower_bound)
    return size
