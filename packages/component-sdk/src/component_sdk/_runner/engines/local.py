"""The engine that runs jobs on this machine."""

import contextlib
import math
import os
import sys
import time
from pathlib import Path

from component_sdk._runner.engines.process import IdleServers, Server, ready
from component_sdk._runner.model.jobs import Job, Outcome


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
        self._busy: dict[Server, Job] = {}
        self._idle = IdleServers(size)

    def has_room(self, job: Job) -> bool:
        taken = sum(running.cores for running in self._busy.values())
        return not taken or taken + job.cores <= self._size

    def submit(self, job: Job) -> None:
        server = self._idle.take(job)
        self._busy[server] = job
        server.start(job)

    def wait(self, timeout: float) -> list[tuple[int, Outcome]]:
        if not self._busy:
            time.sleep(timeout)
            return []
        readable, ended = ready(self._busy, timeout), []
        for server in list(self._busy):
            if outcome := server.poll(server in readable):
                ended.append((self._busy.pop(server).id, outcome))
                self._idle.put(server)
        return ended

    def interrupt(self) -> None:
        for server in self._busy:
            server.interrupt()

    def close(self) -> None:
        with contextlib.ExitStack() as stack:  # a further Ctrl-C must not spare the others
            stack.callback(self._idle.close)
            for server in self._busy:
                stack.callback(server.stop)
