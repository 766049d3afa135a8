"""Where kfp puts the tasks that are written after a `dsl.Elif`.

It keeps the group around the branches open until a `dsl.Else`, so they land inside that group.
They are moved there too, except where that would break the pipeline.
"""

from component_sdk._authoring.graph import Group, Node, Source
from component_sdk._authoring.groups import Branches, Else, ExitHandler
from component_sdk._authoring.task import TaskNode


def follow_kfp(root: Group, outputs: dict[str, Source]) -> None:
    for branches in reversed([group for group in root.walk() if isinstance(group, Branches)]):
        strays = branches.between
        if branches.parent is root and not isinstance(branches.children[-1], Else):
            strays = root.children[root.children.index(branches) + 1 :]
        if strays and _can_move(strays, branches, root, outputs):
            for node in strays:
                branches.add(node)


def _can_move(strays: list[Node], into: Group, root: Group, outputs: dict[str, Source]) -> bool:
    moved = {node for stray in strays for node in stray.nodes()}
    inside = moved | set(into.nodes())
    needed_outside = {source.producer for source in outputs.values()}
    for node in root.nodes():
        upstream = [source.producer for source in node.reads()]
        if isinstance(node, TaskNode):
            upstream += node.after
        if node not in inside:
            needed_outside.update(upstream)
        elif (
            isinstance(node, ExitHandler)
            or into in upstream
            or (isinstance(node, TaskNode) and (node.ignores_failure or node.exit_of))
        ):
            return False
    return moved.isdisjoint(needed_outside)
