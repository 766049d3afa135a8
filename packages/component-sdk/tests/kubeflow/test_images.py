import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
import yaml

import component_sdk
from component_sdk import BuildError
from component_sdk._images.context import write_context
from component_sdk._ir.command import write_command
from component_sdk._runtime.program import Program

FILES = {
    "shop/__init__.py": "",
    "shop/tools.py": "def triple(n):\n    return 3 * n\n",
    "shop/images.py": """
OPTIONS = {"base_image": "python:3.12", "target_image": "registry.example/shop:1"}
""",
    "shop/steps.py": """
from component_sdk import compiler, dsl
from component_sdk.dsl import *
from . import images
from .tools import triple

@dsl.component(**images.OPTIONS)
def scale(n: int, model: Output[Model]) -> int:
    model.metadata["n"] = n
    return triple(n)

@component
def light():
    pass

@dsl.pipeline(name="shop", pipeline_config=dsl.PipelineConfig())
def everything():
    scale(n=1)
""",
    "scripts/other.py": """
from component_sdk import dsl

@dsl.component(
    base_image="python:3.12",
    target_image="registry.example/other:1",
    packages_to_install=["b>=1", "a"],
    pip_index_urls=["https://one.example", "https://two.example"],
)
def other() -> str:
    return __name__
""",
    "launch.py": "from shop.steps import everything\nraise SystemExit('must not be imported')\n",
    "env/pyvenv.cfg": "",
    "env/library.py": "target_image = 1 / 0",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    root = tmp_path / "my project"
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    yield root
    for name in [name for name in sys.modules if name.split(".")[0] in ("shop", "other", "other_")]:
        del sys.modules[name]


def test_the_context_runs_a_component_from_a_fresh_environment(folder, cli, tmp_path):
    result = json.loads(cli("build", str(folder), "--json").stdout)
    assert result["images"] == ["registry.example/other:1", "registry.example/shop:1"]
    assert (folder / "runtime-requirements.txt").read_text().splitlines() == [
        "--index-url https://one.example",
        "--extra-index-url https://two.example",
        "a",
        "b>=1",
    ]
    assert "env" in (folder / ".dockerignore").read_text().splitlines()
    first, *_, last = (folder / "Dockerfile").read_text().splitlines()
    assert first == "FROM python:3.12"
    entry_point = json.loads(last.removeprefix("ENTRYPOINT "))
    # What the Dockerfile's COPY makes, away from the original.
    image = Path(shutil.move(folder, tmp_path / "image"))
    spec = yaml.safe_load((image / "component_metadata" / "scale.yaml").read_text())
    container = spec["deploymentSpec"]["executors"]["exec-scale"]["container"]
    assert container["image"] == "registry.example/shop:1"
    venv.create(tmp_path / "fresh", symlinks=True)

    def run(command, function):
        model = {"artifacts": [{"uri": str(tmp_path / "model")}]}
        outputs = {"outputFile": str(tmp_path / "out.json"), "artifacts": {"model": model}}
        given = json.dumps({"inputs": {"parameterValues": {"n": 2.0}}, "outputs": outputs})
        words = [*command, "--executor_input", given, "--function_to_execute", function]
        subprocess.run(words, cwd=image, env={"PATH": str(tmp_path / "fresh" / "bin")}, check=True)
        return json.loads((tmp_path / "out.json").read_text())["parameterValues"]["Output"]

    assert run(entry_point, "scale") == 6
    assert run(entry_point, "other") == "other"
    assert run(container["command"], "scale") == 6


def test_such_a_component_also_runs_locally(folder, tmp_path):
    write_context(folder)
    run = component_sdk.run(sys.modules["shop.steps"].scale, {"n": 2}, root=tmp_path / "store")
    assert run.outputs["Output"] == 6


def test_the_users_files_are_kept_and_ours_are_refreshed(folder, cli):
    (folder / "Dockerfile").write_text("FROM mine\n")
    assert write_context(folder).kept == ["Dockerfile"]
    (folder / ".dockerignore").write_text("edited\n")
    (folder / "scripts" / "other.py").unlink()
    done = cli("build", str(folder))
    assert done.stderr.count("--overwrite replaces it") == 2
    assert (folder / "Dockerfile").read_text() == "FROM mine\n"
    assert (folder / ".dockerignore").read_text() == "edited\n"
    assert (folder / "runtime-requirements.txt").read_text() == ""
    assert not (folder / "component_metadata" / "other.yaml").exists()
    assert write_context(folder, overwrite=True).kept == []
    assert (folder / "Dockerfile").read_text().startswith("FROM python:3.12\n")


@pytest.fixture
def first_format(tmp_path):
    """A context with the index of format 1, less the files that are not needed to read it."""
    return Path(shutil.copytree(Path(__file__).parent / "context-v1", tmp_path / "context"))


def test_a_command_of_today_runs_in_an_image_of_format_1(first_format, tmp_path):
    given = json.dumps({"outputs": {"outputFile": str(tmp_path / "out.json")}})
    _, *command = write_command(Program("where", "steps"))
    words = [sys.executable, "-S", *command, "--executor_input", given]
    subprocess.run(words, cwd=first_format, check=True)
    output = json.loads((tmp_path / "out.json").read_text())
    assert output == {"parameterValues": {"Output": "first.steps"}}

    index = first_format / "component_metadata" / "modules.json"
    index.write_text(index.read_text().replace('"format": 1', '"format": 2'))
    done = subprocess.run(words, cwd=first_format, capture_output=True, text=True, check=False)
    assert "a newer component-sdk wrote component_metadata/modules.json" in done.stderr


def test_a_build_knows_the_files_that_format_1_lists(first_format, cli):
    steps = first_format / "src" / "first" / "steps.py"
    steps.write_text(steps.read_text().replace("python:3.12", "python:3.13"))
    assert json.loads(cli("build", first_format, "--json").stdout)["kept"] == []
    assert (first_format / "Dockerfile").read_text().startswith("FROM python:3.13\n")

    index = first_format / "component_metadata" / "modules.json"
    for text in (index.read_text().replace('"format": 1', '"format": 2'), "mine"):
        index.write_text(text)
        assert "modules.json is not one that this version" in cli("build", first_format).stderr
        assert index.read_text() == text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("python:3.12", "python:3.13", r"(?s)disagree.*3\.13: other \(.*other\.py:4.*3\.12: scale"),
        ('"a"]', '"a\\nRUN true"]', "line break"),
    ],
)
def test_components_that_cannot_share_a_context(old, new, message, folder):
    (folder / "scripts" / "other.py").write_text(FILES["scripts/other.py"].replace(old, new))
    with pytest.raises(BuildError, match=message):
        write_context(folder)
    assert not (folder / "Dockerfile").exists()


def test_a_wrong_folder(folder):
    (folder / "empty").mkdir()
    for name, message in (("empty", "has a target_image"), ("absent", "not a folder")):
        with pytest.raises(BuildError, match=message):
            write_context(folder / name)


def test_an_engine_is_called_only_when_asked(folder, cli, tmp_path):
    path, calls = tmp_path / "bin", tmp_path / "calls"
    path.mkdir()
    assert "needs docker or podman" in cli("build", str(folder), "--build", PATH=str(path)).stderr
    # Stands in for podman, and notes what it is asked.
    script = f'#!/bin/sh\nprintf "%s|" "$@" >> "{calls}"\necho\nexit ${{STATUS:-0}}\n'
    (path / "podman").write_text(script)
    (path / "podman").chmod(0o755)
    cli("build", str(folder), PATH=str(path))
    assert not calls.exists()
    done = cli(
        "build", str(folder), "--push", "--platform", "linux/amd64", "--json", PATH=str(path)
    )
    other, shop = json.loads(done.stdout)["images"]
    assert calls.read_text() == (
        f"build|--tag|{other}|--tag|{shop}|--platform|linux/amd64|{folder}|push|{other}|push|{shop}|"
    )
    calls.unlink()
    done = cli("build", str(folder), "--push", PATH=str(path), STATUS="3")
    assert (done.returncode, "push" in calls.read_text()) == (1, False)
    assert "build failed with status 3" in done.stderr
