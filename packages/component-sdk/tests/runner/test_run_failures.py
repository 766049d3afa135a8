"""Failures, retries, exit handlers and checkpoints."""

import gzip
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from runner_helpers import failure, states

from component_sdk import dsl, kubernetes
from component_sdk._runner.session.tasks import _backoff


def divide(a, b):
    return a / b


@dsl.component
def share(parts: int) -> float:
    print("about to divide")
    return divide(1, parts)


@dsl.component
def note(value: float = -1.0) -> float:
    return value


def test_a_failure_shows_the_task_the_users_lines_and_the_log(go):
    @dsl.pipeline
    def flow():
        note(value=share(parts=0).output)
        share(parts=2)

    error = failure(go, flow)
    assert states(error.run) == {"share": "failed", "share-2": "ran", "note": "cancelled"}
    (task,) = error.run.failed
    assert (task.error.type, task.error.message) == ("ZeroDivisionError", "division by zero")
    lines = str(error).splitlines()
    assert lines[0] == "task 'share' failed: ZeroDivisionError: division by zero"
    assert lines[-1] == f"  log: {task.log}"
    assert [line.strip() for line in lines if "File" in line] == [
        f'File "{__file__}", line {divide.__code__.co_firstlineno + 7}, in share',
        f'File "{__file__}", line {divide.__code__.co_firstlineno + 1}, in divide',
    ]
    assert task.log.read_text().startswith("about to divide\nTraceback")


def test_exit_handlers_run_every_time_and_the_run_still_fails(go):
    @dsl.component
    def tell(status: dsl.PipelineTaskFinalStatus):
        Path("status").write_text(f"{status.state} {status.error_message}")

    @dsl.pipeline
    def flow(parts: int):
        with dsl.ExitHandler(note()), dsl.ParallelFor([1]):
            share(parts=parts)
        with dsl.ExitHandler(tell()):
            share(parts=parts)

    error = failure(go, flow, {"parts": 0})
    assert (error.run.state, states(error.run)["note"]) == ("failed", "ran")
    assert Path("status").read_text().startswith("FAILED task 'share-2' failed: ZeroDivision")
    assert states(go(flow, {"parts": 1}))["note"] == "ran"
    assert Path("status").read_text() == "SUCCEEDED None"


def test_ignore_upstream_failure_takes_the_default(go):
    @dsl.pipeline
    def flow(parts: int):
        last = note(value=note(value=share(parts=parts).output).output).ignore_upstream_failure()
        note(value=last.output)

    run = failure(go, flow, {"parts": 0}).run
    assert list(states(run).values()) == ["failed", "cancelled", "ran", "ran"]
    assert run.tasks[-1].outputs == {"Output": -1.0}
    assert go(flow, {"parts": 2}).tasks[-1].outputs == {"Output": 0.5}


@dsl.component
def stumble(how: str, times: int) -> int:
    counter = dsl.checkpoint_dir() / "attempts"
    attempts = int(counter.read_text()) + 1 if counter.exists() else 1
    counter.write_text(str(attempts))
    if attempts > times:
        return attempts
    if how == "exit":
        sys.exit(2)
    if how == "vanish":
        os._exit(3)
    if how == "orphan" and not os.fork():
        time.sleep(600)
    if how in ("kill", "orphan"):
        os.kill(os.getpid(), signal.SIGKILL)
    raise OSError("not yet")


@pytest.mark.parametrize(
    ("how", "last_words"),
    [
        ("raise", "OSError: not yet"),
        ("exit", "SystemExit: 2"),
        ("vanish", "WorkerDied: the worker process exited with status 3"),
        ("kill", "WorkerDied: the worker process was killed by SIGKILL"),
        ("orphan", "WorkerDied: the worker process was killed by SIGKILL"),
    ],
)
def test_retries_and_the_checkpoint_survive_any_ending(go, root, how, last_words):
    @dsl.pipeline
    def flow() -> int:
        return stumble(how=how, times=2).set_retry(1).output

    error = failure(go, flow)
    assert str(error).splitlines()[0] == f"task 'stumble' failed after 2 attempts: {last_words}"
    assert go(flow).outputs == {"Output": 3}
    assert not list((root / "checkpoints").iterdir())


def test_other_tasks_go_on_during_a_backoff(go):
    @dsl.pipeline
    def flow():
        stumble(how="raise", times=1).set_retry(1, "1s")
        note()

    slow, other = go(flow, workers=1).tasks
    assert (slow.attempts, slow.seconds >= 1) == (2, True)
    assert other.finished < slow.finished


def test_the_backoff_grows_up_to_its_limit():
    @dsl.pipeline
    def flow():
        note().set_retry(9, "2s", 3.0, "1m")

    policy = flow.pipeline_spec["root"]["dag"]["tasks"]["note"]["retryPolicy"]
    assert [_backoff(policy, attempts) for attempts in (1, 2, 3, 5, 9000)] == [2, 6, 18, 60, 60]


def test_a_nested_pipelines_retries_hold_for_its_tasks_that_set_none(go):
    @dsl.pipeline
    def inner():
        stumble(how="raise", times=1)
        stumble(how="exit", times=1).set_retry(0)

    @dsl.pipeline
    def flow():
        inner().set_retry(1)

    tasks = failure(go, flow).run.tasks
    assert [(task.state, task.attempts) for task in tasks] == [("ran", 2), ("failed", 1)]


def test_a_checkpoint_belongs_to_one_key(go):
    failure(go, stumble, {"how": "raise", "times": 1})
    assert go(stumble, {"how": "raise", "times": 0}).outputs == {"Output": 1}


def test_a_retry_starts_with_empty_outputs(go):
    @dsl.component
    def append(out: dsl.Output[dsl.Dataset]):
        with open(out.path, "a") as file:
            file.write("line")
        os.mkdir("first" if not os.path.exists("first") else "second")
        assert os.path.exists("second")

    @dsl.pipeline
    def flow() -> dsl.Dataset:
        return append().set_retry(1).outputs["out"]

    assert Path(go(flow).outputs["Output"].path).read_text() == "line"


def test_a_timeout_ends_the_task(go):
    @dsl.component
    def hang():
        time.sleep(600)

    @dsl.pipeline
    def flow():
        kubernetes.set_timeout(hang(), 1)

    assert "ran past its limit of 1 s" in str(failure(go, flow))


def test_a_task_leaves_nothing_to_the_next_and_all_output_is_logged(go, tmp_path):
    @dsl.component
    def meddle():
        print("python", os.environ["GREETING"])
        os.write(2, b"descriptor\n")
        subprocess.run(["sh", "-c", "echo child $GREETING"], check=True)
        os.environ["LEFT"] = "behind"
        os.chdir("/")
        sys.path.append("/left-behind")
        sys.stdout.close()

    @dsl.component
    def look() -> list:
        print("second")
        left = [os.getenv("LEFT"), os.getenv("GREETING"), "/left-behind" in sys.path]
        return [*left, os.getcwd()]

    @dsl.pipeline
    def flow() -> list:
        return look().after(meddle().set_env_variable("GREETING", "hello")).output

    run = go(flow, workers=1)
    assert run.outputs["Output"] == [None, None, False, str(tmp_path)]
    logs = [task.log.read_text() for task in run.tasks]
    assert logs == ["python hello\ndescriptor\nchild hello\n", "second\n"]


@pytest.mark.parametrize("how", ["open file", "thread", "thread pool", "exit hook", "exit 0"])
def test_a_task_ends_as_its_own_process_would(go, how):
    @dsl.component
    def leave(how: str, out: dsl.Output[dsl.Dataset]):
        import atexit
        import concurrent.futures
        import threading

        def write():
            time.sleep(0.05)
            sys.kept_open = gzip.open(out.path, "wt")  # noqa: SIM115
            sys.kept_open.write("whole")

        if how == "thread":
            threading.Thread(target=write).start()
        elif how == "thread pool":
            sys.kept_pool = concurrent.futures.ThreadPoolExecutor()
            sys.kept_pool.submit(write)
        elif how == "exit hook":
            atexit.register(write)
        else:
            write()
        if how == "exit 0":
            sys.exit(0)

    @dsl.pipeline
    def flow():
        leave(how=how).after(leave(how=how))

    for task in go(flow).tasks:
        assert gzip.decompress(Path(task.outputs["out"].path).read_bytes()) == b"whole"


def test_show_output_copies_the_log_while_the_task_runs(project):
    project.write(
        "flow.py",
        """
        import os, time

        @dsl.component
        def flow():
            print("50%", end="")
            while not os.path.exists("seen"):
                time.sleep(0.01)
            print("\\r100%", end="")
        """,
    )
    process = project.start("run", "flow.py", "--show-output")
    assert process.stderr.read(3) == "50%"
    (project.folder / "seen").touch()
    assert process.stderr.read() == "\n100%\n"
    assert process.wait() == 0
