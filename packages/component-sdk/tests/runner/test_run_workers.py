"""How the local workers start and end."""

import json
import os
import random
import sys
import types

import pytest
from runner_helpers import is_alive, wait_until

from component_sdk import dsl

FLOW = """
import multiprocessing, os, random, subprocess, sys

def square(n):
    return n * n

@dsl.component
def look(item: int) -> dict:
    import helper
    with multiprocessing.get_context("fork").Pool(1) as pool:
        squares = pool.map(square, [item])
    child = subprocess.Popen(["sleep", "600"])
    threads = [name for name in os.environ if name.endswith("_NUM_THREADS")]
    return dict(pids=[os.getpid(), child.pid], forked="forked" in sys.modules, squares=squares,
                random=random.random(), threads=threads, value=helper.VALUE)

@dsl.pipeline
def flow() -> list[dict]:
    with dsl.ParallelFor([1, 2, 3, 4]) as item:
        task = look(item=item)
    return dsl.Collected(task.output)
"""
SCRIPT = """
import atexit, json, os, sys, threading, types, component_sdk, flow, helper

for name in [name for name in os.environ if name.endswith("_NUM_THREADS")]:
    del os.environ[name]
sys.modules["forked"] = types.ModuleType("forked")
helper.VALUE = "patched in the caller"
if sys.argv[1] == "thread":
    threading.Thread(target=threading.Event().wait, daemon=True).start()
if sys.argv[1] == "numpy":
    sys.modules["numpy"] = types.SimpleNamespace(generic=(), ndarray=())
print("[", end="")
atexit.register(print, "]")
print(json.dumps(component_sdk.run(flow.flow, workers=2).outputs["Output"]))
"""


@pytest.mark.parametrize("caller", ["plain", "thread", "numpy"])
def test_workers_last_are_forked_only_when_safe_and_leave_nothing(local_project, caller):
    local_project.write("flow.py", FLOW)
    local_project.write("helper.py", "VALUE = 'on disk'")
    local_project.write("script.py", SCRIPT)
    (seen,) = json.loads(local_project.script("script.py", caller))
    assert {task["forked"] for task in seen} == {caller == "plain" and sys.platform == "linux"}
    assert len({task["pids"][0] for task in seen}) == 2
    assert len({task["random"] for task in seen}) == 4
    assert [task["squares"] for task in seen] == [[1], [4], [9], [16]]
    assert all(task["threads"] == [] and task["value"] == "on disk" for task in seen)
    wait_until(lambda: not any(is_alive(pid) for task in seen for pid in task["pids"]))


def test_a_seed_or_a_frameworks_state_does_not_reach_other_components(go):
    @dsl.component
    def train() -> list:
        sys.modules["torch"] = types.ModuleType("torch")
        drawn = random.random()
        random.seed(0)
        return [os.getpid(), drawn]

    @dsl.component
    def score() -> bool:
        return "torch" in sys.modules

    @dsl.pipeline
    def flow():
        score().after(train().after(train()))

    first, second, last = (task.outputs["Output"] for task in go(flow, workers=1).tasks)
    assert second[1] != random.Random(0).random()
    assert last is False
    assert go.keywords["dask"] or first[0] == second[0]
