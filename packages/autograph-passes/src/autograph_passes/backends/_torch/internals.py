"""Every use of torch's private names: the fx tracer's tables, the raw operators, one ONNX fix.

`torch.cond` and `torch.while_loop` trace their bodies with dynamo, which refuses most of what
plain Python does. So a body runs in the enclosing trace, and its nodes are then moved.
"""

import dataclasses
import functools
import importlib.util
import itertools
import sys
import warnings
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import fx

from autograph_passes._errors import AutographWarning
from autograph_passes.backends._private import private_hooks

TESTED_VERSIONS = ("2.11", "2.12", "2.13", "2.14")
_TESTED_RANGE = f"{TESTED_VERSIONS[0]} to {TESTED_VERSIONS[-1]}"
_SUBGRAPH_DOMAIN = "pkg.torch.__subgraph__"

hooks = functools.partial(private_hooks, "torch", _TESTED_RANGE)

with hooks():
    proxy_tensor: Any = importlib.import_module("torch.fx.experimental.proxy_tensor")
    _function_modes = torch._C._len_torch_function_stack
    _dispatch_modes = torch._C._len_torch_dispatch_stack
    is_jit_tracing = torch._C._is_tracing
    from torch.utils import _pytree


def is_tracing() -> bool:
    # Every call of a converted function asks, and looking for the mode is the slow part.
    if _function_modes() or _dispatch_modes():
        return proxy_tensor.get_proxy_mode() is not None or is_jit_tracing()
    return is_jit_tracing()


def untraced() -> AbstractContextManager[Any]:
    """Reasoning about sizes under this adds no nodes, and works on those of another recording."""
    context: AbstractContextManager[Any] = proxy_tensor.disable_proxy_modes_tracing()
    return context


def tracer() -> Any:
    mode = proxy_tensor.get_proxy_mode()
    return mode and mode.tracer


def call_operator(name: str, *args: Any) -> list[torch.Tensor]:
    with hooks():
        raw = getattr(torch.ops.higher_order, name)
    facts = Facts()
    results = raw(*args)
    facts.restore()
    return list(results)


def warn_if_untested() -> None:
    if ".".join(torch.__version__.split(".")[:2]) not in TESTED_VERSIONS:
        warnings.warn(
            f"autograph-passes is tested with torch {_TESTED_RANGE}, not "
            f"{torch.__version__}. Compare the exported program with the eager one.",
            AutographWarning,
            stacklevel=2,
        )


class Facts:
    """What is known now of the numbers that come from data.

    Code under a test may bound such a number, as `torch.zeros(n)` does. The tracer would hold
    the whole program to that, so `restore` takes it back.
    """

    @hooks()
    def __init__(self) -> None:
        mode = torch._guards.detect_fake_mode()
        self._env: Any = getattr(mode, "shape_env", None)
        if self._env is not None:
            ranges = self._env.var_to_range.items()
            self._ranges = {name: known for name, known in ranges if self._is_open(name)}
            self._asserts = {
                name: list(self._env.deferred_runtime_asserts.get(name, ()))
                for name in self._ranges
            }
            self._axioms = set(self._env.axioms)

    def _is_open(self, symbol: Any) -> bool:
        return self._env.is_unbacked_symint(symbol) and symbol not in self._env.replacements

    @hooks()
    def restore(self) -> None:
        env = self._env
        if env is None or not self._ranges:
            return
        # An equality may already have been substituted everywhere, so its assertion has to stay.
        replaced = {name for name in self._ranges if not self._is_open(name)}
        for name in self._ranges.keys() - replaced:
            env.var_to_range[name] = self._ranges[name]
            added = env.deferred_runtime_asserts.get(name, [])[len(self._asserts[name]) :]
            equalities = [each for each in added if each.expr.is_Equality]
            env.deferred_runtime_asserts[name] = self._asserts[name] + equalities
        for axiom in env.axioms.keys() - self._axioms:
            numbers = set(filter(env.is_unbacked_symint, axiom.free_symbols))
            if numbers and numbers <= self._ranges.keys():
                del env.axioms[axiom]
        env._version_counter += 1


class Capture:
    """The nodes that the tracer adds between `resume` and `pause`, and what it knew of them."""

    @hooks()
    def __init__(self) -> None:
        self.tracer = tracer()
        self.nodes: list[fx.Node] = []
        self._symbol_tables = [
            self.tracer.symnode_tracker.sym_node_dict,
            self.tracer.sympy_expr_tracker,
        ]
        self._own_symbols: list[dict[Any, Any]] = [{}, {}]
        self._own_tensors: list[tuple[torch.Tensor, Any]] = []
        self.resume()

    @hooks()
    def resume(self) -> None:
        for thunk in list(self._symbol_tables[0].values()):
            thunk.force()  # Or a size first used inside would get its only node there.
        self._outer_symbols = [dict(table) for table in self._symbol_tables]
        self._outer_facts = Facts()
        self._outer_memos = self._forget_known_values()
        self._outer_tensors = list(self.tracer.tensor_tracker.items())
        for table, own in zip(self._symbol_tables, self._own_symbols, strict=True):
            table.update(own)
        for tensor, slot in self._own_tensors:
            self.tracer.tensor_tracker[tensor] = slot
        self._before = next(iter(reversed(self.tracer.graph.nodes)), None)

    @hooks()
    def pause(self) -> None:
        latest = reversed(self.tracer.graph.nodes)
        self.nodes += list(itertools.takewhile(lambda node: node is not self._before, latest))[::-1]
        self._own_symbols = [dict(table) for table in self._symbol_tables]
        for table, outer in zip(self._symbol_tables, self._outer_symbols, strict=True):
            table.clear()
            table.update(outer)
        # An in-place operation, or one that does nothing, moves an outer tensor to an inner node.
        tracked = self.tracer.tensor_tracker
        moved = [(each, slot) for each, slot in self._outer_tensors if tracked[each] is not slot]
        self._own_tensors = [(each, tracked[each]) for each, _ in moved]
        for tensor, slot in moved:
            tracked[tensor] = slot
        self._forget_known_values()
        for tensor, memos in self._outer_memos:
            vars(tensor).update(memos)
        self._outer_facts.restore()
        self._outer_tensors, self._outer_memos = [], []

    def _forget_known_values(self) -> list[tuple[torch.Tensor, dict[str, Any]]]:
        """A literal's value, or an earlier `.item()`, may not hold on another path or iteration."""
        memos = []
        for tensor, slot in list(self.tracer.tensor_tracker.items()):
            if slot.constant is not None:
                self.tracer.tensor_tracker[tensor] = dataclasses.replace(slot, constant=None)
            if getattr(tensor, "constant", None) is not None:
                tensor.constant = None
            if found := {name: memo for name, memo in vars(tensor).items() if "_memo" in name}:
                memos.append((tensor, found))
                vars(tensor).update(dict.fromkeys(found))
        return memos

    def erase(self) -> None:
        for node in reversed(self.nodes):
            if not is_erased(node):
                self.tracer.graph.erase_node(node)
        self.nodes = []


def is_erased(node: fx.Node) -> bool:
    return bool(node._erased)


@hooks()
def node_of(tensor: torch.Tensor) -> fx.Node:
    node: fx.Node = proxy_tensor.get_proxy_slot(tensor, tracer()).proxy.node
    return node


def leaves(value: object) -> list[Any]:
    return _pytree.tree_leaves(value)


def nodes_of(values: Iterable[object]) -> list[fx.Node]:
    """The nodes of those values that are tensors of this trace."""
    tracked = tracer().tensor_tracker
    return [node_of(each) for each in values if isinstance(each, torch.Tensor) and each in tracked]


@hooks()
def value_of(node: fx.Node) -> Any:
    """A value that the tracer takes for the result of `node`."""
    current = tracer()
    if node.op == "get_attr":
        return functools.reduce(getattr, str(node.target).split("."), current.root)
    value, proxy = node.meta["val"], fx.Proxy(node, current)
    if isinstance(value, torch.Tensor):
        current.tensor_tracker[value] = proxy_tensor._ProxyTensor(proxy, None)
    elif isinstance(value, torch.SymInt):
        current.symnode_tracker[value] = proxy_tensor.Thunk(lambda: proxy)
    return value


def storage_of(value: Any) -> int | None:
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return None
    return int(value.untyped_storage()._cdata)


def written_arguments(node: fx.Node) -> list[fx.Node]:
    """The arguments that `node` changes in place."""
    schema = getattr(node.target, "_schema", None)
    if schema is None or not schema.is_mutable:
        return []
    given = dict(zip((each.name for each in schema.arguments), node.args, strict=False))
    given.update(node.kwargs)
    written: list[fx.Node] = []
    for argument in schema.arguments:
        if argument.alias_info and argument.alias_info.is_write:
            fx.node.map_arg(given.get(argument.name), written.append)
    return written


def expression_of(size: Any) -> Any:
    """The sympy expression of a size, plain or symbolic."""
    return importlib.import_module("sympy").sympify(size if type(size) is int else size.node.expr)


def size_from(expression: Any, like: Any) -> Any:
    """The size with this expression; `like` is any symbolic value."""
    if expression.is_Integer:
        return int(expression)
    return like.node.shape_env.create_symintnode(expression, hint=None)


def in_example(size: Any) -> int:
    """What a size that follows from the inputs' shapes is for the example inputs."""
    return int(size.node.hint)


def is_tracked(size: Any) -> bool:
    return all(each in tracer().sympy_expr_tracker for each in expression_of(size).free_symbols)


def depends_on_data(value: Any) -> bool:
    """Whether a symbolic value comes from a tensor's contents, and not from the inputs' shapes."""
    node = value.node
    return any(map(node.shape_env.is_unbacked_symint, node._expr.free_symbols))


def assume(fact: Any) -> None:
    """Tell the tracer a fact about sizes, in a way that survives the graph being traced again."""
    if fact is not True:
        torch._check(fact)  # type: ignore[no-untyped-call]
        torch.ops.aten._assert_scalar(fact, "a size or an index is out of range")


def assert_true(test: torch.Tensor, message: str) -> None:
    torch._assert_async(test, message)


def mend_onnx_opsets() -> None:
    """Let an `if` or a loop sit inside another in ONNX.

    The exporter stamps a loop's call of its test with the main opset, in a domain whose other
    nodes have version 1, and then fails on the mismatch.
    """
    if "onnxscript" not in sys.modules and not importlib.util.find_spec("onnxscript"):
        return
    with hooks():
        passes: Any = importlib.import_module("torch.onnx._internal.exporter._ir_passes")
        original = passes._maybe_set_opset_version
    if getattr(original, "__module__", None) == __name__:
        return

    def set_version(imports: dict[str, int], domain: str, version: int | None) -> None:
        original(imports, domain, 1 if domain == _SUBGRAPH_DOMAIN else version)

    passes._maybe_set_opset_version = set_version
