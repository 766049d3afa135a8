"""Refuse an in-place write that, in eager mode, would reach a tensor under two names.

After `y = a if test else b`, eager `y` is `a` or `b`; in the graph it is a new tensor. That is
the same thing until one of them is written to and the other is then read.
"""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import fx

from autograph_passes._errors import StagingError
from autograph_passes.backends._torch import internals

Pair = tuple[int, int]


def is_constant(node: fx.Node) -> bool:
    """Whether it is a tensor from outside the trace, such as a module's plain attribute."""
    return node.op == "get_attr" and torch.is_tensor(internals.value_of(node))


def first_use(node: fx.Node) -> fx.Node:
    """The tracer gives a tensor from outside a new node at each use. The first stands for all."""
    if not is_constant(node):
        return node
    uses = node.graph.find_nodes(op="get_attr")
    return next((use for use in uses if use.target == node.target), node)


def storage(node: fx.Node) -> int | None:
    """A number that is the same for nodes whose results share memory."""
    value = internals.example_of(node) if is_constant(node) else node.meta.get("val")
    return internals.storage_of(value[0] if isinstance(value, list | tuple) and value else value)


def viewed(node: fx.Node) -> fx.Node | None:
    """The node whose memory the result of `node` is in, if not its own."""
    own = storage(node)
    parent = next((used for used in node.all_input_nodes if own and storage(used) == own), None)
    # An item of an operation's several results owns its memory, unless those are views.
    is_item = parent is not None and isinstance(parent.meta.get("val"), list | tuple)
    return None if parent is None or (is_item and viewed(parent) is None) else parent


def base_of(node: fx.Node) -> fx.Node:
    """The node that owns the memory of `node`."""
    while (parent := viewed(node)) is not None:
        node = parent
    return first_use(node)


@dataclass(frozen=True)
class _Link:
    other: fx.Node
    # Only what comes after this node counts.
    since: fx.Node
    origin: str
    # A loop has written to the copy already.
    is_written: bool


def sources(*values: object) -> set[fx.Node]:
    """The tensors that these values are, or may be in eager mode."""
    bases = set(map(base_of, internals.nodes_of(values)))
    return bases | {link.other for base in bases for link in _links(base)}


def link(merged: object, originals: Iterable[fx.Node], origin: str, written: bool = False) -> None:
    """Note that in eager mode `merged` may be any of `originals`."""
    for node, original in itertools.product(internals.nodes_of([merged]), originals):
        base, latest = base_of(node), next(iter(reversed(node.graph.nodes)))
        if original is not base and not internals.is_erased(original):
            _links(base).append(_Link(original, latest, origin, written))
            _links(original).append(_Link(base, latest, origin, False))


def overlapping(sources: Sequence[set[fx.Node]]) -> set[Pair]:
    """The pairs of values, by index, that may come from one tensor."""
    pairs = itertools.combinations(range(len(sources)), 2)
    return {(one, other) for one, other in pairs if sources[one] & sources[other]}


def link_results(results: Sequence[object], pairs: set[Pair], origins: Sequence[str]) -> None:
    """Note that these pairs of an operator's results may be one tensor in eager mode."""
    for one, other in sorted(pairs):
        link(results[one], internals.nodes_of([results[other]]), origins[one])


def follow_carries(
    inputs: Sequence[fx.Node], firsts: Sequence[set[fx.Node]], ends: Sequence[set[fx.Node]]
) -> tuple[list[set[fx.Node]], set[Pair]]:
    """What each of a loop's carries may be after any iteration, and which two may be one tensor.

    A body that ends with `x = y` passes on whatever `y` may have been, before or in the loop.
    """
    if not inputs:
        return [], set()
    start = min(inputs)
    takes = [[at for at, node in enumerate(inputs) if node in own] for own in ends]
    passed_on: list[set[fx.Node]] = [set() for _ in ends]
    for _ in inputs:
        for own, taken in zip(passed_on, takes, strict=True):
            earlier = (node for at in taken for node in firsts[at] | ends[at] | passed_on[at])
            # What the body makes is another tensor in each iteration.
            own.update([node for node in earlier if node < start])

    at_first, pairs = overlapping(firsts), overlapping(ends)

    def follows(one: int, other: int) -> bool:
        before = {(min(pair), max(pair)) for pair in itertools.product(takes[one], takes[other])}
        meets = passed_on[one] & ends[other] or ends[one] & passed_on[other]
        return bool(meets or before & (at_first | pairs))

    every = set(itertools.combinations(range(len(inputs)), 2))
    while more := {pair for pair in every - pairs if follows(*pair)}:
        pairs |= more
    return list(map(set.union, ends, passed_on)), pairs


def mark_stale(stale: Mapping[fx.Node, str]) -> None:
    """Note that the latest operator has changed a tensor that these may be in eager mode."""
    for node, origin in stale.items():
        latest = next(iter(reversed(node.graph.nodes)))
        _links(latest).append(_Link(node, latest, origin, is_written=True))


def _links(node: fx.Node) -> list[_Link]:
    # Not in `node.meta`, which is copied into the exported program.
    links: list[_Link] = vars(node).setdefault("_autograph_passes_links", [])
    return links


def check(nodes: Iterable[fx.Node], results: Collection[fx.Node]) -> dict[fx.Node, str]:
    """Go through `nodes` in order, then read `results`. Return what may not be read after."""
    stale: dict[fx.Node, str] = {}
    for node in nodes:
        if stale and not getattr(node.target, "__name__", "").startswith("sym_"):
            _refuse_reads(node.all_input_nodes, stale)
        for argument in internals.written_arguments(node):
            for each in _links(base_of(argument)):
                if each.since < node:
                    stale[each.other] = each.origin
        stale.update((each.other, each.origin) for each in _links(node) if each.is_written)
    _refuse_reads(results, stale)
    return stale


def _refuse_reads(nodes: Iterable[fx.Node], stale: dict[fx.Node, str]) -> None:
    for base in map(base_of, nodes):
        if base in stale:
            raise refusal(stale[base])


def refusal(origin: str) -> StagingError:
    """The error for a value whose `Spec.origin` this is."""
    return StagingError(
        f"{origin} may be the same tensor as another, depending on a traced value, and one of them "
        "is changed in place. Assign a .clone() instead, or write `x = x + y` for `x += y`."
    )
