"""The examples of kubeflow.md, with the server on loopback in place of their host."""

import runpy
import shlex

import pytest
from manual import examples

HOST = "https://kubeflow.example/pipeline"


@pytest.fixture(autouse=True)
def _files(tmp_path):
    source = "from component_sdk import dsl\n@dsl.component\ndef train(epochs: int): pass"
    (tmp_path / "train.py").write_text(source)
    (tmp_path / "token.txt").write_text("s3cret\n")


def test_from_the_command_line(cli, server):
    (example,) = examples("kubeflow.md", "sh")
    done = cli(*shlex.split(example.replace(HOST, server.url).replace("\\\n", ""))[1:])
    assert done.stdout.startswith("run runs-0 succeeded")
    assert server.stored["runs"][0]["runtime_config"] == {"parameters": {"epochs": 3}}


def test_from_python(server, capsys):
    (example,) = examples("kubeflow.md", "python")
    server.stored["runs"] = [{"run_id": "earlier", "state": "RUNNING"}]
    exec(example.replace(HOST, server.url), runpy.run_path("train.py") | {"token": "s3cret"})
    assert capsys.readouterr().out == f"{server.url}/#/runs/details/runs-1 SUCCEEDED\n"
    assert server.requests[-1]["path"].endswith("/runs/earlier:terminate")
