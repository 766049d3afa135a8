"""The report's sections. The page has no script, and its policy allows none."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from component_sdk._report.diagram import draw
from component_sdk._report.markup import Content, Markup, tag
from component_sdk._runner.model.formatting import duration, moment, tally
from component_sdk._runner.model.values import Json, Values
from component_sdk._runner.storage.history import StoredRun, StoredTask, read_log
from component_sdk._runtime.values import as_text

_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_LONGEST_VALUE = 2000
_LOG_BYTES = 200_000
_ALL_LOGS_BYTES = 20_000_000


def render(stored: StoredRun) -> str:
    run = stored.run
    facts = [run.id, moment(run.started), duration(run.seconds)]
    facts.append(tally(Counter(task.state for task in run.tasks)))
    style = Markup((Path(__file__).parent / "style.css").read_text(encoding="utf-8"))
    head = tag("head", _HEAD, tag("title", f"{run.name}: {run.state}"), tag("style", style))
    body = tag(
        "body",
        tag("h1", run.name, " ", _badge(run.state)),
        tag("p", " · ".join(filter(None, facts)), class_="note"),
        _section("Graph", tag("div", draw(stored.outline, stored.tasks), class_="scroll")),
        _section("Arguments", _values(stored.arguments)),
        _section("Outputs", _values(stored.outputs)),
        _section("Metrics", _metrics(stored.tasks)),
        _section("Tasks", _tasks(stored)),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _section(title: str, content: Content, heading: str = "h2") -> Content:
    return tag("section", tag(heading, title), content) if content else ""


def _badge(state: str) -> Markup:
    return tag("span", state, class_=f"badge {state}")


def _table(header: list[str], rows: list[list[Content]]) -> Content:
    if not rows:
        return ""
    lines = [tag("tr", (tag("th", name) for name in header))] if header else []
    lines += [tag("tr", tag("th", row[0]), (tag("td", cell) for cell in row[1:])) for row in rows]
    return tag("div", tag("table", lines), class_="scroll")


def _code(value: Any) -> Markup:
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > _LONGEST_VALUE:
        text = f"{text[:_LONGEST_VALUE]}… ({len(text):,} characters)"
    return tag("code", text)


def _values(values: Values) -> Content:
    rows: list[list[Content]] = [[name, _code(v)] for name, v in values.parameters.items()]
    for name, group in values.artifacts.items():
        for artifact in group:
            kind = tag("span", artifact.schema.removeprefix("system."), class_="note")
            metadata = _code(artifact.metadata) if artifact.metadata else ""
            rows.append([name, [kind, " ", tag("code", artifact.uri), " ", metadata]])
    return _table([], rows)


def _metrics(tasks: list[StoredTask]) -> list[Content]:
    """One row a task and one column a metric, so that a loop's iterations can be compared."""
    scalars: dict[str, Json] = {}
    matrices: list[Content] = []
    for task in tasks:
        for group in task.outputs.artifacts.values():
            for artifact in group:
                if artifact.schema == "system.Metrics":
                    row = scalars.setdefault(task.record.name, {})
                    row.update(artifact.metadata)
                elif matrix := artifact.metadata.get("confusionMatrix"):
                    matrices.append(_section(task.record.name, _confusion(matrix), "h3"))
    names = list(dict.fromkeys(name for row in scalars.values() for name in row))
    rows: list[list[Content]] = [
        [task, *(as_text(row.get(name, ""))[:_LONGEST_VALUE] for name in names)]
        for task, row in scalars.items()
        if row
    ]
    return [part for part in (_table(["task", *names], rows), *matrices) if part]


def _confusion(matrix: Any) -> Content:
    try:
        labels = [as_text(spec["displayName"]) for spec in matrix["annotationSpecs"]]
        rows = zip(labels, matrix["rows"], strict=False)
        return _table(["", *labels], [[label, *map(as_text, row["row"])] for label, row in rows])
    except (KeyError, TypeError):
        return _code(matrix)


def _tasks(stored: StoredRun) -> list[Content]:
    start = stored.run.started
    end = max([stored.run.finished or start, *(t.finished or start for t in stored.run.tasks)])
    share = min(_LOG_BYTES, _ALL_LOGS_BYTES // max(1, len(stored.tasks)))
    return [
        _task(number, task, start, max(end - start, 1e-9), share)
        for number, task in enumerate(stored.tasks)
    ]


def _task(number: int, task: StoredTask, start: float, span: float, log_bytes: int) -> Markup:
    record, bar = task.record, Markup()
    if record.started is not None and record.seconds is not None:
        left, width = (record.started - start) / span, record.seconds / span
        bar = tag("i", class_=record.state, style=f"margin-left:{left:.2%};width:{width:.2%}")
    summary = tag(
        "summary",
        tag("span", record.name, class_="name"),
        tag("span", _badge(record.state)),
        tag("span", duration(record.seconds), class_="time"),
        tag("span", bar, class_="timeline"),
    )
    notes = (
        [f"{'Run' if record.attempts else 'Not run'} because {record.reason}."]
        if record.reason
        else []
    )
    notes.append(f"{record.attempts} attempts." if record.attempts > 1 else "")
    log = read_log(record, _LOG_BYTES if record.error else log_bytes)
    body = tag(
        "div",
        tag("p", str(record.error), class_="error") if record.error else "",
        tag("p", " ".join(notes), class_="note") if any(notes) else "",
        _section("Parameters", _values(Values(task.parameters)), "h3"),
        _section("Outputs", _values(task.outputs), "h3"),
        _section("Log", log and tag("pre", log), "h3"),
        # Here and not on <details>: a link to something inside opens it.
        id=f"task-{number}",
    )
    return tag("details", summary, body, open=record.error is not None)
