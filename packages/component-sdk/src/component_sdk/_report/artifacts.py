"""The artifacts that are made to be looked at: metrics, curves, matrices, HTML and Markdown."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt

from component_sdk._report.markup import LONGEST_VALUE, Content, Markup, code, section, table, tag
from component_sdk._runner.model.values import Artifact, Json
from component_sdk._runner.storage.history import StoredTask
from component_sdk._runtime.values import as_text

_MAX_DOCUMENT_BYTES, _MAX_TOTAL_BYTES = 10_000_000, 40_000_000
_PLOT_SIZE, _PLOT_MARGIN = 220, 40


def metrics(tasks: list[StoredTask]) -> list[Content]:
    """One row a task and one column a metric, so that a loop's iterations can be compared."""
    scalars: dict[str, Json] = {}
    charts: list[Content] = []
    for title, artifact in _titled(tasks, "system.Metrics"):
        scalars[title] = artifact.metadata
    for title, artifact in _titled(tasks, None):
        if artifact.schema != "system.Metrics":
            charts += _classification(title, artifact.metadata)
    names = list(dict.fromkeys(name for row in scalars.values() for name in row))
    rows: list[list[Content]] = [
        [title, *(as_text(row.get(name, ""))[:LONGEST_VALUE] for name in names)]
        for title, row in scalars.items()
        if row
    ]
    return [part for part in (table(["task", *names], rows), *charts) if part]


def documents(tasks: list[StoredTask]) -> list[Content]:
    parts: list[Content] = []
    bytes_left = _MAX_TOTAL_BYTES
    for schema in ("system.Markdown", "system.HTML"):
        for title, artifact in _titled(tasks, schema):
            limit = min(_MAX_DOCUMENT_BYTES, bytes_left)
            try:
                with open(artifact.uri, "rb") as file:
                    data = file.read(limit + 1)
            except OSError as error:
                content = _not_shown(artifact, error.strerror)
            else:
                if len(data) > limit:
                    content = _not_shown(artifact, "it is too large for the report")
                else:
                    bytes_left -= len(data)
                    content = _document(title, schema, data.decode("utf-8-sig", "replace"))
            parts.append(section(title, content, "h3"))
    return parts


def _titled(tasks: list[StoredTask], schema: str | None) -> Iterator[tuple[str, Artifact]]:
    """Each by its task's name, and by its output's too where the task has several alike."""
    for task in tasks:
        outputs = [(name, a) for name, group in task.outputs.artifacts.items() for a in group]
        for name, artifact in outputs:
            if schema in (None, artifact.schema):
                alone = sum(other.schema == artifact.schema for _, other in outputs) == 1
                yield task.record.name if alone else f"{task.record.name}: {name}", artifact


def _not_shown(artifact: Artifact, reason: str | None) -> Markup:
    return tag("p", f"{artifact.uri} is not shown: {reason}.", class_="note")


def _document(title: str, schema: str, text: str) -> Markup:
    if schema == "system.HTML":
        # Without allow-same-origin, its scripts can reach neither the report nor other files.
        return tag("iframe", sandbox="allow-scripts", srcdoc=text, title=title)
    # Raw HTML stays text, and links such as javascript: are not made.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    return tag("div", Markup(parser.render(text)), class_="markdown")


def _classification(title: str, metadata: Json) -> Iterator[Content]:
    parts = []
    for key, draw in (("confidenceMetrics", _roc_curve), ("confusionMatrix", _confusion_matrix)):
        if metadata.get(key):
            try:
                parts.append(draw(metadata[key]))
            except (KeyError, TypeError, ValueError):  # metadata may hold anything
                parts.append(code(metadata[key]))
    if parts:
        yield section(title, tag("div", parts, class_="charts"), "h3")
    slices = metadata.get("evaluationSlices")
    for entry in slices if isinstance(slices, list) else ():
        inner = isinstance(entry, dict) and entry.get("sliceClassificationMetrics")
        if isinstance(inner, dict):
            yield from _classification(f"{title}, slice {as_text(entry.get('slice'))}", inner)


def _confusion_matrix(matrix: Any) -> Content:
    """A row is a true label and a column a predicted one; a cell is shaded by its row's share."""
    labels = [as_text(spec["displayName"]) for spec in matrix["annotationSpecs"]]
    lines = [
        tag("tr", tag("th", "true \\ predicted", class_="note"), (tag("th", n) for n in labels))
    ]
    for label, row in zip(labels, matrix["rows"], strict=False):
        total = sum(row["row"]) or 1
        cells = (tag("td", as_text(n), style=f"--share:{n / total:.0%}") for n in row["row"])
        lines.append(tag("tr", tag("th", label), cells))
    return tag("div", tag("table", lines, class_="confusion"), class_="scroll")


def _roc_curve(readings: Any) -> Content:
    pairs = ((float(point["falsePositiveRate"]), float(point["recall"])) for point in readings)
    points = sorted(pair for pair in pairs if math.isfinite(sum(pair)))
    area = sum((x2 - x1) * (y1 + y2) / 2 for (x1, y1), (x2, y2) in itertools.pairwise(points))
    size, margin = _PLOT_SIZE, _PLOT_MARGIN
    line = dict.fromkeys(f"{x * size:.1f},{(1 - y) * size:.1f}" for x, y in points)

    def label(text: str, x: float, y: float, **more: object) -> Markup:
        return tag("text", text, x=x, y=y, text_anchor="middle", **more)

    return tag(
        "svg",
        tag("rect", width=size, height=size, class_="frame"),
        tag("line", x1=0, y1=size, x2=size, y2=0, class_="frame"),
        tag("polyline", points=" ".join(line), class_="curve"),
        [label("0", -8, size + 14), label("1", size, size + 14), label("1", -8, 8)],
        label("false positive rate", size / 2, size + 28),
        label("true positive rate", -size / 2, -20, transform="rotate(-90)"),
        label(f"AUC {area:.3f}", size - 44, size - 10),
        viewBox=f"{-margin} -8 {size + margin + 10} {size + margin + 8}",
        width=size + margin + 10,
        role="img",
        aria_label="ROC curve",
        class_="roc",
    )
