"""Turn recorded nodes into functions that torch's `cond` and `while_loop` operators accept."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

from autograph_passes._errors import StagingError
from autograph_passes.backends._protocol import Recording
from autograph_passes.backends._torch import aliasing, internals
from autograph_passes.backends._torch.aliasing import base_of, viewed
from autograph_passes.backends._torch.values import fresh


class NodeRecording(Recording):
    """Its nodes stay in the enclosing graph until the operator that replaces them is called."""

    def __init__(self) -> None:
        internals.warn_if_untested()
        self._capture = internals.Capture()
        self.input_nodes: list[fx.Node] = []
        self.output_nodes: list[fx.Node] = []

    @property
    def nodes(self) -> list[fx.Node]:
        return self._capture.nodes

    def stop(self) -> None:
        self._capture.pause()

    def discard(self) -> None:
        self._capture.erase()

    @contextlib.contextmanager
    def resumed(self) -> Iterator[None]:
        self._capture.resume()
        try:
            yield
        finally:
            self._capture.pause()

    def set_outputs(self, tensors: Sequence[torch.Tensor]) -> None:
        self.output_nodes = [internals.node_of(fresh(tensor)) for tensor in tensors]


class Outline:
    """The recordings of one operator, and the outer values that they use.

    An outer tensor that they change in place is `written`: the functions change a copy and
    return it after their outputs, and `write_back` puts the operator's result into the original.
    """

    def __init__(self, recordings: Sequence[NodeRecording]) -> None:
        self._inside = {node for recording in recordings for node in recording.nodes}
        for recording in recordings:
            aliasing.check(recording.nodes, recording.output_nodes)
            _refuse_reshaping_in_place(recording)
        self._changed_bases = dict.fromkeys(
            base_of(argument)
            for recording in recordings
            for node in recording.nodes
            for argument in internals.written_arguments(node)
        )
        self.written = [node for node in self._changed_bases if not self._is_local(node)]
        self.read: dict[fx.Node, None] = {}
        # Nodes of one size share an operand: the operators would give two the same name.
        self._sizes: dict[Any, fx.Node] = {}
        self._twins: dict[fx.Node, fx.Node] = {}
        for recording in recordings:
            for node in recording.nodes:
                if self._is_local(node) and node not in recording.input_nodes:
                    self._find_operands(node)

    def changes(self, node: fx.Node) -> bool:
        return base_of(node) in self._changed_bases

    def _is_local(self, node: fx.Node) -> bool:
        # ONNX export fails on a tensor literal inside a subgraph, so it becomes an operand.
        is_literal = node.op == "get_attr" and torch.is_tensor(internals.value_of(node))
        return node in self._inside and not is_literal

    def _is_redone_inside(self, node: fx.Node) -> bool:
        """Operands are tensors and sizes, and a view has to follow the copy that is changed."""
        if isinstance(node.meta.get("val"), (torch.SymFloat, torch.SymBool, float, int)):
            return True
        return viewed(node) is not None and self.changes(node)

    def _find_operands(self, node: fx.Node) -> None:
        is_outer_write = node not in self._inside and internals.written_arguments(node)
        for used in [viewed(node)] if is_outer_write else node.all_input_nodes:
            if used is None or self._is_local(used) or used in self.written:
                continue
            if internals.is_erased(used):
                raise leaked_value()
            if self._is_redone_inside(used):
                self._find_operands(used)
            elif isinstance(size := used.meta.get("val"), torch.SymInt):
                self._twins[used] = self._sizes.setdefault(internals.expression_of(size), used)
                self.read[self._twins[used]] = None
            else:
                self.read[used] = None

    def read_operands(self, taken: Sequence[Any] = ()) -> tuple[Any, ...]:
        """The values of `read`. The operators refuse two in one memory, so a view is copied."""
        storages = {internals.storage_of(value) for value in taken}
        values = {}
        for node in sorted(self.read, key=lambda node: viewed(node) is not None):
            value = internals.value_of(node)
            memory = internals.storage_of(value)
            values[node] = value.clone() if memory and memory in storages else value
            storages.add(memory)
        return tuple(values[node] for node in self.read)

    def written_operands(self) -> tuple[torch.Tensor, ...]:
        return tuple(fresh(internals.value_of(node)) for node in self.written)

    def write_back(self, results: Sequence[torch.Tensor]) -> None:
        for node, result in zip(self.written, results, strict=True):
            internals.value_of(node).copy_(result)

    def function(self, recording: NodeRecording) -> Callable[..., tuple[Any, ...]]:
        """From the recording's inputs, `written` and `read`, to its outputs and `written`."""
        operands = [*recording.input_nodes, *self.written, *self.read]
        steps = [node for node in recording.nodes if node not in operands]
        facts = set(filter(_is_checked_fact, steps))
        attributes = {node: internals.value_of(node) for node in steps if node.op == "get_attr"}

        def run(*values: Any) -> tuple[Any, ...]:
            results = dict(zip(operands, values, strict=True)) | attributes
            results |= {node: results[twin] for node, twin in self._twins.items()}
            for node in filter(self._changed_bases.__contains__, operands):
                results[node] = results[node].clone()

            def result_of(node: Any) -> Any:
                if node not in results:
                    if node not in self._inside and internals.written_arguments(node):
                        return result_of(viewed(node))
                    args, kwargs = fx.node.map_arg((node.args, node.kwargs), result_of)
                    if node.target is torch.ops.aten.item.default:
                        # Inside an operator, torch fails on a view at a symbolic offset.
                        args = (args[0].clone(),) if _has_traced_offset(args[0]) else args
                    results[node] = node.target(*args, **kwargs)
                return results[node]

            for node in steps:
                value = result_of(node)
                if node in facts:
                    internals.assume(value)
            changed = [fresh(results[node]) for node in self.written]
            return (*map(result_of, recording.output_nodes), *changed)

        return run


def _has_traced_offset(tensor: Any) -> bool:
    return type(tensor.storage_offset()) is not int


def _refuse_reshaping_in_place(recording: NodeRecording) -> None:
    """`x.squeeze_()` changes the one traced tensor that all paths and iterations share."""
    own = set(recording.nodes) - set(recording.input_nodes)
    for node in recording.nodes:
        name = getattr(node.target, "__name__", "").partition(".")[0]
        if torch.Tag.inplace_view in getattr(node.target, "tags", ()) and name != "detach_":
            tensor = node.all_input_nodes[0]
            while tensor in own and (written := internals.written_arguments(tensor)):
                tensor = written[0]
            if tensor not in own:
                raise StagingError(
                    f"`{name}()` reshapes a tensor from outside a traced test or loop in place. "
                    f"Write `x = x.{name.rstrip('_')}(...)` instead."
                )


def _is_checked_fact(node: fx.Node) -> bool:
    """Whether `node` is the condition of a `torch._check`, which leaves no node of its own."""
    value = node.meta.get("val")
    if not isinstance(value, torch.SymBool) or node.users:
        return False
    return internals.depends_on_data(value) and statically_known_true(value)


def leaked_value() -> StagingError:
    return StagingError(
        "a tensor made under a traced test is used after it, but was stored where the carried "
        "state cannot see it. Keep it in a variable, a list, a dict or an attribute, or describe "
        "the object that holds it with autograph_passes.register_state."
    )
