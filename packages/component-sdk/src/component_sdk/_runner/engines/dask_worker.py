"""What runs inside a Dask worker.

A task changes its process's environment, folder and output, and must be killable, so each of
the Dask worker's threads hands its job to a child process: the same one as on a laptop.
"""

import os
import pickle
import threading
import time
from typing import Any

from component_sdk._runner.disk import modules
from component_sdk._runner.engines.process import Worker
from component_sdk._runner.model.jobs import Job, Outcome
from component_sdk._runner.model.records import Failure

# A submitter that was killed never says that its run has ended.
_IDLE_SECONDS = 30

_lock = threading.Lock()
_idle: dict[Worker, tuple[str, threading.Timer]] = {}
_busy: dict[Worker, tuple[str, threading.Event]] = {}


class Parcel:
    """Opaque to Dask, which would otherwise search users' lists and strings for its own keys."""

    def __init__(self, contents: Job | Outcome) -> None:
        self._data = pickle.dumps(contents)

    def open(self) -> Any:
        return pickle.loads(self._data)


def unshared_root(address: str, root: str) -> str:
    return (
        f"the Dask worker {address} cannot see {root}; "
        "give the run a root on a file system that every worker shares"
    )


def perform(parcel: Parcel, run: str, marker: str) -> Parcel:
    import distributed

    host: Any = distributed.get_worker()
    job, key = parcel.open(), host.get_current_task()
    if not os.path.exists(marker):
        failure = Failure("ClusterError", unshared_root(host.address, job.root))
        return Parcel(Outcome(time.time(), failure=failure))
    # The worker has libraries of its own; only the user's folders come from the submitter.
    folders = [path for path in job.search_path if modules.is_users_folder(path)]
    worker, run_ended = _borrow(run)

    def cancelled() -> bool:
        task = host.state.tasks.get(key)
        return run_ended.is_set() or task is None or task.state == "cancelled"

    try:
        return Parcel(worker.run(job._replace(search_path=folders), cancelled))
    finally:
        _give_back(worker)


def end_run(run: str) -> None:
    """Stop the run's child processes on this Dask worker."""
    with _lock:
        idle = [worker for worker, (owner, _) in _idle.items() if owner == run]
        for owner, run_ended in _busy.values():
            if owner == run:
                run_ended.set()
    for worker in idle:
        _retire(worker)


def _borrow(run: str) -> tuple[Worker, threading.Event]:
    with _lock:
        worker = next((worker for worker, (owner, _) in _idle.items() if owner == run), None)
        if worker is None:
            worker = Worker()
        else:
            _idle.pop(worker)[1].cancel()
        _busy[worker] = (run, threading.Event())
        return worker, _busy[worker][1]


def _give_back(worker: Worker) -> None:
    with _lock:
        run, run_ended = _busy.pop(worker)
        timer = threading.Timer(0 if run_ended.is_set() else _IDLE_SECONDS, _retire, [worker])
        timer.daemon = True
        _idle[worker] = (run, timer)
        timer.start()


def _retire(worker: Worker) -> None:
    with _lock:
        if worker not in _idle:
            return
        _idle.pop(worker)[1].cancel()
    worker.stop()
