"""Every use of torch's private names: the fx tracer's tables, its symbols and its operators.

`torch.cond` and `torch.while_loop` trace their bodies with dynamo, which refuses most of what
plain Python does. So a body runs in the enclosing trace, and its nodes are then moved.
"""

import contextlib
import dataclasses
import functools
import importlib
import itertools
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from operator import add, mul
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch
from torch import fx

from autograph_passes._errors import AutographWarning
from autograph_passes.backends._private import private_hooks

TESTED_VERSIONS = ("2.11", "2.12", "2.13", "2.14")
_TESTED_RANGE = f"{TESTED_VERSIONS[0]} to {TESTED_VERSIONS[-1]}"
OUT_OF_RANGE = "a size or an index is out of range"

hooks = functools.partial(private_hooks, "torch", _TESTED_RANGE)

with hooks():
    proxy_tensor: Any = importlib.import_module("torch.fx.experimental.proxy_tensor")
    _function_modes = torch._C._len_torch_function_stack
    _dispatch_modes = torch._C._len_torch_dispatch_stack
    is_jit_tracing = torch._C._is_tracing
    from torch._higher_order_ops.utils import _maybe_run_with_interpreter, reenter_make_fx
    from torch._ops import HigherOrderOperator
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.utils import _pytree
    from torch.utils._python_dispatch import _disable_current_modes
    from torch.utils._sympy.numbers import int_oo
    from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy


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


@dataclasses.dataclass
class _Notes:
    """What is known of one trace's symbols, beyond what torch keeps."""

    # The inputs' sizes that are held to be at least 1.
    not_empty: set[Any] = dataclasses.field(default_factory=set)
    # The symbols that a staged loop has introduced.
    staged: set[Any] = dataclasses.field(default_factory=set)
    # For each loop's counter, its bound.
    trips: dict[Any, Any] = dataclasses.field(default_factory=dict)
    # The recordings of the loops whose bodies are being traced.
    open_loops: list[object] = dataclasses.field(default_factory=list)


def _notes() -> _Notes:
    owner = getattr(_fake_mode(), "shape_env", None)
    if owner is None:
        return _Notes()
    notes: _Notes = vars(owner).setdefault("_autograph_passes", _Notes())
    return notes


def open_loops() -> list[object]:
    """The loops whose bodies are being traced. Each adds and removes itself."""
    return _notes().open_loops


@contextlib.contextmanager
def outside_the_trace() -> Iterator[None]:
    """Under this, operations on real tensors are computed."""
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        yield


def _fake_mode() -> Any:
    return torch._guards.detect_fake_mode()


def fake_tensor(shape: Sequence[Any], dtype: torch.dtype, device: Any) -> torch.Tensor:
    with _fake_mode():
        return torch.empty(shape, dtype=dtype, device=device)


def graph_module(graph: fx.Graph) -> fx.GraphModule:
    """A subgraph that keeps its own subgraphs.

    Export's passes for `no_grad` and `autocast` take those for unused, and delete them.
    """
    module = fx.GraphModule(tracer().root, graph)

    def delete(self: Any, name: str) -> None:
        if not any(node.target == name for node in self.graph.find_nodes(op="get_attr")):
            torch.nn.Module.__delattr__(self, name)

    # Each graph module has a class of its own.
    type(module).__delattr__ = delete  # type: ignore[method-assign]
    return module


def switches_gradients(node: fx.Node) -> bool:
    return node.target is torch._C._set_grad_enabled


@hooks()
def add_operator(
    operator: Any,
    subgraphs: Sequence[fx.GraphModule],
    arguments: Sequence[Any],
    results: Callable[[], Sequence[torch.Tensor]],
    *,
    leading: Sequence[Any] = (),
    to: Any = None,
) -> list[torch.Tensor]:
    """Add the node `operator(*leading, *subgraphs, *arguments)`, without running the subgraphs."""
    to = to or tracer()
    for subgraph in subgraphs:
        names = (f"subgraph_{number}" for number in itertools.count())
        to.root.register_module(next(n for n in names if not hasattr(to.root, n)), subgraph)
    proxies = _pytree.tree_map(to.unwrap_proxy, (*leading, *subgraphs, *arguments))
    proxy = to.create_proxy("call_function", operator, proxies, {})
    with untraced():
        values = results()
    return list(proxy_tensor.track_tensor_tree(values, proxy, constant=None, tracer=to))


@hooks()
def define_operator(
    name: str,
    subgraphs: int,
    run: Callable[..., Any],
    subgraph_inputs: Callable[..., Sequence[Any]],
    results: Callable[..., Sequence[torch.Tensor]],
) -> Any:
    """A higher-order operator whose first arguments are `subgraphs` graphs.

    `run` computes it from all its arguments. From the others, `subgraph_inputs` and `results` make
    fake values.
    """

    class Operator(HigherOrderOperator):
        def __call__(self, *args: Any) -> Any:
            # On real tensors it is plain Python, which autograd follows as usual.
            is_eager = _fake_mode() is None and not _dispatch_modes() and not is_tracing()
            return run(*args) if is_eager else super().__call__(*args)  # type: ignore[no-untyped-call]

    operator: Any = Operator(name)  # type: ignore[no-untyped-call]
    operator.py_impl(torch._C.DispatchKey.CompositeExplicitAutograd)(run)
    operator.py_impl(FakeTensorMode)(lambda mode, *args: _in_mode(mode, results, args))

    def below_autograd(*args: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return operator(*args)

    def functionalize(context: Any, *args: Any) -> Any:
        rest = context.unwrap_tensors(args[subgraphs:])
        with context.redispatch_to_next():
            graphs = map(_maybe_run_with_interpreter, args[:subgraphs])
            return context.wrap_tensors(operator(*map(context.functionalize, graphs), *rest))

    def trace(mode: Any, *args: Any) -> Any:
        rest, graphs = args[subgraphs:], []
        for function in args[:subgraphs]:
            facts = Facts()
            retrace = reenter_make_fx(function)  # type: ignore[no-untyped-call]
            graphs.append(retrace(*subgraph_inputs(*rest)))
            facts.restore()
        return tuple(add_operator(operator, graphs, rest, lambda: results(*rest), to=mode.tracer))

    operator.py_autograd_impl(below_autograd)
    operator.py_functionalize_impl(functionalize)
    operator.py_impl(proxy_tensor.ProxyTorchDispatchMode)(trace)
    return operator


def _in_mode(mode: Any, function: Callable[..., Any], args: Sequence[Any]) -> Any:
    with mode:
        return function(*args)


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
    def __init__(self, *, is_tentative: bool = False) -> None:
        self.tracer = tracer()
        self.nodes: list[fx.Node] = []
        self._symbol_tables = [
            self.tracer.symnode_tracker.sym_node_dict,
            self.tracer.sympy_expr_tracker,
        ]
        self._own_symbols: list[dict[Any, Any]] = [{}, {}]
        self._own_tensors: list[tuple[torch.Tensor, Any]] = []
        self.resume(is_tentative=is_tentative)

    @hooks()
    def resume(self, *, is_tentative: bool = False) -> None:
        """Take the nodes from here on. If `is_tentative`, `pause` may never be called."""
        for thunk in list(self._symbol_tables[0].values()):
            thunk.force()  # Or a size first used inside would get its only node there.
        self._outer_symbols = [dict(table) for table in self._symbol_tables]
        self._outer_facts = Facts()
        self._outer_memos = [] if is_tentative else self._forget_known_values()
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
def node_of(value: Any) -> fx.Node:
    """The node of a tensor or a symbolic number. A tensor from outside the trace gets one now."""
    current = tracer()
    proxy = current.unwrap_proxy(value)
    node: fx.Node = proxy.node if isinstance(proxy, fx.Proxy) else current.create_arg(value)
    return node


def example_of(node: fx.Node) -> Any:
    """The fake value that describes the result of `node`."""
    value = node.meta["val"] if "val" in node.meta else value_of(node)
    return _fake_mode().from_tensor(value, static_shapes=True) if is_real(value) else value


def is_real(value: object) -> bool:
    return isinstance(value, torch.Tensor) and not hasattr(value, "fake_mode")


def flatten(value: object) -> tuple[list[Any], Callable[[list[Any]], Any]]:
    """The leaves of nested containers, and the function that puts others in their places."""
    leaves, structure = _pytree.tree_flatten(value)
    return leaves, structure.unflatten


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


def has_known_count(mask: torch.Tensor) -> bool:
    """Whether the tracer has a symbol, on this path, for how many of its elements are true."""
    count = getattr(mask, "nonzero_memo", None)
    return count is not None and is_tracked(count)


def storage_of(value: Any) -> int | None:
    """A number that is the same for tensors that share memory."""
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return None
    return int(value.untyped_storage()._cdata)


# Their schemas do not say that they write to the running statistics when this argument is true.
_UPDATES_STATISTICS = {
    "aten::batch_norm": "training",
    "aten::native_batch_norm": "training",
    "aten::cudnn_batch_norm": "training",
    "aten::instance_norm": "use_input_stats",
}


def updates_statistics(node: fx.Node) -> bool:
    """Whether it is a normalisation that writes to running statistics."""
    name = getattr(getattr(node.target, "_schema", None), "name", "")
    return name in _UPDATES_STATISTICS and bool(written_arguments(node))


def written_arguments(node: fx.Node) -> list[fx.Node]:
    """The arguments that `node` changes in place."""
    schema = getattr(node.target, "_schema", None)
    switch = _UPDATES_STATISTICS.get(getattr(schema, "name", ""))
    if schema is None or not (schema.is_mutable or switch):
        return []
    given = dict(zip((each.name for each in schema.arguments), node.args, strict=False))
    given.update(node.kwargs)
    written: list[fx.Node] = []
    for argument in schema.arguments:
        is_statistic = switch and given.get(switch) and argument.name.startswith("running_")
        if is_statistic or (argument.alias_info and argument.alias_info.is_write):
            fx.node.map_arg(given.get(argument.name), written.append)
    return written


def expression_of(size: Any) -> Any:
    """The sympy expression of a size, plain or symbolic."""
    return sympy.sympify(size.node.expr if hasattr(size, "node") else size)


def size_from(expression: Any) -> Any:
    """The size with this expression."""
    if type(expression) is int or expression.is_Integer:
        return int(expression)
    if (expression.is_Mul or expression.is_Add) and any(
        len(x.args) > 2 for x in expression.atoms(sympy.Mul)
    ):
        # The tracer cannot make a node for a product of three.
        return functools.reduce(mul if expression.is_Mul else add, map(size_from, expression.args))
    return _fake_mode().shape_env.create_symintnode(expression, hint=None)


def new_size(lower_bound: int) -> Any:
    """A size that depends on data, and has no node yet."""
    size = _fake_mode().shape_env.create_unbacked_symint()
    constrain(size, lower_bound)
    return size


@hooks()
def constrain(size: Any, lower_bound: int) -> None:
    size.node.shape_env._constrain_range_for_size(size.node.expr, min=lower_bound)


@hooks()
def without_guards_on_one() -> AbstractContextManager[Any]:
    """Under this the tracer does not hold the inputs to whether some size of the example is 1."""
    config: Any = importlib.import_module("torch.fx.experimental._config")
    context: AbstractContextManager[Any] = config.patch(backed_size_oblivious=True)
    return context


def symbols_of_a_subgraph() -> AbstractContextManager[Any]:
    """The symbols made under this are not expected among an operator's results."""
    context: AbstractContextManager[Any] = _fake_mode().shape_env.ignore_fresh_unbacked_symbols()
    return context


def are_equal(first: Any, second: Any) -> bool:
    """Whether two expressions are certain to have one value."""
    if first == second:
        return True
    difference = sympy.expand(first - second)
    return bool(difference == 0 or _fake_mode().shape_env.simplify(difference) == 0)


@hooks()
def _range_of(expression: Any) -> Any:
    """Unlike torch's own, this does not take the inputs' dynamic sizes to be above 0 or 1."""
    env = _fake_mode().shape_env
    ranges = {symbol: env.var_to_range.get(symbol) for symbol in expression.free_symbols}
    for symbol, known in ranges.items():
        if known is None:
            ranges[symbol] = ValueRanges.unknown_int()
        elif known.is_int and 0 < known.lower <= 2 and not env.is_unbacked_symint(symbol):
            ranges[symbol] = ValueRanges(int(symbol in _notes().not_empty), known.upper)
    return bound_sympy(expression, ranges)


def lower_bound(expression: Any) -> int:
    """The least value of an integer expression, or a very low one if none is known."""
    bound = _range_of(sympy.sympify(expression)).lower
    return int(bound) if bound > -int_oo and bound.is_finite else -sys.maxsize


def certain_outcome(test: Any) -> bool | None:
    """The value of a test, if it is the same for all inputs."""
    if type(test) is bool:
        return test
    expression = expression_of(test)
    env = test.node.shape_env
    if not expression.free_symbols:
        return bool(expression)
    if all(map(env.is_unbacked_symint, expression.free_symbols)):
        known = env._maybe_evaluate_static(expression)
        return None if known is None else bool(known)
    known = _range_of(expression)
    return bool(known.lower) if known.is_singleton() else None


def assume_example_is_not_empty(size: Any) -> None:
    """Hold the inputs' sizes that `size` follows from to be at least 1, as the example's are."""
    if type(size) is int or depends_on_data(size) or in_example(size) < 1:
        return
    env = size.node.shape_env
    for symbol in size.node.expr.free_symbols:
        _notes().not_empty.add(symbol)
        if (known := env.var_to_range[symbol]).lower < 1:
            env.constrain_symbol_range(symbol, 1, known.upper)


def assume_below(iteration: Any, trips: Any) -> None:
    """Tell the tracer that a loop's counter is below its bound."""
    _notes().trips[expression_of(iteration)] = trips
    # Never below 2, so that it says nothing of `trips` and leaves the iteration open.
    is_long = lower_bound(expression_of(trips)) >= 2
    assume(iteration < (trips if is_long else torch.sym_max(trips, 2)))  # type: ignore[no-untyped-call]


def is_never_negative(expression: Any) -> bool:
    """Whether an integer expression is at least 0, in every iteration of the enclosing loops."""
    for counter, trips in reversed(_notes().trips.items()):
        slope = sympy.expand(expression).coeff(counter)
        if (
            slope.is_negative
            and counter not in sympy.expand(expression - slope * counter).free_symbols
        ):
            expression = sympy.expand(expression.subs(counter, expression_of(trips) - 1))
    return lower_bound(expression) >= 0


def in_example(size: Any) -> int:
    """What a size that follows from the inputs' shapes is for the example inputs."""
    return int(size.node.hint)


def note_staged(*sizes: Any) -> None:
    """Note the symbols that a staged loop or branch has introduced."""
    _notes().staged.update(symbol for size in sizes for symbol in expression_of(size).free_symbols)


def is_staged(size: Any) -> bool:
    """Whether a size follows from a staged loop or branch, and not from torch's own operators."""
    return type(size) is not int and not _notes().staged.isdisjoint(
        expression_of(size).free_symbols
    )


def is_tracked(size: Any) -> bool:
    return all(each in tracer().sympy_expr_tracker for each in expression_of(size).free_symbols)


def operator_name(node: fx.Node) -> str:
    """The name of what a node calls, without the overload: `add` for `aten.add.Tensor`."""
    return getattr(node.target, "__name__", "").partition(".")[0]


def depends_on_data(value: Any) -> bool:
    """Whether a symbolic value comes from a tensor's contents, and not from the inputs' shapes."""
    node = value.node
    return any(map(node.shape_env.is_unbacked_symint, node._expr.free_symbols))


def assume(fact: Any) -> None:
    """Tell the tracer a fact about sizes, in a way that survives the graph being traced again."""
    if fact is not True:
        torch._check(fact)  # type: ignore[no-untyped-call]
        torch.ops.aten._assert_scalar(fact, OUT_OF_RANGE)


def assert_true(test: torch.Tensor, message: str) -> None:
    torch._assert_async(test, message)
