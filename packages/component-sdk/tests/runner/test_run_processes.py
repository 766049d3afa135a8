"""Each task has a process of its own, which starts and ends as a Python program does."""

import ctypes
import importlib.util
import logging
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pytest
from runner_helpers import failure, is_alive, wait_until

from component_sdk import dsl
from component_sdk._ir.command import read_program
from component_sdk._runner.execution.preload import find_preload
from component_sdk._runner.model.jobs import OurFunction


def outputs(run):
    return [task.outputs["Output"] for task in run.tasks]


def thrice(component):
    @dsl.pipeline
    def flow():
        with dsl.ParallelFor([1, 2, 3], parallelism=1):
            component()

    return flow


def test_nothing_that_a_task_does_reaches_the_next(go, monkeypatch):
    @dsl.component
    def meddle() -> list:
        seen = [statistics.mean([1, 2, 9]), os.environ.get("MEDDLED"), os.getcwd()]
        log = logging.getLogger("work")
        log.addHandler(logging.StreamHandler())
        log.warning("started")
        drawn = random.random()
        statistics.mean, os.environ["MEDDLED"] = statistics.median, "yes"
        random.seed(0)
        os.chdir("/")
        return [seen, drawn, os.getpid()]

    monkeypatch.setattr(statistics, "mean", max)  # nor does what the caller did
    run = go(thrice(meddle))
    seen, drawn, pids = zip(*outputs(run), strict=True)
    assert list(seen) == [[4, None, os.getcwd()]] * 3
    assert len(set(drawn)) == len(set(pids)) == 3
    assert [task.log.read_text() for task in run.tasks] == ["started\n"] * 3


@pytest.mark.skipif(not importlib.util.find_spec("matplotlib"), reason="needs matplotlib")
def test_a_preloaded_library_is_as_new_for_each_task(go):
    @dsl.component
    def plain() -> list:
        import matplotlib.pyplot as plt
        import numpy.random

        plt.switch_backend("agg")
        plt.plot([0, 1])
        return [len(plt.gca().lines), numpy.random.random()]

    lines, drawn = zip(*outputs(go(thrice(plain))), strict=True)
    assert (lines, len(set(drawn))) == ((1, 1, 1), 3)


LIBRARIES = {
    "plain": ("", False),
    "starts a thread": (
        "threading.Thread(target=time.sleep, args=[99], daemon=True).start()",
        True,
    ),
    "keeps a temporary folder": ("FOLDER = tempfile.TemporaryDirectory()", True),
}


@pytest.mark.parametrize("kind", LIBRARIES)
def test_a_library_is_imported_once_unless_forking_it_is_unsafe(local_project, monkeypatch, kind):
    statement, is_unsafe = LIBRARIES[kind]
    text = f"import os, tempfile, threading, time\nIMPORTED_IN = os.getpid()\n{statement}"
    monkeypatch.syspath_prepend(local_project.write("site-packages/heavy.py", text).parent)
    local_project.write(
        "flow.py",
        """
        @dsl.component
        def look() -> list:
            import heavy, os
            return [heavy.IMPORTED_IN, os.getpid()]

        @dsl.pipeline
        def flow():
            look().after(look())
        """,
    )
    first, second = outputs(local_project.run())
    if is_unsafe or sys.platform != "linux":
        assert (first[0], second[0]) == (first[1], second[1])
    else:
        assert first[0] == second[0] not in (first[1], second[1])


@pytest.mark.parametrize(
    ("body", "libraries"),
    [
        ("import yaml; from rich import text", ("yaml", "rich:text")),
        ("print('start'); rate = float('1'); import yaml", ("yaml",)),
        ("import helper, rich", ("yaml",)),
        ("import os; os.environ['A'] = '1'; import yaml", ()),
        ("import sys; sys.path.insert(0, 'lib'); import yaml", ()),
        ("import rich; rich.reconfigure(); import yaml", ("rich",)),
    ],
)
def test_only_imports_that_come_before_any_effect_are_preloaded(local_project, body, libraries):
    local_project.write("helper.py", "import yaml, os\nos.environ['A'] = '1'")
    local_project.write("flow.py", f"@dsl.component\ndef flow():\n    {body}")
    (executor,) = local_project.load()._compile().spec["deploymentSpec"]["executors"].values()
    code = OurFunction(read_program(executor["container"]["command"]), None, ())
    assert find_preload(code, [str(local_project.folder), *sys.path]).libraries == libraries


def test_variables_hold_from_the_start_of_the_interpreter(go):
    @dsl.component
    def look() -> list:
        return [str(hash("rose")), time.localtime(0).tm_hour]

    @dsl.pipeline
    def flow():
        look().set_env_variable("PYTHONHASHSEED", "7").set_env_variable("TZ", "JST-9")

    command = [sys.executable, "-c", "print(hash('rose'), end='')"]
    expected = subprocess.check_output(command, env={"PYTHONHASHSEED": "7"}, text=True)
    assert outputs(go(flow)) == [[expected, 9]]


def write_late(path):
    time.sleep(0.3)
    Path(path).write_text("whole")


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and calls the C library")
def test_children_are_joined_and_c_buffers_flushed_before_outputs_are_taken(go):
    @dsl.component
    def save(by_child: dsl.Output[dsl.Model], by_c: dsl.Output[dsl.Model]):
        multiprocessing.get_context("fork").Process(target=write_late, args=[by_child.path]).start()
        libc = ctypes.CDLL(None)
        libc.fopen.restype = ctypes.c_void_p
        libc.fputs(b"whole", ctypes.c_void_p(libc.fopen(by_c.path.encode(), b"w")))

    assert [Path(model.path).read_text() for model in go(save).outputs.values()] == ["whole"] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts orphans")
def test_what_a_task_leaves_running_ends_with_it(go):
    @dsl.component
    def start() -> int:
        return subprocess.Popen(["sleep", "600"], start_new_session=True).pid

    @dsl.component
    def look(pid: int) -> bool:
        return os.path.exists(f"/proc/{pid}")

    @dsl.pipeline
    def flow() -> bool:
        return look(pid=start().output).output

    assert go(flow).outputs == {"Output": False}


def test_a_failed_tasks_stuck_thread_does_not_hang_the_run(local_project):
    local_project.write(
        "flow.py",
        """
        @dsl.component
        def flow():
            import os, threading
            open("pid", "w").write(str(os.getpid()))
            threading.Thread(target=threading.Event().wait).start()
            raise ValueError("gave up")
        """,
    )
    assert "gave up" in str(failure(local_project.run))
    wait_until(lambda: not is_alive(int(Path("pid").read_text())))
