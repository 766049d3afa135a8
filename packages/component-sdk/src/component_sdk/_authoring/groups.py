"""Control flow: branches, loops and exit handlers, and the values that leave them."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from component_sdk._authoring import conditions
from component_sdk._authoring.channels import Channel, Comparison, ItemChannel, common_type, fixed
from component_sdk._authoring.graph import (
    Choice,
    Collection,
    Group,
    Item,
    ItemField,
    Node,
    Source,
    active_draft,
)
from component_sdk._authoring.places import mistake
from component_sdk._authoring.task import PipelineTask, TaskNode, display_text
from component_sdk._ir.ports import Type
from component_sdk._ir.spec import LIST
from component_sdk._runtime.values import WrongType, to_json


class _Block(Group):
    """A group that is written as a `with` statement."""

    _prefix: str

    def __init__(self, name: str | None) -> None:
        super().__init__()
        self._draft = active_draft(f"dsl.{type(self).__name__}")
        self.display_name = display_text(name)

    def __enter__(self) -> Any:
        if self.parent is not None:
            raise mistake(f"this dsl.{type(self).__name__} was already used; make another")
        self._outer = self._draft.current
        self._parent_to_be().add(self)
        self.name = f"{self._prefix}-{self._draft.next_number()}"
        self._draft.current = self
        return self

    def __exit__(self, *exception: object) -> None:
        self._draft.current = self._outer

    def _parent_to_be(self) -> Group:
        return self._outer


class Branches(Group):
    """Holds an If with its Elif and Else."""

    def __init__(self) -> None:
        super().__init__()
        self.choices = 0
        self.between: list[Node] = []  # the tasks that were written between its branches


class Branch(_Block):
    _prefix = "condition"

    def __init__(self, name: str | None, condition: Comparison | None, *, first: bool) -> None:
        super().__init__(name)
        self.condition = condition
        self._previous = None if first else self._last_branch()
        # The conditions of the branches before this one, none of which may hold.
        self.earlier: list[Comparison] = self._previous.comparisons() if self._previous else []

    def comparisons(self) -> list[Comparison]:
        """The conditions of the earlier branches, and then its own."""
        return self.earlier if self.condition is None else [*self.earlier, self.condition]

    def reads(self) -> list[Source]:
        sides = (side for c in self.comparisons() for side in (c.left, c.right))
        return [side for side in sides if isinstance(side, Source)]

    def cel(self) -> str:
        """The branch's condition as the IR spells it, in CEL."""
        return " && ".join(
            conditions.to_cel(comparison, negated=comparison is not self.condition)
            for comparison in self.comparisons()
        )

    def _last_branch(self) -> Branch:
        groups = (c for c in reversed(self._draft.current.children) if isinstance(c, Group))
        last: Any = next(groups, None)
        if isinstance(last, Branches):
            last = last.children[-1]
        if not isinstance(last, Branch) or last.condition is None:
            raise mistake(f"dsl.{type(self).__name__} must follow a dsl.If or a dsl.Elif")
        return last

    def _parent_to_be(self) -> Group:
        first = self._previous
        if first is None:
            return self._outer
        if isinstance(first.parent, Branches):
            siblings = self._outer.children
            first.parent.between = siblings[siblings.index(first.parent) + 1 :]
            return first.parent
        branches = Branches()
        branches.name = first.name.replace("condition", "condition-branches")
        first.name = f"condition-{self._draft.next_number()}"
        self._outer.add(branches)
        branches.add(first)
        return branches


class If(Branch):
    """Runs its tasks only if the condition holds.

    Args:
        condition: A comparison with a run-time value, such as `task.output == "yes"`.
        name: What Kubeflow's graph calls the block.
    """

    def __init__(self, condition: Any, name: str | None = None) -> None:
        super().__init__(name, conditions.checked(condition), first=True)


class Condition(If):
    """The deprecated name of `If`.

    Args:
        condition: A comparison with a run-time value, such as `task.output == "yes"`.
        name: What Kubeflow's graph calls the block.
    """

    def __enter__(self) -> Any:
        warnings.warn("dsl.Condition is deprecated; use dsl.If", DeprecationWarning, stacklevel=2)
        return super().__enter__()


class Elif(Branch):
    """Runs its tasks if the condition holds and no branch before it ran.

    Args:
        condition: A comparison with a run-time value, such as `task.output == "yes"`.
        name: What Kubeflow's graph calls the block.
    """

    def __init__(self, condition: Any, name: str | None = None) -> None:
        super().__init__(name, replace(conditions.checked(condition)), first=False)


class Else(Branch):
    """Runs its tasks if no branch before it ran.

    Args:
        name: What Kubeflow's graph calls the block.
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name, None, first=False)


class ParallelFor(_Block):
    """Runs its tasks once for each item. `with ... as item` gives the item.

    Args:
        items: A list, or a run-time value that is one. A dict's fields are the item's attributes.
        name: What Kubeflow's graph calls the block.
        parallelism: The most iterations at once; by default no limit.

    Examples:
        >>> from component_sdk import dsl
        >>> @dsl.component
        ... def double(n: int) -> int:
        ...     return 2 * n
        >>> @dsl.pipeline
        ... def doubles(numbers: list[int]) -> list[int]:
        ...     with dsl.ParallelFor(numbers) as n:
        ...         task = double(n=n)
        ...     return dsl.Collected(task.output)
    """

    _prefix = "for-loop"

    def __init__(self, items: Any, name: str | None = None, parallelism: int | None = None) -> None:
        super().__init__(name)
        if not isinstance(parallelism, int | None) or (parallelism or 0) < 0:
            raise mistake(f"parallelism must be a constant of 0 or more, not {parallelism!r}")
        self.parallelism = parallelism or 0
        self.item = (
            self._of_source(items._source) if isinstance(items, Channel) else self._of(items)
        )

    def reads(self) -> list[Source]:
        return [self.item.items] if isinstance(self.item.items, Source) else []

    def _of_source(self, source: Source) -> Item:
        kind = source.type
        if kind.known and not kind.is_list and kind.name != LIST:
            raise mistake(f"dsl.ParallelFor needs a list, but {source.full_name!r} is a {kind}")
        member = replace(kind, is_list=False) if kind.is_list else kind.member()
        # Nested loops over one list must not give their items one name.
        around = (self._draft.current, *self._draft.current.ancestors())
        repeats = sum(isinstance(g, ParallelFor) and g.item.items is source for g in around)
        name = f"{source.name}-loop-item" + (f"-{repeats + 1}" if repeats else "")
        return Item(name, member, source.producer, loop=self, items=source)

    def _of(self, items: Any) -> Item:
        if isinstance(items, str | bytes | Mapping | set) or not isinstance(items, Iterable):
            raise mistake(f"dsl.ParallelFor needs a list, not a {type(items).__name__}")
        try:
            values = to_json(fixed(list(items), "a list written in dsl.ParallelFor"), "items")
        except WrongType as error:
            raise mistake(str(error)) from None
        name = f"loop-item-param-{self._draft.next_number()}"
        return Item(name, common_type(values), loop=self, items=values)

    def __enter__(self) -> Any:
        super().__enter__()
        return ItemChannel(self.item)


class ExitHandler(_Block):
    """Runs `exit_task` after its own tasks, whether or not they succeed.

    Args:
        exit_task: A task that depends on no other. It may take a `PipelineTaskFinalStatus`.
        name: What Kubeflow's graph calls the block.
    """

    _prefix = "exit-handler"

    def __init__(self, exit_task: PipelineTask, name: str | None = None) -> None:
        super().__init__(name)
        if self._draft.current is not self._draft.root:
            raise mistake("dsl.ExitHandler can be used only at the top level of a pipeline")
        if not isinstance(exit_task, PipelineTask):
            raise mistake(f"the exit task must be a task (a component, called), not {exit_task!r}")
        node = self.exit_node = exit_task._node
        if node.after or any(source.producer for source in node.reads()):
            raise mistake(f"the exit task {node.name!r} cannot depend on other tasks")
        if node.exit_of is not None:
            raise mistake(f"{node.name!r} is already the exit task of another dsl.ExitHandler")
        node.exit_of = self
        self._draft.root.add(node)


def _task_output(channel: Any, user: str) -> tuple[Source, TaskNode]:
    source = channel._source if isinstance(channel, Channel) else None
    is_plain = source and not isinstance(source, Item | ItemField | Collection)
    if source is None or not is_plain or not isinstance(source.producer, TaskNode):
        given = source.full_name if source else channel
        raise mistake(f"dsl.{user} takes the output of a task, not {given!r}")
    return source, source.producer


class Collected(Channel):
    """The list of a task's output over the iterations of the loops around it.

    Args:
        output: An output of a task inside `dsl.ParallelFor`.
    """

    def __init__(self, output: Any) -> None:
        each, task = _task_output(output, "Collected")
        if not any(isinstance(group, ParallelFor | Branch) for group in task.ancestors()):
            raise mistake(
                f"dsl.Collected needs a task inside dsl.ParallelFor; {task.name!r} is not"
            )
        kind = replace(each.type, is_list=True) if each.type.is_artifact else Type(LIST)
        super().__init__(Collection(each.name, kind, task, each=each))


class OneOf(Channel):
    """The output of whichever branch of an If, Elif and Else ran.

    Args:
        *channels: One task's output from each branch, all of one type.
    """

    def __init__(self, *channels: Any) -> None:
        outputs = [_task_output(channel, "OneOf") for channel in channels]
        options = [source for source, _ in outputs]
        parents = [task.parent for _, task in outputs]
        branches = parents[0].parent if parents and parents[0] else None
        if not isinstance(branches, Branches) or not isinstance(branches.children[-1], Else):
            raise mistake(
                "dsl.OneOf takes outputs from the branches of a dsl.If that has a dsl.Else"
            )
        if len(set(parents)) < len(parents) or not set(parents) <= set(branches.children):
            raise mistake("dsl.OneOf takes one output from each branch of the same dsl.If")
        kinds = sorted({str(option.type) for option in options})
        if len(kinds) > 1:
            raise mistake(f"dsl.OneOf takes outputs of one type, not {' and '.join(kinds)}")
        branches.choices += 1
        name = f"pipelinechannel--{branches.name}-oneof-{branches.choices}"
        super().__init__(Choice(name, options[0].type, branches, options=options))
