"""The engines on this machine: a pool of worker processes, and this process for debugging."""

import contextlib
import math
import os
import pickle
import sys
import time
from pathlib import Path

from component_sdk._runner.engines.process import Worker, ready
from component_sdk._runner.execution import attempt, environments, tracing
from component_sdk._runner.model.jobs import Job, Outcome
from component_sdk._runner.model.values import TaskError


def usable_cores() -> int:
    """Those that this process may run on, within a container's quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


class Pool:
    def __init__(self, size: int) -> None:
        self._size = size
        self._workers: list[Worker] = []

    def has_room(self, job: Job) -> bool:
        taken = sum(worker.job.cores for worker in self._workers if worker.job)
        return not taken or taken + job.cores <= self._size

    def submit(self, job: Job) -> None:
        worker = next((worker for worker in self._workers if worker.job is None), None)
        if worker is None:
            self._workers.append(worker := Worker(may_fork=True))
        worker.start(job)

    def wait(self, timeout: float) -> list[tuple[int, Outcome]]:
        busy = {worker: worker.job.id for worker in self._workers if worker.job}
        if not busy:
            time.sleep(timeout)
            return []
        readable = ready(busy, timeout)
        polled = ((job_id, worker.poll(worker in readable)) for worker, job_id in busy.items())
        return [(job_id, outcome) for job_id, outcome in polled if outcome]

    def close(self) -> None:
        for worker in sorted(self._workers, key=lambda worker: worker.job is None):
            worker.stop()


class InProcess:
    """Leaves the terminal to the task, so `breakpoint()` works; a failure opens pdb there."""

    def __init__(self) -> None:
        self._job: Job | None = None

    def has_room(self, job: Job) -> bool:
        return self._job is None

    def submit(self, job: Job) -> None:
        self._job = job

    def wait(self, timeout: float) -> list[tuple[int, Outcome]]:
        job, self._job = self._job, None
        if job is None:
            time.sleep(timeout)
            return []
        callers_modules = tracing.unload(tracing.loaded_own_modules(list(sys.modules)))
        try:
            # A copy, as a worker gets: the task may change its arguments.
            outcome = attempt.perform(_with_packages(pickle.loads(pickle.dumps(job))), _post_mortem)
        except TaskError as error:
            outcome = Outcome(time.time(), failure=attempt.describe(error))
        finally:
            tracing.restore(callers_modules)
        return [(job.id, outcome)]

    def close(self) -> None:
        self._job = None


def _with_packages(job: Job) -> Job:
    if environments.is_met(job.requirements):
        return job
    site = environments.provide(job.requirements, job.root, None).path("purelib")
    return job._replace(search_path=[site, *job.search_path])


def _post_mortem(error: BaseException) -> None:
    import bdb
    import pdb

    if isinstance(error, bdb.BdbQuit):
        raise KeyboardInterrupt from None
    text = attempt.describe(error).traceback
    if text and sys.stdin is not None and sys.stdin.isatty():
        print(text, file=sys.stderr, end="")
        pdb.post_mortem(error.__traceback__)
