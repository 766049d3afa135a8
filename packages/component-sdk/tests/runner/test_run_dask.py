"""What only the Dask engine has. The behaviour suite runs on it through the `dask` fixture."""

import contextlib
import os
import runpy
import signal
import socket
import sys
import time
import types
from pathlib import Path

import pytest
from manual import examples
from runner_helpers import failure, is_alive, states, wait_until

import component_sdk
from component_sdk import dsl


def dask_worker():
    """The task's parent is the fork server."""
    import psutil

    return psutil.Process(os.getppid()).ppid()


@dsl.component
def parent() -> list:
    return [dask_worker(), os.getppid()]


def test_an_address_works_and_no_child_is_left(dask_client, root):
    run = component_sdk.run(parent, root=root, dask=dask_client.scheduler.address)
    host, child = run.outputs["Output"]
    assert host in dask_client.run(os.getpid).values()
    assert not is_alive(child)
    assert not list(root.glob("dask-*"))


def test_a_lost_workers_task_runs_again_from_its_checkpoint(dask_client, root):
    @dsl.component
    def survive(out: dsl.Output[dsl.Dataset]):
        mark = dsl.checkpoint_dir() / "first"
        with open(out.path, "a") as file:
            file.write("once")
        if not mark.exists():
            mark.write_text(str(os.getpid()))
            os.kill(dask_worker(), signal.SIGKILL)
            time.sleep(600)
        out.metadata["first"] = int(mark.read_text())

    before = set(dask_client.run(os.getpid).values())
    out = component_sdk.run(survive, root=root, dask=dask_client).outputs["out"]
    assert Path(out.path).read_text() == "once"
    assert not is_alive(out.metadata["first"])
    wait_until(lambda: len(dask_client.nthreads()) == 2)
    assert len(before & set(dask_client.run(os.getpid).values())) == 1


def test_accelerators_are_resources_and_too_many_is_an_error(dask_client, root):
    @dsl.pipeline
    def flow():
        parent().set_accelerator_type("nvidia.com/gpu").set_accelerator_limit(1)
        parent().set_accelerator_type("nvidia.com/gpu").set_accelerator_limit(2)

    error = failure(component_sdk.run, flow, root=root, dask=dask_client)
    assert states(error.run) == {"parent": "ran", "parent-2": "failed"}
    assert "asks for 2 of the resource GPU, and no Dask worker has more than 1" in str(error)


def test_a_task_goes_to_the_worker_with_its_resource(dask_client, root):
    @dsl.pipeline
    def flow() -> list[list]:
        with dsl.ParallelFor([1, 2, 3, 4]):
            task = parent().set_accelerator_type("example.com/npu").set_accelerator_limit(1)
        return dsl.Collected(task.output)

    async def offer(dask_worker):
        await dask_worker.set_resources(**{"example.com/npu": 1})
        return os.getpid()

    (host,) = dask_client.run(offer, workers=list(dask_client.nthreads())[:1]).values()
    outputs = component_sdk.run(flow, root=root, dask=dask_client, cache=False).outputs["Output"]
    assert {pids[0] for pids in outputs} == {host}


@pytest.mark.skipif(not os.path.exists("/proc/self/cwd"), reason="needs /proc")
def test_a_root_that_the_workers_do_not_share_is_refused_at_the_start(dask_client, tmp_path):
    # This path leads to another folder in each process, as /tmp does on each machine.
    with pytest.raises(component_sdk.Error, match="cannot see /proc/self/cwd/store"):
        component_sdk.run(parent, root="/proc/self/cwd/store", dask=dask_client)
    assert not list(tmp_path.glob("store/runs/*"))


def test_only_the_submitter_opens_the_database(dask_client, root):
    @dsl.component
    def open_files() -> list:
        folders = [Path(f"/proc/{pid}/fd") for pid in (os.getpid(), os.getppid(), dask_worker())]
        return [os.path.realpath(link) for folder in folders for link in folder.iterdir()]

    if not os.path.exists("/proc/self/fd"):
        pytest.skip("needs /proc")
    files = component_sdk.run(open_files, root=root, dask=dask_client).outputs["Output"]
    assert any(file.endswith("log.txt") for file in files)
    assert not any("sqlite" in file for file in files)


def test_the_manuals_slurm_example_with_this_cluster_in_place_of_slurms(
    dask_client, root, monkeypatch
):
    pipeline, example = examples("dask.md", "python")
    Path("on_dask.py").write_text(pipeline)
    stand_ins = {
        "on_dask": runpy.run_path("on_dask.py"),
        "dask_jobqueue": {"SLURMCluster": lambda **_: contextlib.nullcontext(dask_client.cluster)},
    }
    for name, contents in stand_ins.items():
        monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(**contents))
    monkeypatch.setattr(dask_client.cluster, "scale", lambda jobs: None)
    exec(example.replace("/shared/project/runs", str(root)), {})
    assert len(list(root.glob("runs/*/*-square-*"))) == 3


def test_an_unreachable_scheduler_is_one_error(root, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("component_sdk._runner.engines.dask_client._CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(
            component_sdk.Error, match=f"cannot reach the Dask scheduler at {address}"
        ):
            component_sdk.run(parent, root=root, dask=address)


def test_without_the_extra_the_error_has_the_install_line(local_project):
    local_project.write("flow.py", "@dsl.component\ndef flow(): pass")
    local_project.write("distributed.py", "raise ImportError")
    _, error = local_project.command_in_new_process(
        "run", "flow.py", "--dask", "tcp://127.0.0.1:0", status=1
    )
    assert 'pip install "./packages/component-sdk[dask]"' in error
