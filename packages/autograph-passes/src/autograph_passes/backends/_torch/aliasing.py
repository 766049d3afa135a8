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


def link_results(
    results: Sequence[object], sources: Sequence[set[fx.Node]], origins: Sequence[str]
) -> None:
    """Two results of one operator that may come from one tensor inside it may be that tensor."""
    for (one, own, origin), (other, others, _) in itertools.combinations(
        zip(results, sources, origins, strict=True), 2
    ):
        if any(map(internals.is_erased, own & others)):
            link(one, internals.nodes_of([other]), origin)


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
