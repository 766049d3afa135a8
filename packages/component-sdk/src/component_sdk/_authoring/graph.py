"""The graph of a pipeline under construction: its groups, and the values that flow in it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from component_sdk._authoring.places import caller, mistake
from component_sdk._ir.ports import Type


class Node:
    """A task or a group of them."""

    name: str
    display_name: str | None = None

    def __init__(self) -> None:
        self.place = caller()
        self.parent: Group | None = None

    def reads(self) -> list[Source]:
        """The run-time values that the node itself needs."""
        return []

    def nodes(self) -> Iterator[Node]:
        """The node, and all that it holds."""
        yield self

    def ancestors(self) -> Iterator[Group]:
        """The groups around the node, innermost first."""
        group = self.parent
        while group is not None:
            yield group
            group = group.parent


class Group(Node):
    """Nodes that become one DAG of the IR."""

    def __init__(self) -> None:
        super().__init__()
        self.children: list[Node] = []

    def add(self, node: Node) -> None:
        """Put a node last in this group.

        Args:
            node: A task or a group, which leaves the group that it was in.
        """
        if node.parent is not None:
            node.parent.children.remove(node)
        node.parent = self
        self.children.append(node)

    def nodes(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.nodes()

    def walk(self) -> Iterator[Group]:
        """The group, and every group inside it."""
        return (node for node in self.nodes() if isinstance(node, Group))


@dataclass(eq=False)
class Source:
    """A value that exists only at run time: a pipeline's input, or a node's output."""

    name: str
    type: Type
    producer: Node | None = None

    @property
    def full_name(self) -> str:
        return f"{self.producer.name}-{self.name}" if self.producer else self.name

    @property
    def input_name(self) -> str:
        """What a group or a task calls it, when it has to be passed in."""
        return f"pipelinechannel--{self.full_name}"


@dataclass(eq=False, kw_only=True)
class Item(Source):
    """The current item of a loop over `items`, a source or constants."""

    loop: Group
    items: Source | list[Any]
    fields: dict[str, ItemField] = field(default_factory=dict)


@dataclass(eq=False, kw_only=True)
class ItemField(Source):
    item: Item
    key: str


@dataclass(eq=False, kw_only=True)
class Collection(Source):
    """An output from every iteration of the loops around its task."""

    each: Source


@dataclass(eq=False, kw_only=True)
class Choice(Source):
    """The output of whichever branch ran."""

    options: list[Source]


class Draft:
    """One pipeline, while its function runs."""

    def __init__(self, name: str) -> None:
        self.root = self.current = Group()
        self.root.name = name
        self.task_names = Names()
        self.mentioned: list[Source] = []  # the sources that were put into strings
        self._groups = 0

    def next_number(self) -> int:
        self._groups += 1
        return self._groups


ACTIVE: ContextVar[Draft | None] = ContextVar("pipeline", default=None)


def active_draft(what: str) -> Draft:
    draft = ACTIVE.get()
    if draft is None:
        raise mistake(f"{what} can be used only inside a @dsl.pipeline function")
    return draft


class Names:
    """Hands out `name`, then `name-2`, `name-3` and so on."""

    def __init__(self) -> None:
        self._last: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._last)

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._last:
            self._last[wanted] += 1
            name = f"{wanted}-{self._last[wanted]}"
        self._last[name] = 1
        return name


def kubernetes_name(name: str) -> str:
    return re.sub("[^0-9a-z]+", "-", name.lower()).strip("-")
