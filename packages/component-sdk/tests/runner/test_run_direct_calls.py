"""`local.init`, and running in this process for a debugger."""

import os
import sys
from pathlib import Path

import pytest
from runner_helpers import failure

import component_sdk
from component_sdk import dsl, local


@pytest.fixture(autouse=True)
def _no_session(monkeypatch):
    monkeypatch.setattr("component_sdk._components.base.BaseComponent._run_directly", None)


@dsl.component
def save(text: str, out: dsl.Output[dsl.Dataset]):
    print("saving")
    Path(out.path).write_text(text)


@dsl.component
def number(source: dsl.Input[dsl.Dataset]) -> int:
    return int(Path(source.path).read_text())


def test_a_call_needs_init():
    with pytest.raises(RuntimeError, match=r"local\.init"):
        save(text="1")


def test_components_and_pipelines_are_called_as_functions(capsys):
    @dsl.pipeline
    def flow(text: str) -> int:
        return number(source=save(text=text).outputs["out"]).output

    local.init(runner=local.SubprocessRunner(use_venv=False))
    saved = save(text="41").outputs["out"]
    assert Path("local_outputs").resolve() in Path(saved.path).parents
    assert "saving" in capsys.readouterr().err
    assert number(source=saved).output == 41
    assert flow(text="42").output == 42


@pytest.mark.parametrize("enable_caching", [False, True])
def test_caching_is_off_unless_asked_for(enable_caching):
    local.init(local.SubprocessRunner(), enable_caching=enable_caching)
    assert (save(text="1").output.uri == save(text="1").output.uri) is enable_caching


def test_raise_on_error(capsys):
    local.init(local.SubprocessRunner())
    saved = save(text="no").output
    assert "ValueError" in str(failure(number, source=saved))
    local.init(local.SubprocessRunner(), raise_on_error=False)
    assert number(source=saved).outputs == {}
    assert "task 'number' failed" in capsys.readouterr().err


def test_tasks_share_the_workspace(tmp_path):
    @dsl.component
    def leave(folder: str):
        Path(folder, "note").touch()

    @dsl.pipeline(pipeline_config=dsl.PipelineConfig(workspace=dsl.WorkspaceConfig(size="1Gi")))
    def flow():
        leave(folder=dsl.WORKSPACE_PATH_PLACEHOLDER)

    local.init(local.SubprocessRunner(), workspace_root=tmp_path / "shared")
    flow()
    assert (tmp_path / "shared/note").exists()


def test_debug_stays_in_this_process_and_leaves_it_as_it_was(root):
    @dsl.component
    def meddle() -> int:
        os.environ["LEFT"] = "behind"
        os.chdir("/")
        return os.getpid()

    before = (os.getcwd(), dict(os.environ), sys.modules[__name__], list(sys.path))
    assert component_sdk.run(meddle, root=root, debug=True).outputs["Output"] == os.getpid()
    assert (os.getcwd(), dict(os.environ), sys.modules[__name__], sys.path) == before
