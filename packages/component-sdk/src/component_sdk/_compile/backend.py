"""Where Kubeflow's backend does less than the IR allows, as read in its source."""

from collections.abc import Iterator

from component_sdk._authoring.channels import Template
from component_sdk._authoring.graph import Collection, Item, Node, Source
from component_sdk._authoring.groups import Branch, ParallelFor
from component_sdk._authoring.task import TaskNode
from component_sdk._compile.wiring import Wiring
from component_sdk._ir.ports import Type
from component_sdk._ir.spec import DOUBLE, INTEGER, LIST, STRING, STRUCT
from component_sdk._runtime.values import choices, unwrap


def item_types(wiring: Wiring) -> dict[Source, Type]:
    """For the items of an untyped list, the type that their tasks take, if those agree.

    A backend turns an item that is typed as a string into text, which a number's input refuses.
    """
    found: dict[Source, Type] = {}
    for item, wanted in _uses_of_untyped_items(wiring).items():
        kinds = wanted - {INTEGER} if DOUBLE in wanted else wanted
        if len(kinds) == 1 and not item.fields:
            found[item] = Type(kinds.pop())
    return found


def backend_warnings(wiring: Wiring) -> Iterator[str]:
    typed = item_types(wiring)
    for item, wanted in _uses_of_untyped_items(wiring).items():
        if item not in typed and wanted != {STRING}:
            yield (
                f"{item.loop.place}: on Kubeflow this loop's items arrive as text, which one of "
                "its tasks refuses; annotate the list, as in list[int] or list[dict]"
            )
    for source, user in wiring.collected:
        assert isinstance(source, Collection) and source.producer is not None
        yield from _of_collection(source.producer, user)
    for node in wiring.root.nodes():
        if isinstance(node, TaskNode):
            yield from _of_arguments(node)
        elif isinstance(node, ParallelFor) and node.item.type.is_artifact:
            yield (
                f"{node.place}: Kubeflow has no loop over artifacts; loop over their positions or "
                "URIs, or give the whole list to one task"
            )


def _uses_of_untyped_items(wiring: Wiring) -> dict[Item, set[str]]:
    uses: dict[Item, set[str]] = {}
    given: list[tuple[object, str]]
    for node in wiring.root.nodes():
        if isinstance(node, TaskNode):
            ports = node.component._interface.inputs
            given = [(value, ports[name].type.name) for name, value in node.arguments.items()]
        else:
            given = [(node.item.items, LIST)] if isinstance(node, ParallelFor) else []
        for value, kind in given:
            if isinstance(value, Item) and not value.type.known:
                uses.setdefault(value, set()).add(kind)
    return uses


def _of_collection(producer: Node, user: Node) -> Iterator[str]:
    around = [group for group in producer.ancestors() if group not in user.ancestors()]
    if any(isinstance(group, Branch) for group in around):
        yield (
            f"{producer.place}: on Kubeflow, dsl.Collected fails if {producer.name!r} is skipped "
            "by its condition; filter the items in a task before the loop, or test inside the task"
        )
    for loop in around:
        if isinstance(loop, ParallelFor) and loop.item.items == []:
            yield (
                f"{loop.place}: on Kubeflow, dsl.Collected fails over a loop of no items; "
                "leave the loop out, and pass [] instead"
            )


def _of_arguments(task: TaskNode) -> Iterator[str]:
    for name, value in task.arguments.items():
        if not isinstance(value, Template):
            continue
        if value.value is None:
            yield (
                f"{task.place}: Kubeflow rejects None as the constant for {name!r}; "
                "make None that input's default, and leave the argument out"
            )
        if texts := [source for source in value.sources if _may_hold_quotes(source)]:
            yield (
                f"{task.place}: Kubeflow pastes {texts[0].full_name!r} into {name!r} unescaped, so "
                "a quote, a backslash or a line break in it breaks the task; if it may hold one, "
                "pass it as an input of its own and join the text in the component"
            )


def _may_hold_quotes(source: Source) -> bool:
    constants = getattr(getattr(source, "item", source), "items", None)
    if isinstance(constants, list) and source.type.name == STRING and source.type.known:
        key = getattr(source, "key", None)
        return any(set('"\\\n') & set(str(item[key] if key else item)) for item in constants)
    is_free = choices(unwrap(source.type.annotation)[0]) is None
    return source.type.name in (STRING, LIST, STRUCT) and is_free
