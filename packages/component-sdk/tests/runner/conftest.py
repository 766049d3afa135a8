"""Every test that takes `go` or `project` runs on both engines: that is the behaviour suite."""

import functools
import os

import pytest
from runner_helpers import Project

import component_sdk

# Dask's own watch over an idle cluster costs more than most of the tests' tasks.
QUIET_DASK = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "60s",
    "distributed.scheduler.active-memory-manager.start": False,
}


@pytest.fixture(scope="session")
def dask_client():
    distributed = pytest.importorskip("distributed")
    with (
        pytest.importorskip("dask.config").set(QUIET_DASK),
        distributed.LocalCluster(
            host="127.0.0.1",
            processes=True,
            n_workers=2,
            threads_per_worker=1,
            memory_limit=0,
            resources={"GPU": 1},
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(params=["local", "dask"])
def dask(request):
    """The `dask` argument of `run`."""
    return request.getfixturevalue("dask_client") if request.param == "dask" else None


@pytest.fixture
def root(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def go(dask, root):
    return functools.partial(component_sdk.run, root=root, dask=dask, workers=2)


@pytest.fixture
def local_project(tmp_path, root):
    project = Project(tmp_path / "project", root)
    yield project
    project.close()


@pytest.fixture
def project(local_project, dask):
    local_project.dask = dask
    return local_project


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COMPONENT_SDK_ROOT", raising=False)


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    """A PATH with `sh` and the programs that the test writes, and so no real container engine."""
    folder = tmp_path / "bin"
    folder.mkdir()
    os.symlink("/bin/sh", folder / "sh")
    monkeypatch.setenv("PATH", str(folder))
    return folder
