"""Container components: on the host, and through a stand-in for docker that the test writes."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from runner_helpers import failure, ran, wait_until

import component_sdk
from component_sdk import dsl, local

# Notes its arguments, then runs the container's command where it stands.
ENGINE = f"""#!{sys.executable}
import json, os, sys
words = sys.argv[1:]
with open(os.path.join(os.path.dirname(sys.argv[0]), "calls"), "a") as calls:
    print(json.dumps(words), file=calls)
if words[0] == "info" and sys.argv[0].endswith("docker"):
    sys.exit("Cannot connect to the Docker daemon")
if words[0] == "run" and "--user" not in words:
    image, *rest = words[words.index("--") + 1 :]
    if image == "missing":
        sys.exit(125)
    program = words[words.index("--entrypoint") + 1].replace("python3", sys.executable)
    os.execvp(program, [program, *rest])
"""


@pytest.fixture
def calls(on_path, request):
    engine = on_path / getattr(request, "param", "docker")
    engine.write_text(ENGINE)
    engine.chmod(0o755)
    return lambda: [json.loads(line) for line in (on_path / "calls").read_text().splitlines()]


@dsl.container_component
def count(
    text: str,
    source: dsl.Input[dsl.Dataset],
    size: dsl.OutputPath(int),
    words: dsl.Output[dsl.Dataset],
    extra: int | None = None,
):
    return dsl.ContainerSpec(
        image="alpine",
        command=["sh", "-c", 'echo $# > "$0"; out=$1; shift; printf "%s|" "$@" > "$out"'],
        args=[
            size,
            words.path,
            text,
            source.path,
            dsl.IfPresentPlaceholder("extra", then=["--extra", extra], else_="none"),
            dsl.ConcatPlaceholder(["x=", text]),
        ],
    )


def shell(script, image="alpine"):
    @dsl.container_component
    def step(answer: dsl.OutputPath(bool)):
        return dsl.ContainerSpec(image=image, command=["sh", "-c", script], args=[answer])

    return step


def test_on_the_host_every_placeholder_is_filled_once(go, tmp_path):
    source = tmp_path / "in"
    source.touch()
    text = "a b; {{$}} python3"
    for extra, middle in [({}, "none"), ({"extra": 0}, "--extra|0")]:
        arguments = {"text": text, "source": source} | extra
        outputs = go(count, arguments, containers="host").outputs
        assert Path(outputs["words"].path).read_text() == f"{text}|{source}|{middle}|x={text}|"
        assert outputs["size"] == 5 + len(extra)
    assert ran(go(count, arguments, containers="host")) == []


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("exit 3", "the command exited with status 3"),
        ("true", "the task ended without giving the output 'answer'"),
        ('echo maybe > "$0"', "the output 'answer' must be true or false"),
    ],
)
def test_a_command_that_fails_or_gives_no_answer(go, script, message):
    assert message in str(failure(go, shell(script), containers="host"))


def test_without_an_engine_the_error_says_so(root, on_path):
    message = str(failure(component_sdk.run, shell("true"), root=root))
    assert "neither docker nor podman" in message
    assert 'containers="host"' in message


@pytest.mark.parametrize("calls", ["docker", "podman"], indirect=True)
def test_the_engine_gets_the_image_the_mounts_and_the_environment(root, calls, tmp_path):
    @dsl.pipeline
    def flow() -> int:
        source = dsl.importer("in", dsl.Dataset).output
        return count(text="-t", source=source).set_env_variable("KEY", "secret").outputs["size"]

    (tmp_path / "in").touch()
    assert component_sdk.run(flow, root=root).outputs == {"Output": 5}
    (call,) = calls()
    line = " ".join(call)
    assert f"--volume {root}:{root}:ro --volume {tmp_path}/in:{tmp_path}/in:ro" in line
    assert "--entrypoint sh -- alpine -c" in line
    assert "secret" not in line
    error = failure(component_sdk.run, shell("true", "missing"), root=root)
    assert "could not start the container" in str(error)


def test_docker_runner_sends_python_components_to_the_engine(root, calls, monkeypatch):
    @dsl.component(base_image="python:3.12")
    def double(n: int) -> int:
        return 2 * n

    monkeypatch.setattr("component_sdk._components.base.BaseComponent._run_directly", None)
    local.init(local.DockerRunner(shm_size="1g", environment={"A": "b"}), pipeline_root=root)
    assert double(n=2**53 + 1).output == 2**54 + 2
    assert {"python:3.12", "--shm-size=1g", "--env=A=b"} <= set(calls()[0])


def test_a_killed_runs_container_is_removed(local_project, calls):
    local_project.write(
        "flow.py",
        """
        @dsl.container_component
        def flow():
            return dsl.ContainerSpec("alpine", ["sh", "-c", ": > started; exec /bin/sleep 600"])
        """,
    )
    process = local_project.start("run", "flow.py")
    wait_until((local_project.folder / "started").exists)
    process.send_signal(signal.SIGKILL)
    wait_until(lambda: len(calls()) == 2)
    started, removed = calls()
    assert removed == ["rm", "--force", started[started.index("--name") + 1]]


@pytest.mark.parametrize(
    ("calls", "flags"),
    [("docker", "--gpus 2"), ("podman", "--device nvidia.com/gpu=0 --device nvidia.com/gpu=1")],
    indirect=["calls"],
)
def test_each_engine_is_asked_for_gpus_in_its_own_way(root, calls, flags):
    @dsl.pipeline
    def flow():
        shell('echo true > "$0"')().set_accelerator_type("nvidia.com/gpu").set_accelerator_limit(2)

    component_sdk.run(flow, root=root)
    assert flags in " ".join(calls()[0])


def test_a_docker_without_a_daemon_does_not_hide_podman(root, calls, on_path):
    shutil.copy(on_path / "docker", on_path / "podman")
    step = shell('echo true > "$0"', image="missing")
    assert "podman could not start" in str(failure(component_sdk.run, step, root=root))
    error = failure(component_sdk.run, step, root=root, container_engine="docker")
    assert "docker could not start" in str(error)


def test_files_of_another_owner_are_given_back_to_the_user(root, calls, monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: 54321)
    component_sdk.run(shell('echo true > "$0"'), root=root, debug=True)
    assert "chown" in " ".join(calls()[1])
