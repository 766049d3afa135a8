"""The commands `run`, `runs`, `logs` and `gc`, as a user types them."""

import contextlib
import dataclasses
import json
import os
import sys
from typing import Literal

import pytest

import component_sdk
from component_sdk import dsl
from component_sdk._cli.arguments import read_arguments
from component_sdk._files.loading import load_ir
from component_sdk._ir.parameters import Inputs

FLOW = """
print("imported")

@dsl.component
def greet(name: str, times: int) -> str:
    print("[bold]greeting", name)
    return name * (6 // times)

@dsl.pipeline
def flow(name: str, times: int = 3) -> str:
    return greet(name=name, times=times).output
"""


@dataclasses.dataclass
class Release:
    version: str
    flags: list[bool]


@dsl.component
def typed(
    text: str = "",
    count: int = 0,
    rate: float = 0.0,
    flag: bool = False,
    items: list | None = None,
    table: dict | None = None,
    max_steps: int | None = 1,
    releases: list[Release] | None = None,
    mode: Literal["a", "b"] = "a",
    files: list[dsl.Dataset] = None,  # noqa: RUF013
):
    pass


def read(*pairs, file=None):
    return read_arguments(Inputs(load_ir(typed)), list(pairs), file)


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        ("text=007", "007"),
        ("text=a=b null", "a=b null"),
        ("text=", ""),
        ("count=9007199254740993", 2**53 + 1),
        ("count=1_000", 1000),
        ("count=1e3", 1000),
        ("rate=1", 1.0),
        ("rate=3e-4", 0.0003),
        ("flag=False", False),
        ("flag=yes", True),
        ('items=[1, 2.0, "a", null]', [1, 2.0, "a", None]),
        ("max-steps=None", None),
    ],
)
def test_a_word_is_read_by_its_inputs_type(pair, expected):
    assert repr(*read(pair).values()) == repr(expected)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (["count=1.5"], "'count' must be int"),
        (["count=9007199254740993.0"], "'count' must be int"),
        (["rate=0,5"], "'rate' must be float, not '0,5'"),
        (["count=none"], "'count' must be int, not 'none'"),
        (["flag=2"], "'flag' must be"),
        (["items=[a]"], "must be a JSON list"),
        (["cuont=1"], "did you mean 'count'"),
        (["count"], "NAME=VALUE"),
        (["count=1", "count=2"], "given twice"),
    ],
)
def test_a_wrong_word_is_refused(pairs, message):
    with pytest.raises(component_sdk.ArgumentError, match=message):
        read(*pairs)


VALUES = {"text": "1.10 é😀", "rate": 1e-5, "table": {"no": ["no", 1e-3, "010", True, None]}}
YAML = "text: 1.10 é😀\nrate: 1e-5\ntable:\n  no: [no, 1e-3, 010, True, ~]\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [YAML, json.dumps(VALUES, indent="\t")], ids=["yaml", "json"])
def test_a_file_of_arguments_as_people_save_it(tmp_path, text, encoding):
    file = tmp_path / "arguments"
    file.write_text(text, encoding, newline="\r\n")
    assert read(file=file) == VALUES
    assert read("rate=2", file=file)["rate"] == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "[{version: 3.10, flags: [no, On]}]",
            {"releases": [{"version": "3.10", "flags": [False, True]}]},
        ),
        ("[.5, 2., +1.5e3, 1.2.3, '.5', +49]", {"items": [0.5, 2.0, 1500.0, "1.2.3", ".5", "+49"]}),
        ("[2023, 1.10]", {"files": ["2023", "1.10"]}),
    ],
)
def test_items_and_fields_in_a_file_are_read_by_their_types(tmp_path, text, expected):
    (tmp_path / "arguments").write_text(f"{next(iter(expected))}: {text}")
    assert repr(read(file=tmp_path / "arguments")) == repr(expected)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"count: 1\nmode: c", ":2: the input 'mode' of 'typed' is 'c', not one of"),
        (b"releases: [{flags: [maybe]}]", r"'releases'\[0\]\['flags'\]\[0\] must be true or false"),
        (b"max-steps: 1\nmax_steps: 2", ":2: the argument 'max_steps' is given twice"),
        (b'{"count": 1, "count": 2}', "the key 'count' appears twice"),
        (b"text: a\ncount: many", ":2: the argument 'count' must be int"),
        (b"text: a\ntext: b", ":2: .*the key 'text' appears twice"),
        (b"count: 1\ntext: \xe9", ":2: the text is not UTF-8"),
        (b"items: [1", ": not valid YAML"),
        (b"items: &a [*a]", "refers to itself"),
        (b"", "expected the arguments by name"),
        (b'{"count": "many"}', "the argument 'count' must be int, not 'many'"),
        (b"- 1", "expected the arguments by name"),
    ],
)
def test_a_wrong_file_is_named_with_its_line(tmp_path, data, message):
    (tmp_path / "arguments").write_bytes(data)
    with pytest.raises(component_sdk.ArgumentError, match=f"arguments.*{message}"):
        read(file=tmp_path / "arguments")


def test_run_runs_logs_and_gc(project):
    project.write("flow.py", FLOW)
    out, error = project.command("run", "flow.py", "name=é")
    assert out.endswith('1 ran\nOutput = "éé"\n')
    assert error == "imported\n"
    assert (
        "would run    the input 'times' changed"
        in (project.command("run", "flow.py:flow", "name=é", "times=0", "--dry-run")[0])
    )
    out, error = project.command("run", "flow.py", "name=x", "times=0", "--json", status=1)
    assert json.loads(out)["tasks"][0]["error"]["type"] == "ZeroDivisionError"
    assert "error: task 'greet' failed" in error
    assert "component_sdk" not in error
    failed, succeeded = json.loads(project.command("runs", "--json")[0])
    assert (failed["state"], succeeded["tasks"]) == ("failed", {"ran": 1})
    assert project.command("logs", succeeded["id"][-6:], "greet")[0] == "[bold]greeting é\n"
    assert project.command("logs")[0].startswith("==> greet (failed) <==\n[bold]greeting x\nTrace")
    assert project.command("gc", "--keep", "1")[0].startswith("removed 1 run and ")
    assert succeeded["id"] not in project.command("runs")[0]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["run", "flow.py"], 2, "needs a value for 'name'"),
        (["run", "flow.py", "--workers", "0"], 2, "--workers"),
        (["run", "missing.py"], 2, "missing.py"),
        (["logs"], 1, "there are no runs"),
    ],
)
def test_a_mistake_gets_a_status_and_no_traceback(local_project, words, status, message):
    local_project.write("flow.py", FLOW)
    out, error = local_project.command(*words, status=status)
    assert (out, message in error, "Traceback" in error) == ("", True, False)


def test_version_and_help(local_project):
    version, _ = local_project.command_in_new_process("--version")
    assert version == f"component-sdk {component_sdk.__version__}\n"
    assert "Example: component-sdk run" in local_project.command("run", "--help")[0]
    assert not local_project.root.exists()


class Terminal:
    def __init__(self, project, *words):
        self.screen, theirs = os.openpty()
        self.process = project.start(*words, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)

    def read_until(self, text):
        seen = b""
        while text.encode() not in seen:
            seen += os.read(self.screen, 4096)
        return seen.decode(errors="replace")

    def close(self):
        os.close(self.screen)


@pytest.fixture
def terminal(local_project, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("needs a pseudo-terminal")
    monkeypatch.setenv("TERM", "xterm")
    with contextlib.ExitStack() as stack:
        yield lambda *words: stack.enter_context(
            contextlib.closing(Terminal(local_project, *words))
        )


@pytest.mark.parametrize("show_output", [False, True])
def test_a_terminal_shows_progress_while_a_task_runs(local_project, terminal, show_output):
    local_project.write(
        "flow.py",
        """
        @dsl.component
        def flow() -> bool:
            import os, sys, time
            print("\\rhalf way", end="", file=sys.stderr)
            while not os.path.exists("seen"):
                time.sleep(0.01)
            return sys.stderr.isatty()
        """,
    )
    screen = terminal("run", "flow.py", *["--show-output"] * show_output)
    assert ("1 running" in screen.read_until("half way")) is not show_output
    (local_project.folder / "seen").touch()
    screen.read_until(f"Output = {json.dumps(show_output)}")
    assert screen.process.wait() == 0


def test_debug_opens_pdb_where_the_task_failed(local_project, terminal):
    local_project.write("flow.py", FLOW)
    screen = terminal("run", "flow.py", "name=ab", "times=0", "--debug")
    assert "flow.py(8)greet()" in screen.read_until("(Pdb)")
    os.write(screen.screen, b"p name.upper()\n")
    screen.read_until("'AB'")
    os.write(screen.screen, b"c\n")
    screen.read_until("error: task 'greet' failed")
    assert screen.process.wait() == 1
