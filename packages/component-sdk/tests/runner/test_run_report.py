"""The HTML report, parsed and in a real browser."""

import html
import itertools
import json
import os
import random
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from runner_helpers import PATIENCE_SECONDS

from component_sdk._report.layout import arrange

MARKUP = "</pre></title><script>document.title='run'</script><img src=x onerror=alert(1)>\"'&amp;"
FLOW = f"""
@dsl.component
def train(rate: float, note: str, scores: dsl.Output[dsl.Metrics]) -> str:
    print("\\x1b[32m10%\\r100%\\x1b[0m", note)
    scores.log_metric("loss", rate / 2)
    scores.log_metric(note, 1)
    return note

@dsl.component
def judge(notes: list, matrix: dsl.Output[dsl.ClassificationMetrics]) -> int:
    matrix.log_confusion_matrix(["cat", notes[0]], [[71, 2], [3, 64]])
    return 1

@dsl.component
def publish(note: str):
    raise ValueError(note + "\\udc80")

@dsl.pipeline
def flow(note: str):
    with dsl.ParallelFor([0.25, 0.5]) as rate:
        task = train(rate=rate, note=note).set_display_name({MARKUP!r})
    verdict = judge(notes=dsl.Collected(task.outputs["Output"]))
    with dsl.If(note == {MARKUP!r}):
        publish(note=note).after(verdict)
    with dsl.Else():
        publish(note="never")
"""
# Added to a copy of the page, without its policy, to ask the browser what it laid out.
PROBE = """<script>
const box = (element) => element.getBoundingClientRect().toJSON();
const nodes = [...document.querySelectorAll(".node")];
const hidden = document.getElementById("task-0");
const wasHidden = !hidden.checkVisibility();
location.hash = nodes.find((node) => node.matches(".ran[href='#task-0']")).getAttribute("href");
const seen = {
  title: document.title,
  injected: document.querySelectorAll("img, script").length - 1,
  boxes: nodes.map((node) => [box(node.querySelector("rect")), box(node.querySelector("text"))]),
  colours: nodes.map((node) => getComputedStyle(node.querySelector("rect")).stroke),
  opens: wasHidden && hidden.checkVisibility(),
  overflows: document.documentElement.scrollWidth > innerWidth,
  text: document.body.innerText,
};
document.body.textContent = JSON.stringify(seen);
</script>"""


@pytest.fixture
def report(project):
    project.write("flow.py", FLOW)
    project.command("run", "flow.py", f"note={MARKUP}", status=1)
    assert project.command("report", "-o", "report.html")[0] == "report.html\n"
    return project.folder / "report.html"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_has_everything_needs_nothing_and_keeps_text_as_text(report):
    page = Page(report.read_text(encoding="utf-8"))
    assert not page.tags & {"script", "img", "link", "iframe"}
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))
    expected = [MARKUP, f"100% {MARKUP}\n", f"ValueError: {MARKUP}\\udc80", "0.125", "71", "2 ran"]
    for text in [*expected, "train[1]", "skipped", "failed"]:
        assert text in page.texts


def in_chromium(page, folder, *more):
    names = ("chromium", "chromium-browser", "google-chrome")
    browser = next(filter(None, map(shutil.which, names)), None)
    if browser is None:
        pytest.skip("Chromium is not on PATH")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1200,900",
        f"--user-data-dir={folder}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [browser, *flags, *more, "--dump-dom", page.as_uri()]
    done = subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE_SECONDS)
    return done.stdout.decode()


@pytest.mark.parametrize("dask", ["local"], indirect=True)
def test_chromium_shows_the_graph_and_runs_nothing_of_the_users(report, tmp_path):
    assert "<title>flow: failed</title>" in in_chromium(report, tmp_path / "profile")
    copy = tmp_path / "probed.html"
    unguarded = re.sub("<meta http-equiv[^>]*>", "", report.read_text(encoding="utf-8"))
    copy.write_text(unguarded.replace("</body>", f"{PROBE}</body>"), encoding="utf-8")
    dumped = in_chromium(copy, tmp_path / "profile")
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dumped, re.DOTALL)[1]))
    assert (seen["title"], seen["injected"]) == ("flow: failed", 0)
    assert (seen["opens"], seen["overflows"]) == (True, False)
    assert f"100% {MARKUP}" in seen["text"]
    assert (len(seen["boxes"]), len(set(seen["colours"]))) == (4, 3)
    for box, label in seen["boxes"]:
        assert box["left"] < label["left"] < label["right"] < box["right"]


def test_in_random_graphs_boxes_never_overlap_and_edges_run_left_to_right():
    generator = random.Random(0)
    for _ in range(100):
        names = [str(n) for n in range(generator.randrange(12))]
        after = {
            n: generator.sample(names[:i], min(i, generator.randrange(3)))
            for i, n in enumerate(names)
        }
        sizes = {name: (generator.randint(50, 300), generator.randint(40, 200)) for name in names}
        layout = arrange(after, sizes)
        boxes = [(x, y, x + sizes[n][0], y + sizes[n][1]) for n, (x, y) in layout.corners.items()]
        for a, b in itertools.combinations(boxes, 2):
            assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]
        assert len(layout.edges) == sum(map(len, after.values()))
        for edge in layout.edges:
            assert [x for x, _ in edge] == sorted(x for x, _ in edge)
            assert not any(b[0] < x < b[2] and b[1] < y < b[3] for x, y in edge for b in boxes)


SHOWN = """
from pathlib import Path

@dsl.component
def flow(
    train: dsl.Output[dsl.Metrics],
    valid: dsl.Output[dsl.Metrics],
    quality: dsl.Output[dsl.ClassificationMetrics],
    page: dsl.Output[dsl.HTML],
    notes: dsl.Output[dsl.Markdown],
):
    train.log_metric("loss", 0.125)
    valid.log_metric("loss", 0.875)
    quality.log_roc_curve([0, 0.5, 1], [0, 1, 1], [float("inf"), 0.6, 0.1])
    quality.log_confusion_matrix(["cat", "dog"], [[9, 1], [0, 10]])
    Path(page.path).write_text('''<script>
        let reached = true;
        try { parent.document.title = "taken"; } catch { reached = false; }
        parent.postMessage({reached}, "*");
    </script>''')
    table = "| a |\\n| - |\\n| **b** |\\n"
    Path(notes.path).write_text(table + "\\n<img src=x> [c](javascript:alert(1))")
"""
# The page keeps its policy here, and the frame must run under it.
SHOWN_PROBE = """<script>
addEventListener("message", ({data}) => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  document.body.textContent = JSON.stringify({
    ...data,
    title: document.title,
    bold: all(".markdown td strong").map((element) => element.textContent),
    injected: all(".markdown img, .markdown a").length,
    curve: all(".curve").map((line) => [line.getBBox().width, line.getBBox().height]),
    shades: new Set(all(".confusion td").map((td) => getComputedStyle(td).backgroundColor)).size,
    text: document.body.innerText,
  });
});
</script>"""


def test_documents_curves_and_matrices_in_the_browser(local_project, tmp_path):
    local_project.write("flow.py", SHOWN)
    local_project.command("run", "flow.py")
    local_project.command("report", "-o", "report.html")
    page = (local_project.folder / "report.html").read_text()
    copy = tmp_path / "probed.html"
    copy.write_text(page.replace("</head>", f"{SHOWN_PROBE}</head>"))
    dumped = in_chromium(copy, tmp_path / "profile", "--virtual-time-budget=5000")
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dumped, re.DOTALL)[1]))
    assert (seen["reached"], seen["title"]) == (False, "flow: succeeded")
    assert (seen["bold"], seen["injected"]) == (["b"], 0)
    assert (seen["curve"], seen["shades"]) == ([[220, 220]], 4)
    for text in ("AUC 0.750", "flow: train\t0.125", "flow: valid\t0.875"):
        assert text in seen["text"]
