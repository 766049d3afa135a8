"""Reading compiled and hand-written files, as people save them."""

import gzip
import http.server
import io
import json
import os
import random
import tarfile
import threading
import zipfile

import pytest
from authoring_helpers import compiled

from component_sdk import SpecError, components, dsl, kubernetes
from component_sdk._files import documents, writing
from component_sdk._files.loading import load_ir

HAND_WRITTEN = """\
name: Greet
inputs:
- {name: Who, type: String, default: José}
- {name: day, type: String, default: 2024-01-31}
- {name: version, type: String, default: 1.10}
- {name: country, type: String, default: no}
- {name: loud, type: Boolean, default: no}
- {name: rate, type: 'Float ', default: 1e-3}
implementation:
  container:
    image: alpine
    command: [sleep, 010, true, {inputValue: Who}]
"""


@dsl.component
def step(text: str = "é", rate: float = 1e-05) -> str:
    """Says it.

    Twice over."""
    return text


@dsl.container_component
def other():
    return dsl.ContainerSpec("alpine")


@dsl.pipeline
def two_steps() -> str:
    with dsl.ParallelFor([1]):
        kubernetes.set_timeout(other().set_retry(1, "30s"), 60)
    return step(text=step().output).output


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("folder/Mine.YAML", data)
        archive.writestr("__MACOSX/folder/._Mine.YAML", b"\0")
    return buffer.getvalue()


def tarred(data):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        member = tarfile.TarInfo("pipeline.yaml")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zip": lambda text: zipped(text.encode()),
    "tar.gz": lambda text: tarred(text.encode()),
    "document marks": lambda text: f"---\n{text}\n---\n".encode(),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(saved, tmp_path):
    compiled(step, tmp_path / "clean.yaml")
    for text in ((tmp_path / "clean.yaml").read_text(encoding="utf-8"), HAND_WRITTEN):
        (tmp_path / "Saved.YML").write_bytes(SAVED[saved](text))
        loaded = components.load_component_from_file(tmp_path / "Saved.YML")
        clean = components.load_component_from_text(text)
        assert (loaded.pipeline_spec, loaded.description) == (
            clean.pipeline_spec,
            clean.description,
        )


@pytest.mark.parametrize("name", ["step.yaml", "step.JSON"])
def test_a_compiled_file_holds_the_ir_exactly(name, tmp_path):
    target = two_steps if name.endswith("yaml") else step
    compiled(target, tmp_path / name)
    assert json.dumps(load_ir(tmp_path / name).spec, sort_keys=True) == json.dumps(
        target.pipeline_spec, sort_keys=True
    )


def test_hand_written_values_are_read_by_their_types():
    spec = components.load_component_from_text(HAND_WRITTEN).pipeline_spec
    ports = spec["root"]["inputDefinitions"]["parameters"]
    assert {name: port["defaultValue"] for name, port in ports.items()} == {
        "who": "José",
        "day": "2024-01-31",
        "version": "1.10",
        "country": "no",
        "loud": False,
        "rate": 0.001,
    }
    command = spec["deploymentSpec"]["executors"]["exec-greet"]["container"]["command"]
    assert command == ["sleep", "010", "true", "{{$.inputs.parameters['who']}}"]


def test_any_constant_comes_back_from_yaml():
    generator = random.Random(0)
    words = ["y", "no", "1e3", "0o7", "null", "~", "1_0", "1:30", "=", "<<", "2024-01-31", "- "]
    marks = [*" \t\n\r\0\x1b\x85\xa0\u2028\ufeff#:'\"\\|>&*!%@`{}[],?é😀"]

    def text():
        pieces = [*words, *marks, chr(generator.randrange(0xD800))]
        return "".join(generator.choices(pieces, k=generator.randrange(5)))

    def value(depth):
        kinds = [
            text,
            lambda: generator.choice([None, True, False, 0, -1, 2**70, 1.0, -0.0]),
            lambda: generator.random() * 10.0 ** generator.randint(-30, 30),
            lambda: [value(depth - 1) for _ in range(generator.randrange(4))],
            lambda: {text(): value(depth - 1) for _ in range(generator.randrange(4))},
        ]
        return generator.choice(kinds if depth else kinds[:3])()

    for constant in (*(value(3) for _ in range(300)), *(text() for _ in range(300))):
        (document,) = documents.parse(writing.to_text([{"value": constant}]), "test")
        assert json.dumps(document["value"], sort_keys=True) == json.dumps(constant, sort_keys=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("root:", "\troot:", r":\d+: not valid YAML.*plain spaces"),
        ("root:", "components: {}\nroot:", r":\d+: .*'components' appears twice"),
        ("root:", "roots:", "roots is no field; did you mean root"),
        ("root:", "trunk:", "root is missing"),
        (
            "dependentTasks",
            "dependantTasks",
            r"step-2\.dependantTasks.*did you mean dependentTasks",
        ),
        ("name: comp-step-2", "name: comp-gone", r"step-2\.componentRef refers to 'comp-gone'"),
        ("producerTask: step", "producerTask: gone", "refers to 'gone'"),
        ("producerTask: step", "producerTask: step-2", "wait for each other"),
        ("executorLabel: exec-step-2", "executorLabel: gone", "executorLabel refers to 'gone'"),
        ("parameterType: STRING", "parameterType: Text", "parameterType must be one of"),
        ("defaultValue: 1.0e-05", "defaultValue: n/a", r"rate\.defaultValue must be a number"),
        ("root:", "a:\u00a0b\nroot:", "no-break space"),
        ("# PIPELINE", "```yaml\n#", "Markdown fence"),
        ("- --executor_input", "- 5", r"args\[0\] must be text.*quotes"),
        ("backoffDuration: 30s", "backoffDuration: 5m", "backoffDuration must be seconds"),
        ("raw: '[1]'", "raw: 1, 2", "raw must be a JSON list"),
        ("raw: '[1]'", "values: '[1]'", "items must be a mapping with raw or inputParameter"),
        ("valueFromParameter:", "from:", "Output must be a mapping with valueFromParameter"),
        ("Seconds: '60'", "Seconds: 1m", "activeDeadlineSeconds must be a whole number"),
        ("sdkVersion: component-sdk-", "sdkVersion: 1 # ", "sdkVersion must be text"),
        ("schemaVersion: 2.1.0", "---\nother: 1", "holds 3 YAML documents"),
        ("schemaVersion: 2.1.0", "kind: Workflow", "Argo workflow"),
    ],
)
def test_a_damaged_pipeline(old, new, message, tmp_path):
    path = tmp_path / "damaged.yaml"
    compiled(two_steps, path)
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(SpecError, match=rf"damaged\.yaml.*{message}"):
        load_ir(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"- a", "must be a mapping"),
        (b'{"a": 1,}', ":1: not valid JSON"),
        (b'{"a": 1, "a": 2}', ": the key 'a' appears twice"),
        (b'{\n  // why\n  "a": 1\n}', "remove the // comment"),
        (HAND_WRITTEN.replace("default: José", "optional: ture").encode(), "true or false"),
        (HAND_WRITTEN.encode("cp1252"), ":3: .*not UTF-8"),
        (gzip.compress(b"a: 1")[:-6], "archive is damaged"),
        (HAND_WRITTEN.replace("Value: Who", "Value: Whom").encode(), "'whom', which is no input"),
        (HAND_WRITTEN.replace("inputValue", "inputPath").encode(), "inputPath cannot be used"),
        (HAND_WRITTEN.replace("1e-3", "fast").encode(), "default of 'rate' must be float"),
        (HAND_WRITTEN.replace("name: day", "name: who").encode(), "two inputs are named 'who'"),
        (HAND_WRITTEN.replace("image", "picture").encode(), r"container\.image is missing"),
    ],
)
def test_a_file_that_is_no_component(content, message, tmp_path):
    (tmp_path / "bad.yaml").write_bytes(content)
    with pytest.raises(SpecError, match=rf"bad\.yaml.*{message}"):
        components.load_component_from_file(tmp_path / "bad.yaml")


def test_a_file_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 2**20)
    (tmp_path / "large.gz").write_bytes(gzip.compress(b" " * 2**21))
    with pytest.raises(SpecError, match="more than 1 MiB"):
        load_ir(tmp_path / "large.gz")


def test_a_pipe_or_a_device_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        writing.write_whole(tmp_path / "pipe", "text")
        assert reader.read() == "text"
    assert (tmp_path / "pipe").is_fifo()


def test_a_component_from_a_url(monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.headers["Authorization"] == "Basic YTpi" else 401)
            self.end_headers()
            self.wfile.write(HAND_WRITTEN.encode())

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/greet.yaml"
        assert components.load_component_from_url(url, auth=("a", "b")).name == "greet"
        with pytest.raises(SpecError, match=r"greet\.yaml: HTTP Error 401"):
            components.load_component_from_url(url)
        server.shutdown()
