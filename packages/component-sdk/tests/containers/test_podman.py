"""Pipelines and a built image in real containers."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import component_sdk
from component_sdk import dsl

pytestmark = pytest.mark.containers


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


def test_python_and_shell_components_share_files_values_and_the_workspace(image, tmp_path):
    @dsl.component(base_image=image)
    def tokenise(
        text: dsl.Input[dsl.Dataset], tokens: dsl.Output[dsl.Dataset], shared: str
    ) -> list:
        import os

        Path(tokens.path).write_text(Path(text.path).read_text().replace(" ", "\n"))
        Path(shared, "note").write_text(", shared")
        return [os.path.exists("/run/.containerenv"), *map(os.getenv, ["PATH", "TEXT", "LINES"])]

    @dsl.container_component
    def join(tokens: dsl.Input[dsl.Dataset], shared: str, joined: dsl.OutputPath(str)):
        script = 'cat "$0" "$1/note" > "$2"'
        return dsl.ContainerSpec(image, ["sh", "-c", script], [tokens.path, shared, joined])

    @dsl.pipeline(pipeline_config=dsl.PipelineConfig(workspace=dsl.WorkspaceConfig(size="1Gi")))
    def flow(path: str) -> str:
        shared = dsl.WORKSPACE_PATH_PLACEHOLDER
        first = tokenise(text=dsl.importer(path, dsl.Dataset).output, shared=shared)
        first.set_env_variable("PATH", "/bin:/only/in/the/image")
        first.set_env_variable("TEXT", ' a "b" #c=d ').set_env_variable("LINES", "a\nb")
        return join(tokens=first.outputs["tokens"], shared=shared).output

    (tmp_path / "a: b,c").mkdir()
    (tmp_path / "a: b,c/poem").write_text("a rose")
    (tmp_path / "link").symlink_to("a: b,c/poem")
    run = component_sdk.run(flow, {"path": "link"}, containers="all", container_engine="podman")
    assert run.outputs == {"Output": "a\nrose, shared"}
    assert run.tasks[1].outputs["Output"] == [
        True,
        "/bin:/only/in/the/image",
        ' a "b" #c=d ',
        "a\nb",
    ]


def test_inputs_are_read_only_and_the_error_has_the_logs_end(image):
    @dsl.component
    def make(made: dsl.Output[dsl.Dataset]):
        Path(made.path).write_text("rows")

    @dsl.container_component
    def spoil(made: dsl.Input[dsl.Dataset], own: dsl.Input[dsl.Dataset]):
        script = 'echo more >> "$0"; echo more >> "$1"'
        return dsl.ContainerSpec(image, ["sh", "-c", script], [made.path, own.path])

    @dsl.pipeline
    def flow():
        spoil(made=make().output, own=dsl.importer("own", dsl.Dataset).output)

    Path("own").write_text("rows")
    with pytest.raises(component_sdk.RunFailed) as caught:
        component_sdk.run(flow)
    assert str(caught.value).count("Read-only file system") == 2
    made = next(task for task in caught.value.run.tasks if task.name == "make").outputs["made"]
    assert Path("own").read_text() == Path(made.path).read_text() == "rows"


def test_a_killed_runs_container_goes_and_its_checkpoint_stays(image):
    script = (
        'f=$COMPONENT_SDK_CHECKPOINT_DIR/step; test -e $f && exec cat $f > "$0"; '
        "printf 7 > $f; sleep 600"
    )
    Path("flow.py").write_text(
        "from component_sdk import dsl\n@dsl.container_component\n"
        "def flow(step: dsl.OutputPath(int)):\n"
        f"    return dsl.ContainerSpec({image!r}, ['sh', '-c', {script!r}], [step])"
    )
    command = [sys.executable, "-m", "component_sdk", "run", "flow.py", "--engine", "podman"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: any(f.read_text() for f in Path().glob(".component-sdk/*/*/step")))
        finally:
            process.send_signal(signal.SIGKILL)
    wait_until(lambda: not subprocess.check_output(["podman", "ps", "--all", "--quiet"]))
    assert "step = 7" in subprocess.check_output(command, text=True)


def test_a_built_image_runs_its_component(image):
    Path("src").mkdir()
    Path("src/tools.py").write_text("def triple(n):\n    return 3 * n\n")
    Path("src/steps.py").write_text(
        "from component_sdk import dsl\nfrom tools import triple\n"
        f"@dsl.component(base_image={image!r}, target_image='localhost/steps:1')\n"
        "def scale(n: int) -> int:\n    return triple(n)\n"
    )
    command = [sys.executable, "-m", "component_sdk"]
    architecture = subprocess.check_output(["podman", "info", "-f", "{{.Host.Arch}}"], text=True)
    platform = f"--platform=linux/{architecture.strip()}"
    subprocess.run([*command, "build", "src", "--build", platform], check=True)
    Path("src/tools.py").write_text("triple = None")  # only the image has the real one
    printed = subprocess.check_output([*command, "run", "src/steps.py", "n=2", "--containers=all"])
    assert b"Output = 6" in printed
