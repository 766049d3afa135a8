"""The pipeline's graph as SVG: left to right, with conditions, loops and pipelines as frames.

A loop's body is drawn once, with the count of its iterations in each state.
"""

import itertools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from component_sdk._report.layout import Point, arrange
from component_sdk._report.markup import Markup, tag
from component_sdk._runner.model.formatting import duration, tally
from component_sdk._runner.model.values import Json
from component_sdk._runner.storage.history import StoredTask

_TASK_HEIGHT, _TITLE_HEIGHT, _PADDING = 46, 24, 12
_CHARACTER_WIDTH, _LONGEST_LABEL = 7.4, 44
_MOST_TELLING_FIRST = ("failed", "running", "waiting", "cancelled", "ran", "cached", "imported")
_INPUT = re.compile(r"(int\()?inputs\.parameter_values\['(?:pipelinechannel--)?(.*?)'\](?(1)\))")

_ByNode = dict[str, list[tuple[int, StoredTask]]]


@dataclass
class _Shape:
    width: float
    height: float
    drawing: Markup


def draw(outline: Json, tasks: list[StoredTask]) -> Markup:
    by_node: _ByNode = defaultdict(list)
    for number, task in enumerate(tasks):
        by_node[task.node].append((number, task))
    shape = _graph(outline["children"], by_node)
    arrow = tag(
        "marker",
        tag("path", d="M0 0L8 4L0 8z"),
        id="arrow",
        markerUnits="userSpaceOnUse",
        markerWidth=8,
        markerHeight=8,
        refX=8,
        refY=4,
    )
    return tag(
        "svg",
        tag("defs", arrow),
        _moved(shape.drawing, 2, 2),
        width=round(shape.width) + 4,
        height=round(shape.height) + 4,
        aria_label="The pipeline's graph",
    )


def _graph(nodes: list[Json], by_node: _ByNode) -> _Shape:
    shapes = {node["name"]: _shape(node, by_node) for node in nodes}
    layout = arrange(
        {node["name"]: node["after"] for node in nodes},
        {name: (shape.width, shape.height) for name, shape in shapes.items()},
    )
    drawing = tag(
        "g",
        map(_edge, layout.edges),
        (_moved(shapes[name].drawing, *corner) for name, corner in layout.corners.items()),
    )
    return _Shape(layout.width, layout.height, drawing)


def _edge(points: list[Point]) -> Markup:
    path = "M{:.0f} {:.0f}".format(*points[0])
    for (x0, y0), (x1, y1) in itertools.pairwise(points):
        middle = (x0 + x1) / 2
        path += f"C{middle:.0f} {y0:.0f} {middle:.0f} {y1:.0f} {x1:.0f} {y1:.0f}"
    return tag("path", d=path, class_="edge", marker_end="url(#arrow)")


def _shape(node: Json, by_node: _ByNode) -> _Shape:
    if node["children"] is None:
        return _task(node, by_node[node["path"]])
    inner = _graph(node["children"], by_node)
    title = node["label"]
    if node["condition"]:
        title = "if " + _INPUT.sub(r"\2", node["condition"])
    width = max(inner.width, _width_of(title)) + 2 * _PADDING
    height = inner.height + _TITLE_HEIGHT + _PADDING
    frame = tag(
        "g",
        tag("rect", width=round(width), height=round(height), rx=8, class_="frame"),
        tag("text", tag("title", title), _short(title), x=_PADDING, y=16, class_="note"),
        _moved(inner.drawing, _PADDING, _TITLE_HEIGHT),
    )
    return _Shape(width, height, frame)


def _task(node: Json, tasks: list[tuple[int, StoredTask]]) -> _Shape:
    counts = Counter(task.record.state for _, task in tasks)
    state = next((s for s in _MOST_TELLING_FIRST if s in counts), "skipped")
    note = tally(counts) if tasks else "not reached"
    if len(tasks) == 1:
        note = f"{state} {duration(tasks[0][1].record.seconds)}".strip()
    width = max(_width_of(node["label"]), _width_of(note), 70) + 2 * _PADDING
    box = [
        tag("title", node["label"]),
        tag("rect", width=round(width), height=_TASK_HEIGHT, rx=6),
        tag("text", _short(node["label"]), x=_PADDING, y=19),
        tag("text", _short(note), x=_PADDING, y=36, class_="note"),
    ]
    first = next((number for number, task in tasks if task.record.state == state), None)
    link = tag("a", box, class_=f"node {state}", href=first is not None and f"#task-{first}")
    return _Shape(width, _TASK_HEIGHT, link)


def _moved(drawing: Markup, x: float, y: float) -> Markup:
    return tag("g", drawing, transform=f"translate({x:.0f} {y:.0f})")


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _width_of(text: str) -> float:
    return len(_short(text)) * _CHARACTER_WIDTH
