"""The engine that runs jobs on a `distributed` cluster."""

import contextlib
import queue
import sys
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from component_sdk._errors import Error, MissingExtra
from component_sdk._runner.engines import dask_worker
from component_sdk._runner.model.jobs import Job, Outcome
from component_sdk._runner.model.records import Failure
from component_sdk._version import __version__

try:
    import distributed
except ImportError:
    raise MissingExtra("dask", "Running on Dask") from None

_CONNECT_SECONDS = 10
_REFRESH_SECONDS = 2.0
# Long enough for a nanny to replace a lost worker.
_RESOURCE_GRACE_SECONDS = 30.0
# More than the workers can start, so that none idles and an adaptive cluster sees the demand.
_JOBS_PER_THREAD = 2


class ClusterError(Error):
    """The Dask cluster cannot take the run."""


@dataclass
class _Submitted:
    job: Job
    future: Any
    resources: dict[str, float]
    last_possible: float


class DaskEngine:
    def __init__(self, cluster: Any, root: Path, limit: int | None) -> None:
        self._owns_client = not isinstance(cluster, distributed.Client)
        self._client: Any = _connect(cluster) if self._owns_client else cluster
        self._limit = limit
        self._token = uuid.uuid4().hex
        self._submitted: dict[int, _Submitted] = {}
        self._submissions = 0
        self._ended: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
        self._refused: list[tuple[int, Outcome]] = []
        self._workers: list[dict[str, Any]] = []
        self._refreshed = 0.0
        self._marker = root / f"dask-{self._token}"
        try:
            self._marker.touch()
            self._check_workers()
            self._refresh_workers()
        except BaseException:
            self.close()
            raise

    def has_room(self, job: Job) -> bool:
        if self._limit is not None:
            return len(self._submitted) < self._limit
        # Jobs that queue for an accelerator must not hold back those that need none.
        ordinary = sum(not submitted.resources for submitted in self._submitted.values())
        threads = max(1, sum(worker["nthreads"] for worker in self._workers))
        return job.accelerator is not None or ordinary < _JOBS_PER_THREAD * threads

    def submit(self, job: Job) -> None:
        resources = self._resources_for(job)
        if resources and not self._can_meet(resources):
            self._refresh_workers()
            resources = self._resources_for(job)
            if self._workers and not self._can_meet(resources):
                self._refused.append((job.id, self._unmet(resources)))
                return
        self._submissions += 1
        key = f"component-{self._token}-{self._submissions}"
        future = self._client.submit(
            dask_worker.perform,
            dask_worker.Parcel(job),
            self._token,
            str(self._marker),
            key=key,
            resources=resources or None,
        )
        self._submitted[job.id] = _Submitted(job, future, resources, time.monotonic())
        future.add_done_callback(lambda done: self._ended.put((job.id, done)))

    def wait(self, timeout: float) -> list[tuple[int, Outcome]]:
        ended, self._refused = self._refused, []
        with contextlib.suppress(queue.Empty):
            while True:
                number, future = self._ended.get(timeout=0 if ended else timeout)
                if number in self._submitted and self._submitted[number].future is future:
                    del self._submitted[number]
                    ended.append((number, _outcome_of(future)))
        if time.monotonic() - self._refreshed > _REFRESH_SECONDS:
            self._refresh_workers()
            ended += self._give_up_on_lost_resources()
        return ended

    def interrupt(self) -> None:
        with contextlib.suppress(Exception):
            self._client.run(dask_worker.interrupt_run, self._token, on_error="ignore")

    def close(self) -> None:
        self._marker.unlink(missing_ok=True)
        with contextlib.suppress(Exception):
            if self._submissions and self._client.status == "running":
                self._client.cancel([submitted.future for submitted in self._submitted.values()])
                self._client.run(dask_worker.end_run, self._token, on_error="ignore")
        if self._owns_client:
            self._client.close()

    def _check_workers(self) -> None:
        """The probe travels by value, so that a worker without this package can say so."""

        def probe(marker: str) -> tuple[bool, str | None]:
            import importlib.util
            import os

            installed = importlib.util.find_spec("component_sdk")
            version = importlib.import_module("component_sdk").__version__ if installed else None
            return os.path.exists(marker), version

        if not self._client.nthreads():
            print("Waiting for the first Dask worker...", file=sys.stderr)
            # As a task, since an adaptive cluster starts no worker without one.
            self._client.submit(probe, str(self._marker), pure=False).result()
        answers = self._client.run(probe, str(self._marker), on_error="ignore")
        for address, (sees_root, version) in answers.items():
            if not sees_root:
                raise ClusterError(dask_worker.unshared_root(address, str(self._marker.parent)))
            if version != __version__:
                has = f"component-sdk {version}" if version else "no component-sdk"
                raise ClusterError(f"the Dask worker {address} has {has}; it needs {__version__}")

    def _refresh_workers(self) -> None:
        if self._client.status != "running":
            raise ClusterError("lost the connection to the Dask scheduler")
        self._workers = list(self._client.scheduler_info(n_workers=-1).get("workers", {}).values())
        self._refreshed = time.monotonic()

    def _resources_for(self, job: Job) -> dict[str, float]:
        """By the accelerator's own name where a worker uses that, and otherwise GPU or TPU."""
        if job.accelerator is None:
            return {}
        kind, count = job.accelerator
        if not any(kind in worker["resources"] for worker in self._workers):
            kind = "TPU" if "tpu" in kind.lower() else "GPU"
        return {kind: count}

    def _can_meet(self, resources: dict[str, float]) -> bool:
        return any(
            all(worker["resources"].get(name, 0) >= count for name, count in resources.items())
            for worker in self._workers
        )

    def _give_up_on_lost_resources(self) -> list[tuple[int, Outcome]]:
        ended = []
        for number, submitted in list(self._submitted.items()):
            if not submitted.resources or self._can_meet(submitted.resources):
                submitted.last_possible = time.monotonic()
            elif time.monotonic() - submitted.last_possible > _RESOURCE_GRACE_SECONDS:
                self._submitted.pop(number).future.cancel()
                ended.append((number, self._unmet(submitted.resources)))
        return ended

    def _unmet(self, resources: dict[str, float]) -> Outcome:
        ((name, count),) = resources.items()
        most = max((worker["resources"].get(name, 0) for worker in self._workers), default=0)
        message = (
            f"the task asks for {count:g} of the resource {name}, and no Dask worker has more "
            f"than {most:g}; start one with --resources {name}={count:g}"
        )
        return Outcome(time.time(), failure=Failure(ClusterError.__name__, message))


def _connect(cluster: Any) -> Any:
    try:
        return distributed.Client(  # type: ignore[no-untyped-call]
            cluster, timeout=_CONNECT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError, TypeError) as error:
        raise ClusterError(f"cannot reach the Dask scheduler at {cluster}: {error}") from None


def _outcome_of(future: Any) -> Outcome:
    try:
        outcome: Outcome = future.result().open()
    except Exception as error:
        return Outcome(time.time(), failure=Failure(type(error).__name__, str(error)))
    return outcome
