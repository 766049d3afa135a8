"""Refuse an in-place write that, in eager mode, would reach a tensor under two names.

After `y = a if test else b`, eager `y` is `a` or `b`; in the graph it is a new tensor. That is
the same thing until one of them is written to and the other is then read.
"""

import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import torch
from torch import fx

from autograph_passes._errors import StagingError
from autograph_passes.backends._torch import internals


def storage(node: fx.Node) -> int | None:
    value = node.meta.get("val")
    return internals.storage_of(value[0] if isinstance(value, list | tuple) and value else value)


def viewed(node: fx.Node) -> fx.Node | None:
    """The node whose memory the result of `node` is in, if not its own."""
    own = storage(node)
    parent = next((used for used in node.all_input_nodes if own and storage(used) == own), None)
    # An item of an operation's several results owns its memory, unless those are views.
    is_item = parent is not None and not torch.is_tensor(parent.meta["val"])
    return None if parent is None or (is_item and viewed(parent) is None) else parent


def base_of(node: fx.Node) -> fx.Node:
    while (parent := viewed(node)) is not None:
        node = parent
    return node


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


def _links(node: fx.Node) -> list[_Link]:
    # Not in `node.meta`, which is copied into the exported program.
    links: list[_Link] = vars(node).setdefault("_autograph_passes_links", [])
    return links


def check(nodes: Iterable[fx.Node], results: Collection[fx.Node]) -> None:
    """Go through `nodes` in order; `results` are read after them all."""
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


def _refuse_reads(nodes: Iterable[fx.Node], stale: dict[fx.Node, str]) -> None:
    for base in map(base_of, nodes):
        if base in stale:
            raise refusal(stale[base])


def refusal(origin: str) -> StagingError:
    return StagingError(
        f"{origin} may be the same tensor as another, depending on a traced value, and one of them "
        "is changed in place. Assign a .clone() instead, or write `x = x + y` for `x += y`."
    )
