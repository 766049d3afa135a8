"""Fork servers, as the process that owns them sees them."""

import contextlib
import os
import selectors
import sys
import time
from collections.abc import Iterable

from component_sdk._runner.engines import channel, launch
from component_sdk._runner.model.formatting import describe_exit
from component_sdk._runner.model.jobs import Job, Outcome, Requirements
from component_sdk._runner.model.records import Failure

POLL_SECONDS = 0.1
# For a server to end its task's processes, and put back the inputs that they changed.
_CLEANUP_SECONDS = 3
# Beyond one for each running task, so that a pipeline can alternate between sets of libraries.
_SPARE_SERVERS = 2


class Server:
    """Performs one job at a time, in a process that is started on need and replaced if lost."""

    def __init__(self) -> None:
        self.job: Job | None = None
        self._last_job: Job | None = None
        self._process: launch.ServerProcess | None = None
        self._relocation: channel.Relocation | None = None
        self._started = 0.0

    def fileno(self) -> int:
        assert self._process is not None
        return self._process.connection.fileno()

    def suits(self, job: Job) -> bool:
        """Whether the job would find nothing in this server that it does not load itself."""
        last = self._last_job
        return last is None or (
            (last.requirements, last.process_variables) == (job.requirements, job.process_variables)
            and set(last.preload.libraries) <= set(job.preload.libraries)
            and (last.search_path == job.search_path or not last.preload.libraries)
        )

    @property
    def warmth(self) -> int:
        """How many imports it has made ahead."""
        return len(self._last_job.preload.libraries) if self._last_job else 0

    def start(self, job: Job) -> None:
        self.job, self._last_job, self._started = job, job, time.time()
        python, variables = sys.executable, job.process_variables
        if moved := self._relocation:
            path = os.pathsep.join([moved.commands, os.environ.get("PATH", os.defpath)])
            python, variables = moved.python, {"PATH": path} | variables
            search_path = [moved.site_packages, *job.search_path]
            job = job._replace(requirements=Requirements(), search_path=search_path)
        if self._process is not None and self._process.popen.poll() is not None:
            self._end_process(0)
        if self._process is None:
            self._process = launch.take(python, variables)
        # A death at this point shows in `poll`.
        with contextlib.suppress(OSError):
            channel.send(self._process.connection, job)

    def poll(self, readable: bool) -> Outcome | None:
        """The job's outcome, once there is one."""
        job, process = self.job, self._process
        assert job is not None and process is not None
        if not readable:
            if job.timeout is None or time.time() - self._started <= job.timeout:
                return None
            self.stop()
            message = f"the task ran past its limit of {job.timeout:g} s"
            return Outcome(self._started, failure=Failure("TimeoutError", message))
        try:
            answer: Outcome | channel.Relocation = channel.receive(process.connection)
        except (EOFError, OSError):
            self.stop()
            message = f"the fork server {describe_exit(process.popen.returncode)}"
            return Outcome(self._started, failure=Failure("WorkerDied", message))
        if isinstance(answer, Outcome):
            self.job = None
            return answer
        self._end_process(0)
        self._relocation = answer
        self.start(job)
        return None

    def interrupt(self) -> None:
        if self._process is not None and self.job is not None:
            with contextlib.suppress(OSError):
                channel.send(self._process.connection, channel.INTERRUPT)

    def stop(self) -> None:
        busy, self.job = self.job is not None, None
        self._end_process(_CLEANUP_SECONDS if busy else 0)

    def _end_process(self, seconds: float) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.end(seconds)


class IdleServers:
    """The servers that wait for a job. Past a limit, the one that has waited longest is ended."""

    def __init__(self, tasks_at_once: int) -> None:
        self._limit = tasks_at_once + _SPARE_SERVERS
        self._servers: list[Server] = []

    def take(self, job: Job) -> Server:
        suitable = [server for server in self._servers if server.suits(job)]
        if not suitable:
            return Server()
        server = max(suitable, key=lambda server: server.warmth)
        self._servers.remove(server)
        return server

    def put(self, server: Server) -> None:
        self._servers.append(server)
        if len(self._servers) > self._limit:
            self._servers.pop(0).stop()

    def close(self) -> None:
        while self._servers:
            self._servers.pop().stop()


def ready(servers: Iterable[Server], timeout: float) -> list[Server]:
    """Wait until some of these busy servers have something to say."""
    with getattr(selectors, "PollSelector", selectors.SelectSelector)() as selector:
        for server in servers:
            selector.register(server, selectors.EVENT_READ, server)
        return [key.data for key, _ in selector.select(timeout)]
