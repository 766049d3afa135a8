"""Places a graph's boxes in columns, and routes its edges around them."""

import graphlib
from dataclasses import dataclass, field

Point = tuple[float, float]

_COLUMN_GAP, _ROW_GAP = 40, 14


@dataclass
class Layout:
    width: float = 0
    height: float = 0
    corners: dict[str, Point] = field(default_factory=dict)
    edges: list[list[Point]] = field(default_factory=list)


def arrange(after: dict[str, list[str]], sizes: dict[str, Point]) -> Layout:
    """A box goes one column past the last that it waits for, level with them if there is room.

    Edges that pass a column share one free lane through it for each source.
    """
    depths: dict[str, int] = {}
    for name in graphlib.TopologicalSorter(after).static_order():
        depths[name] = 1 + max((depths[source] for source in after[name]), default=-1)
    columns: list[list[str]] = [[] for _ in range(max(depths.values(), default=-1) + 1)]
    needed_until = dict(depths)
    for name, sources in after.items():
        columns[depths[name]].append(name)
        for source in sources:
            needed_until[source] = max(needed_until[source], depths[name])
    layout, left = Layout(), 0.0
    lanes: dict[str, list[Point]] = {}
    for depth, column in enumerate(columns):
        levels = {source: lane[-1][1] for source, lane in lanes.items()}
        wishes = {source: level for source, level in levels.items() if needed_until[source] > depth}
        wishes |= {n: sum(levels[s] for s in after[n]) / max(1, len(after[n])) for n in column}
        arriving, lanes = lanes, {}
        layout.width, top = left + max(sizes[name][0] for name in column), 0.0
        for name in sorted(wishes, key=wishes.__getitem__):
            width, height = (0, 0) if name in arriving else sizes[name]
            top = max(top, wishes[name] - height / 2)
            level = top + height / 2
            lanes[name] = [*arriving.get(name, []), (left + width, level), (layout.width, level)]
            if name not in arriving:
                layout.corners[name] = (left, top)
                layout.edges += [[*arriving[source], (left, level)] for source in after[name]]
            layout.height = max(layout.height, top + height)
            top += height + _ROW_GAP
        left = layout.width + _COLUMN_GAP
    return layout
