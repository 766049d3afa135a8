import json

import pytest
import yaml

SOURCE = """
from component_sdk import dsl
print("imported")

@dsl.component
def step(n: int):
    import not_supplied

@dsl.pipeline
def inner(n: int):
    step(n=n)

@dsl.pipeline
def outer(n: int, name: str = "", size: int | None = 5):
    inner(n=n)
"""


@pytest.fixture(autouse=True)
def _source(tmp_path):
    (tmp_path / "steps.py").write_text(SOURCE)


def test_compile_picks_the_outermost_pipeline(cli, tmp_path):
    done = cli("compile", "steps.py", "n=3", "name=007", "size=null")
    assert done.stdout == "outer.yaml\n"
    assert "warning: " in done.stderr
    assert "'not_supplied'" in done.stderr
    inputs = yaml.safe_load((tmp_path / "outer.yaml").read_text())["root"]["inputDefinitions"]
    assert [port.get("defaultValue") for port in inputs["parameters"].values()] == [3, "007", None]
    done = cli("compile", "steps:step", "-o", "out/step.json", "--name", "other", "--json")
    assert json.loads(done.stdout) == {"name": "other", "path": "out/step.json"}
    assert json.loads((tmp_path / "out/step.json").read_text())["pipelineInfo"]["name"] == "other"


@pytest.mark.parametrize(
    ("target", "extra", "status", "message"),
    [
        ("absent.py", "", 2, "no such file"),
        ("absent", "", 2, "neither a file nor a module"),
        ("steps.py:other", "", 2, "one of step, inner, outer"),
        ("steps.py", "@dsl.pipeline\ndef more(): step(n=1)", 2, "one of outer, more"),
        ("steps.py", "1 / 0", 1, "steps.py:16: ZeroDivisionError"),
        ("steps.py", "def (", 1, "steps.py:16: SyntaxError"),
    ],
)
def test_compile_explains_a_wrong_target(target, extra, status, message, cli, tmp_path):
    (tmp_path / "steps.py").write_text(SOURCE + extra)
    done = cli("compile", target)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


def test_submit_and_wait(cli, server, tmp_path):
    (tmp_path / "token").write_text("s3cret\r\n", encoding="utf-8-sig")
    options = ["--host", server.url, "--namespace", "team", "--token-file", "token", "--no-cache"]
    done = cli(
        "submit",
        "steps.py",
        "n=3",
        "size=null",
        *options,
        "--experiment",
        "Mine",
        "--wait",
        "--json",
    )
    url = f"{server.url}/#/runs/details/runs-0"
    assert json.loads(done.stdout) == {"run_id": "runs-0", "state": "SUCCEEDED", "url": url}
    assert {request["Authorization"] for request in server.requests} == {"Bearer s3cret"}
    assert "s3cret" not in done.stderr
    (experiment,), (run,) = server.stored["experiments"], server.stored["runs"]
    assert (experiment["display_name"], experiment["namespace"]) == ("Mine", "team")
    assert run["runtime_config"] == {"parameters": {"n": 3, "size": None}}
    assert run["pipeline_spec"]["root"]["dag"]["tasks"]["inner"]["cachingOptions"] == {}


def test_submit_fails_with_the_run_or_the_server(cli, server):
    variables = {"KF_PIPELINES_ENDPOINT": server.url, "KF_PIPELINES_TOKEN": "s3cret"}
    done = cli("submit", "steps.py", **variables)
    assert (done.returncode, server.requests) == (2, [])
    assert "needs a value for 'n'" in done.stderr
    server.faults = [(403, {"message": "s3cret may not list experiments"}, {})]
    done = cli("submit", "steps.py", "n=1", **variables)
    assert done.returncode == 1
    assert "403 Forbidden: [hidden] may not list experiments" in done.stderr
    server.states = ["FAILED"]
    done = cli("submit", "steps.py", "n=1", "--wait", **variables)
    assert done.returncode == 1
    assert done.stdout.startswith("run runs-0 failed")
