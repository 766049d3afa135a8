"""Move recorded nodes out of the graph being traced, into the subgraph of a loop or a branch."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

from autograph_passes._errors import StagingError
from autograph_passes.backends._torch import aliasing, internals
from autograph_passes.backends._torch.aliasing import base_of, viewed
from autograph_passes.backends._types import Checkpoint, Recording


class NodeRecording(Recording):
    """Its nodes stay in the enclosing graph until the operator that replaces them is called."""

    def __init__(self, *, is_tentative: bool = False) -> None:
        if not is_tentative:
            internals.warn_if_untested()
        self._capture = internals.Capture(is_tentative=is_tentative)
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

    def suits_stock_operators(self) -> bool:
        """Their autograd asks for the gradients of running statistics, and fails."""
        return not any(map(internals.updates_statistics, self.nodes))

    def set_outputs(self, tensors: Sequence[torch.Tensor]) -> None:
        self.output_nodes = [internals.node_of(tensor) for tensor in tensors]


class NodeCheckpoint(NodeRecording, Checkpoint):
    """Until it is stopped, it changes nothing about how the code is traced."""

    def __init__(self) -> None:
        super().__init__(is_tentative=True)

    def keep(self) -> None:
        """Leave the nodes in the graph."""
        self._capture.resume(is_tentative=True)

    def can_be_undone(self) -> bool:
        """Reshaping in place has changed the traced tensor itself."""
        return _reshaped_in_place(self) is None

    def discard(self) -> None:
        """Erase the nodes, but for those of a tensor that lives on, as in an `lru_cache`."""
        own = {node for node in self.nodes if not internals.is_erased(node)}
        writes = [
            (node, x) for node in own for x in map(base_of, internals.written_arguments(node))
        ]
        pending = [node for node in own if not own.issuperset(node.users)]
        kept: set[fx.Node] = set()
        while pending:
            if (node := pending.pop()) in own and node not in kept:
                kept.add(node)
                pending += [*node.all_input_nodes, *(write for write, x in writes if x is node)]
        self._capture.nodes = [node for node in self.nodes if node not in kept]
        super().discard()


class Outline:
    """The recordings of one operator, and the outer values that they use.

    An outer tensor that they change in place is `written`: the subgraphs change a copy and
    return it after their outputs, and `write_back` puts the operator's result into the original.
    """

    def __init__(self, recordings: Sequence[NodeRecording]) -> None:
        self._inside = {node for recording in recordings for node in recording.nodes}
        # What eager mode would have changed through another name, with the name's origin.
        self.stale: dict[fx.Node, str] = {}
        for recording in recordings:
            self.stale |= aliasing.check(recording.nodes, recording.output_nodes)
            if name := _reshaped_in_place(recording):
                raise StagingError(
                    f"`{name}()` reshapes a tensor from outside a traced test or loop in place. "
                    f"Write `x = x.{name.rstrip('_')}(...)` instead."
                )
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
            self._take_operands(recording.output_nodes)

    def changes(self, node: fx.Node) -> bool:
        return base_of(node) in self._changed_bases

    def _is_local(self, node: fx.Node) -> bool:
        # ONNX export fails on a tensor literal inside a subgraph, so it becomes an operand.
        return node in self._inside and not aliasing.is_constant(node)

    def mark_stale(self) -> None:
        """Pass `stale` on to the enclosing graph, once the operator is in it."""
        outer = {node: origin for node, origin in self.stale.items() if node not in self._inside}
        aliasing.mark_stale(outer)

    def _is_redone_inside(self, node: fx.Node) -> bool:
        """Operands are tensors and sizes, and a view has to follow the copy that is changed."""
        if isinstance(node.meta.get("val"), (torch.SymFloat, torch.SymBool, float, int)):
            return True
        return viewed(node) is not None and self.changes(node)

    def _find_operands(self, node: fx.Node) -> None:
        is_outer_write = node not in self._inside and internals.written_arguments(node)
        self._take_operands([viewed(node)] if is_outer_write else node.all_input_nodes)

    def _take_operands(self, nodes: Sequence[fx.Node | None]) -> None:
        for used in nodes:
            if used is None or self._is_local(used) or used in self.written:
                continue
            if internals.is_erased(used):
                raise leaked_value()
            if (first := aliasing.first_use(used)) is not used:
                self._twins[used] = first
                self._take_operands([first])
            elif self._is_redone_inside(used):
                self._find_operands(used)
            elif isinstance(size := used.meta.get("val"), torch.SymInt):
                self._twins[used] = self._sizes.setdefault(internals.expression_of(size), used)
                self.read[self._twins[used]] = None
            else:
                self.read[used] = None

    def operands(self) -> tuple[Any, ...]:
        """The values of `read`."""
        return tuple(map(internals.value_of, self.read))

    def unaliased_operands(self) -> tuple[Any, ...]:
        """The values of `read`. The stock operators refuse two in one memory: a view is copied."""
        storages = set()
        values = {}
        for node in sorted(self.read, key=lambda node: viewed(node) is not None):
            value = internals.value_of(node)
            memory = internals.storage_of(value)
            values[node] = value.clone() if memory and memory in storages else value
            storages.add(memory)
        return tuple(values[node] for node in self.read)

    def written_operands(self) -> tuple[torch.Tensor, ...]:
        return tuple(map(internals.value_of, self.written))

    def write_back(self, results: Sequence[torch.Tensor]) -> None:
        for node, result in zip(self.written, results, strict=True):
            internals.value_of(node).copy_(result)

    def subgraph(
        self,
        recording: NodeRecording,
        inputs: Sequence[fx.Node],
        *,
        sizes: Mapping[fx.Node, tuple[fx.Node, int]] | None = None,
        copy_outputs: bool = False,
    ) -> fx.GraphModule:
        """A graph from `inputs`, `written` and `read`, to the recording's outputs and `written`.

        The nodes are copied, so nothing is traced again. `sizes` names the nodes that stand for
        the size of an input along an axis.
        """
        graph, aten = fx.Graph(), torch.ops.aten
        copies: dict[fx.Node, fx.Node] = {}

        def add(target: Any, *args: Any, value: Any, **kwargs: Any) -> fx.Node:
            node = graph.call_function(target, args, kwargs)
            node.meta["val"] = value
            return node

        def cloned(node: fx.Node) -> fx.Node:
            value = node.meta["val"]
            with internals.untraced():
                value = internals.fake_tensor(value.shape, value.dtype, value.device)
            return add(aten.clone.default, node, value=value, memory_format=torch.contiguous_format)

        def copy(node: Any) -> fx.Node:
            if node not in copies:
                if node not in self._inside and internals.written_arguments(node):
                    return copy(viewed(node))
                arguments = {used: copy(used) for used in node.all_input_nodes}
                # Inside a stock operator, torch fails on `item()` of a view at a symbolic offset.
                if node.target is aten.item.default and _has_traced_offset(node.args[0]):
                    arguments = {used: cloned(each) for used, each in arguments.items()}
                copies[node] = graph.node_copy(node, arguments.__getitem__)
            return copies[node]

        operands = [*inputs, *self.written, *self.read]
        for index, node in enumerate(operands):
            copies[node] = graph.placeholder(f"arg{index}")
            copies[node].meta["val"] = internals.example_of(node)
        for node, (tensor, axis) in (sizes or {}).items():
            copies[node] = add(aten.sym_size.int, copies[tensor], axis, value=node.meta["val"])
        for node in filter(self._changed_bases.__contains__, operands):
            copies[node] = cloned(copies[node])
        copies |= {node: copies[twin] for node, twin in self._twins.items()}
        for node in filter(self._is_local, recording.nodes):
            copy(node)
            if _is_checked_fact(node):
                add(aten._assert_scalar.default, copies[node], internals.OUT_OF_RANGE, value=None)
        outputs = list(map(copy, [*recording.output_nodes, *self.written]))
        graph.output(tuple(map(cloned, outputs) if copy_outputs else outputs))
        graph.eliminate_dead_code(_has_effect)
        return internals.graph_module(graph)


def _has_effect(node: fx.Node) -> bool:
    if node.target is torch.ops.aten._assert_tensor_metadata.default:
        return False
    return node.is_impure()


def _has_traced_offset(node: Any) -> bool:
    return type(internals.example_of(node).storage_offset()) is not int


def _reshaped_in_place(recording: NodeRecording) -> str | None:
    """`x.squeeze_()` changes the one traced tensor that all paths and iterations share."""
    own = set(recording.nodes) - set(recording.input_nodes)
    for node in recording.nodes:
        name = internals.operator_name(node)
        if torch.Tag.inplace_view in getattr(node.target, "tags", ()) and name != "detach_":
            tensor = node.all_input_nodes[0]
            while tensor in own and (written := internals.written_arguments(tensor)):
                tensor = written[0]
            if tensor not in own:
                return name
    return None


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
