import json
import subprocess
import sys

import pytest

from autograph_passes import passes
from autograph_passes.__main__ import main

SOURCE = """
raise SystemExit("the file must not run")

class Model:
    def forward(self, x):
        if x:
            return "é"
        return 2
"""


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "model.py"
    path.write_text(SOURCE, encoding="utf-8")
    return path


def test_prints_the_code(model):
    command = [sys.executable, "-X", "utf8", "-m", "autograph_passes", f"{model}:Model.forward"]
    namespace = {}
    exec(subprocess.check_output(command), namespace)
    assert [namespace["forward"](None, x) for x in (0, 1)] == [2, "é"]


def test_each_pass(model, capsys):
    assert main([f"{model}:Model.forward", "--each", "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)) == [each.name for each in passes.ALL]
    assert main([f"{model}:Model.forward", "--each", "--passes", "breaks,returns"]) == 0
    headings = [line for line in capsys.readouterr().out.splitlines() if line.startswith("#")]
    assert headings == ["# After returns", "# After breaks"]


@pytest.mark.parametrize(
    "saved",
    [
        SOURCE.encode("utf-8-sig"),
        SOURCE.replace("\n", "\r\n").encode(),
        ("# coding: latin-1" + SOURCE).encode("latin-1"),
    ],
)
def test_files_as_editors_save_them(model, saved, capsys):
    main([f"{model}:Model.forward"])
    clean = capsys.readouterr().out
    model.write_bytes(saved)
    assert main([f"{model}:Model.forward"]) == 0
    assert capsys.readouterr().out == clean


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (None, "f", "model.py: No such file"),
        (b"def f(:", "f", "model.py:1: not Python"),
        (SOURCE.encode("utf-16"), "f", "not Python"),
        (SOURCE.encode(), "forward", "defines no function `forward`. Did you mean Model.forward?"),
    ],
)
def test_failures(model, content, name, message, capsys):
    model.write_bytes(content) if content else model.unlink()
    assert main([f"{model}:{name}"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [["model.py"], ["model.py:f", "--passes", "loops"]])
def test_wrong_calls(arguments):
    with pytest.raises(SystemExit) as caught:
        main(arguments)
    assert caught.value.code == 2
