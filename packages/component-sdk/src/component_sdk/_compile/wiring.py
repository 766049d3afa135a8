"""Values and order across groups.

In the IR a task sees only its own DAG, so a value from elsewhere is passed in through each group
on the way, and out through each group that it leaves. The names follow kfp's.
"""

import graphlib
from collections import defaultdict
from dataclasses import dataclass, field

from component_sdk._authoring.graph import Choice, Collection, Group, Item, ItemField, Node, Source
from component_sdk._authoring.groups import Branch, ExitHandler, ParallelFor
from component_sdk._authoring.places import mistake
from component_sdk._authoring.task import TaskNode
from component_sdk._compile.layout import follow_kfp
from component_sdk._ir.ports import Type
from component_sdk._ir.spec import FINAL_STATUS


@dataclass
class Output:
    """What a DAG gives out: the output of one of its nodes, or of whichever of them ran."""

    type: Type
    options: list[Source]
    is_choice: bool = False


@dataclass
class Wiring:
    root: Group
    pipeline_inputs: dict[str, Source]
    inputs: dict[Group, dict[str, Source]] = field(default_factory=lambda: defaultdict(dict))
    outputs: dict[Group, dict[str, Output]] = field(default_factory=lambda: defaultdict(dict))
    waits_for: dict[Node, set[Node]] = field(default_factory=lambda: defaultdict(set))
    # What each Collected became, for the node that uses it.
    collected: dict[tuple[Source, Node], Source] = field(default_factory=dict)

    def resolved(self, source: Source, user: Node) -> Source:
        return self.collected.get((source, user), source)


def wire(root: Group, inputs: dict[str, Source], outputs: dict[str, Source]) -> Wiring:
    """Check the graph, and work out every group's inputs, outputs and dependencies."""
    follow_kfp(root, outputs)
    wirer = _Wirer(Wiring(root, inputs))
    for group in root.walk():
        wirer.open_group(group)
        for child in group.children:
            if isinstance(child, TaskNode):
                wirer.connect_task(child)
    for name, source in outputs.items():
        wirer.connect_output(name, source)
    wirer.check_order()
    return wirer.wiring


def whole(source: Source) -> Source:
    """What has to be passed so that `source` can be read."""
    return source.item if isinstance(source, ItemField) else source


def _fork(upstream: Node, downstream: Node) -> tuple[list[Node], Node]:
    """The path down to `upstream` from the DAG that holds both, and `downstream`'s node there."""
    sides = {node.parent: node for node in (downstream, *downstream.ancestors())}
    path = [upstream]
    while path[0].parent not in sides and path[0].parent is not None:
        path.insert(0, path[0].parent)
    if path[0].parent is None:
        raise mistake(f"{upstream.name!r} belongs to another pipeline", downstream.place)
    return path, sides[path[0].parent]


class _Wirer:
    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.order: dict[Node, set[Node]] = defaultdict(set)

    def open_group(self, group: Group) -> None:
        """Pass in what the group itself reads: a loop's items, or a condition's operands."""
        for source in group.reads():
            self._pass_in(self._reach(source, group), group)

    def connect_task(self, task: TaskNode) -> None:
        assert task.parent is not None
        for source in task.sources():
            self._pass_in(whole(self._use(source, task)), task.parent)
        for source in (source for amount in task.resources.values() for source in amount.sources):
            self._pass_in(whole(self._reach(source, task)), task.parent)
        for group in task.ancestors():
            for operand in group.reads() if isinstance(group, Branch) else ():
                self._use(operand, task)
        for upstream in task.after:
            path, waiter = _fork(upstream, task)
            if len(path) > 1 and isinstance(path[0], Branch | ExitHandler):
                raise _out_of_reach(path, task)
            self._wait(waiter, path[0], listed=True)
        if task.exit_of:
            self._wait(task, task.exit_of, listed=True)
        self._check_final_status(task)

    def connect_output(self, name: str, source: Source) -> None:
        root = self.wiring.root
        outside = Node()
        outside.name, outside.parent, outside.place = root.name, root, root.place
        given = self._reach(source, outside)
        self.wiring.outputs[root][name] = Output(source.type, [given])

    def check_order(self) -> None:
        try:
            graphlib.TopologicalSorter(self.order).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1]
            names = " -> ".join(node.name for node in cycle)
            raise mistake(f"these tasks wait for each other: {names}", cycle[0].place) from None

    def _wait(self, waiter: Node, upstream: Node, *, listed: bool) -> None:
        self.order[waiter].add(upstream)
        if listed:  # kfp lists only some, and a backend finds the rest among the inputs
            self.wiring.waits_for[waiter].add(upstream)

    def _reach(self, source: Source, user: Node, *, listed: bool = False) -> Source:
        """Check that `user` may read the source, and bring it out of the groups that it is in."""
        item = whole(source)
        if isinstance(item, Item):
            if item.loop not in user.ancestors():
                raise mistake(f"{user.name!r} uses a loop's item outside that loop", user.place)
            if isinstance(item.items, Source):
                self._reach(item.items, item.loop, listed=listed)
            return source
        if source.producer is None:
            if self.wiring.pipeline_inputs.get(source.name) is not source:
                raise mistake(f"{source.name!r} is an input of another pipeline", user.place)
            return source
        path, waiter = _fork(source.producer, user)
        if isinstance(source, Collection):
            collected = self.wiring.collected[source, user] = self._collect(source, path, user)
            source = collected
        elif len(path) > 1:
            raise _out_of_reach(path, user)
        elif isinstance(source, Choice):
            self._choose(source)
        self._wait(waiter, path[0], listed=listed)
        return source

    def _use(self, source: Source, task: TaskNode) -> Source:
        """Make a task wait for the source, and pass it into the groups that kfp would."""
        source = self._reach(source, task, listed=True)
        item = whole(source)
        of_constants = isinstance(item, Item) and isinstance(item.items, list)
        for group in task.ancestors():
            if isinstance(item, Item) and group is item.loop:
                break
            if source is not item and of_constants:
                if not isinstance(group, ParallelFor):
                    self._pass_in(source, group)
            elif not self._pass_in(item, group):
                break
        if isinstance(item, Item) and isinstance(item.items, ItemField):
            outer = item.items.item
            if isinstance(outer.items, Source):
                self._pass_in(outer, item.loop)
        return source

    def _pass_in(self, source: Source, group: Group) -> bool:
        """Make the source an input of `group` and those around it; false if it starts there."""
        if isinstance(source, Item):
            starts_here = source.loop is group
        else:
            made_here = source.producer is not None and source.producer.parent is group
            starts_here = made_here and not isinstance(source, ItemField)
        if starts_here or group.parent is None:
            return False
        self.wiring.inputs[group][source.input_name] = source
        self._pass_in(whole(source), group.parent)
        return True

    def _collect(self, source: Collection, path: list[Node], user: Node) -> Source:
        returned = not isinstance(user, TaskNode | Group)
        if not any(isinstance(node, ParallelFor | Branch) for node in path):
            raise mistake(f"{user.name!r} uses dsl.Collected inside the loop itself", user.place)
        if not isinstance(path[0], ParallelFor) and not returned:
            raise _out_of_reach(path, user)
        given = source.each
        for group in reversed(path[:-1]):
            assert isinstance(group, Group)
            self.wiring.outputs[group][source.input_name] = Output(source.type, [given])
            given = Source(source.input_name, source.type, group)
        return given

    def _choose(self, source: Choice) -> None:
        options = []
        for option in source.options:
            assert option.producer is not None and option.producer.parent is not None
            branch = option.producer.parent
            self.wiring.outputs[branch][option.input_name] = Output(option.type, [option])
            options.append(Source(option.input_name, option.type, branch))
        assert isinstance(source.producer, Group)
        self.wiring.outputs[source.producer][source.name] = Output(source.type, options, True)

    def _check_final_status(self, task: TaskNode) -> None:
        for name, port in task.component._interface.inputs.items():
            if port.type.name != FINAL_STATUS or task.exit_of or name in task.arguments:
                continue
            if not task.ignores_failure or len(self.wiring.waits_for[task]) != 1:
                raise mistake(
                    f"the input {name!r} of {task.name!r} is a PipelineTaskFinalStatus, so "
                    "it must be an exit task, or follow exactly one task beside it with "
                    "ignore_upstream_failure()",
                    task.place,
                )


def _out_of_reach(path: list[Node], user: Node) -> Exception:
    if isinstance(path[0], ParallelFor):
        advice = "a dsl.ParallelFor; gather its outputs with dsl.Collected"
    elif isinstance(path[0], ExitHandler):
        advice = "a dsl.ExitHandler; wait for the handler with .after(handler)"
    else:
        advice = "a branch that may not run; join the branches with dsl.OneOf"
    return mistake(
        f"{user.name!r} depends on {path[-1].name!r}, which is inside {advice}", user.place
    )
