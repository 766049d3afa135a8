"""Ctrl-C, `kill -9`, and two runs in one store."""

import json
import os
import signal

import pytest
from runner_helpers import is_alive, wait_until

SLOW = """
import os, subprocess
from pathlib import Path

@dsl.component
def first() -> int:
    return 1

@dsl.component
def slow(n: int, out: dsl.Output[dsl.Dataset]):
    mark = dsl.checkpoint_dir() / "mark"
    Path(out.path).write_text("half")
    if not mark.exists():
        mark.touch()
        child = subprocess.Popen(["sleep", "600"])
        Path("pids.new").write_text(f"{os.getpid()} {child.pid}")
        os.rename("pids.new", "pids")
        sum(range(10**11))  # Holds the GIL, so no Python handler or thread can end it.
    Path(out.path).write_text("whole")

@dsl.pipeline
def flow() -> dsl.Dataset:
    return slow(n=first().output).outputs["out"]
"""


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)], ids=["Ctrl-C", "kill -9"]
)
def test_nothing_is_left_and_the_next_run_goes_on(project, stop, status):
    project.write("flow.py", SLOW)
    # A shell starts a background job, as the tests may be, with SIGINT ignored.
    process = project.start(
        "run", "flow.py", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    pids = project.folder / "pids"
    wait_until(pids.exists)
    wait_until(lambda: '"running": 1' in project.command("runs", "--json")[0])
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status
    wait_until(lambda: not any(is_alive(int(pid)) for pid in pids.read_text().split()))
    (record,) = json.loads(project.command("runs", "--json")[0])
    assert (record["state"], record["tasks"]) == ("interrupted", {"ran": 1, "cancelled": 1})
    run = json.loads(project.command("run", "flow.py", "--json")[0])
    assert [task["state"] for task in run["tasks"]] == ["cached", "ran"]
    with open(run["outputs"]["Output"]["uri"]) as file:
        assert file.read() == "whole"


def test_runs_share_a_new_store_and_equal_tasks_get_checkpoints_of_their_own(project):
    project.write(
        "flow.py",
        """
        import os, time

        @dsl.component
        def meet() -> int:
            (dsl.checkpoint_dir() / str(os.getpid())).touch()
            open(f"here-{os.getpid()}", "w").close()
            while sum(name.startswith("here-") for name in os.listdir()) < 2:
                time.sleep(0.01)
            return len(os.listdir(dsl.checkpoint_dir()))

        @dsl.component
        def square(n: int) -> int:
            return n * n

        @dsl.component
        def total(numbers: list) -> int:
            return sum(numbers)

        @dsl.pipeline
        def flow():
            with dsl.If(meet().output == 1):
                with dsl.ParallelFor(list(range(20))) as n:
                    task = square(n=n)
                total(numbers=dsl.Collected(task.output))
        """,
    )
    for process in [project.start("run", "flow.py", "--json") for _ in range(2)]:
        out, error = process.communicate()
        assert process.returncode == 0, error
        assert json.loads(out)["tasks"][-1]["outputs"] == {"Output": 2470}
    runs = json.loads(project.command("runs", "--json")[0])
    assert [run["state"] for run in runs] == ["succeeded"] * 2


SAVING = """
import os, signal, subprocess, sys, tempfile, time

@dsl.component
def flow(manner: str) -> str:
    saved = dsl.checkpoint_dir() / "saved"
    if saved.exists():
        return saved.read_text()
    if manner == "SIGTERM":
        signal.signal(signal.SIGTERM, lambda *_: (saved.write_text(manner), sys.exit()))
    folder = tempfile.mkdtemp()
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    try:
        open("started.new", "w").write(f"{child.pid} {folder}")
        os.rename("started.new", "started")
        time.sleep(600)
    except KeyboardInterrupt:
        time.sleep(0.3)
        saved.write_text(manner)
        if manner == "slow":
            open("saved", "w").close()
            time.sleep(600)
    return "cut short"
"""


@pytest.mark.parametrize("manner", ["except", "SIGTERM", "slow"])
def test_ctrl_c_lets_a_task_save_and_a_second_one_ends_it(project, manner):
    project.write("flow.py", SAVING)
    words = ("run", "flow.py", f"manner={manner}")
    process = project.start(*words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until((project.folder / "started").exists)
    process.send_signal(signal.SIGINT)
    if manner == "slow":
        wait_until((project.folder / "saved").exists)
        process.send_signal(signal.SIGINT)
    assert "to save a checkpoint" in process.communicate()[1]
    child, folder = (project.folder / "started").read_text().split()
    wait_until(lambda: not is_alive(int(child)) and not os.path.exists(folder))
    assert project.run({"manner": manner}).outputs == {"Output": manner}
