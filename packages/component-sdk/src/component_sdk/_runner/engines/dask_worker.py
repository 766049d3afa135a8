"""What runs inside a Dask worker: each of its threads hands its job to a fork server."""

import os
import pickle
import threading
import time
from typing import Any

from component_sdk._runner.disk import modules
from component_sdk._runner.engines.process import POLL_SECONDS, IdleServers, Server, ready
from component_sdk._runner.model.jobs import Job, Outcome
from component_sdk._runner.model.records import Failure

# A submitter that was killed never says that its run has ended.
_IDLE_SECONDS = 30


class _Run:
    """One run's servers on this Dask worker."""

    def __init__(self, threads: int) -> None:
        self.idle = IdleServers(threads)
        self.busy = 0
        self.interrupted = self.ended = False
        self.expiry: threading.Timer | None = None


_lock = threading.Lock()
_runs: dict[str, _Run] = {}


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
    job = job._replace(search_path=folders)
    state, server = _borrow(run, job, host.state.nthreads)
    try:
        if not state.interrupted:
            server.start(job)
        told = False
        while server.job is not None:
            task = host.state.tasks.get(key)
            if state.ended or task is None or task.state == "cancelled":
                break
            if state.interrupted and not told:
                told = True
                server.interrupt()
            if outcome := server.poll(bool(ready([server], POLL_SECONDS))):
                return Parcel(outcome)
        return Parcel(Outcome(time.time(), failure=Failure("Cancelled", "")))
    finally:
        _give_back(run, state, server)


def interrupt_run(run: str) -> None:
    with _lock:
        _runs.setdefault(run, _Run(0)).interrupted = True


def end_run(run: str, *, only_if_idle: bool = False) -> None:
    """Stop the run's processes on this Dask worker."""
    with _lock:
        state = _runs.get(run)
        if state is not None and not (only_if_idle and state.busy):
            del _runs[run]
            state.ended = True
            state.idle.close()
            if state.expiry:
                state.expiry.cancel()


def _borrow(run: str, job: Job, threads: int) -> tuple[_Run, Server]:
    with _lock:
        state = _runs.setdefault(run, _Run(threads))
        state.busy += 1
        return state, state.idle.take(job)


def _give_back(run: str, state: _Run, server: Server) -> None:
    if server.job is not None:
        server.stop()
    with _lock:
        state.busy -= 1
        if state.ended:
            server.stop()
            return
        state.idle.put(server)
        if state.expiry:
            state.expiry.cancel()
        state.expiry = threading.Timer(_IDLE_SECONDS, end_run, [run], {"only_if_idle": True})
        state.expiry.daemon = True
        state.expiry.start()
