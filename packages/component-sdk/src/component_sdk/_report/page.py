"""The report's sections. The page has no script; an HTML artifact's run in a sandbox."""

from collections import Counter
from pathlib import Path

from component_sdk._report.artifacts import documents, metrics
from component_sdk._report.diagram import draw
from component_sdk._report.markup import Content, Markup, code, section, table, tag
from component_sdk._runner.model.formatting import duration, moment, tally
from component_sdk._runner.model.values import Values
from component_sdk._runner.storage.history import StoredRun, StoredTask, read_log

_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    # A framed artifact inherits this policy: it may run its own scripts, and fetch nothing.
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:; "
    "font-src data:; media-src data:; script-src 'unsafe-inline' 'unsafe-eval'\">"
)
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
        section("Graph", tag("div", draw(stored.outline, stored.tasks), class_="scroll")),
        section("Arguments", _values(stored.arguments)),
        section("Outputs", _values(stored.outputs)),
        section("Metrics", metrics(stored.tasks)),
        section("Documents", documents(stored.tasks)),
        section("Tasks", _tasks(stored)),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _badge(state: str) -> Markup:
    return tag("span", state, class_=f"badge {state}")


def _values(values: Values) -> Content:
    rows: list[list[Content]] = [[name, code(v)] for name, v in values.parameters.items()]
    for name, group in values.artifacts.items():
        for artifact in group:
            kind = tag("span", artifact.schema.removeprefix("system."), class_="note")
            metadata = code(artifact.metadata) if artifact.metadata else ""
            rows.append([name, [kind, " ", tag("code", artifact.uri), " ", metadata]])
    return table([], rows)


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
        section("Parameters", _values(Values(task.parameters)), "h3"),
        section("Outputs", _values(task.outputs), "h3"),
        section("Log", log and tag("pre", log), "h3"),
        # Here and not on <details>: a link to something inside opens it.
        id=f"task-{number}",
    )
    return tag("details", summary, body, open=record.error is not None)
