"""The life of a worker process: perform jobs until the socket closes or the parent dies."""

import atexit
import contextlib
import faulthandler
import os
import signal
import socket
import sys
import threading
import time
import types
from typing import NoReturn

from component_sdk._runner.engines import channel
from component_sdk._runner.engines.process import Worker
from component_sdk._runner.execution import attempt, environments, isolation, tracing
from component_sdk._runner.model.jobs import Job, Outcome, Requirements, log_of
from component_sdk._runner.model.values import integers_of_any_size


def main() -> NoReturn:
    """The entry of a spawned worker: its standard input is the lifeline."""
    if sys.platform == "win32":
        connection = socket.fromshare(bytes.fromhex(input()))
    else:
        connection = socket.socket(fileno=int(sys.argv[1]))
    serve(connection, os.dup(0))


def serve(connection: socket.socket, lifeline: int) -> NoReturn:
    status = 1
    try:
        _die_with_parent(lifeline)
        connection.set_inheritable(False)
        _leave_parents_state()
        others: dict[str, Worker] = {}
        with integers_of_any_size(), contextlib.suppress(EOFError):
            while True:
                job = channel.receive(connection)
                channel.send(connection, _perform(job, others))
        for other in others.values():
            other.stop()
        atexit._run_exitfuncs()
        status = 0
    finally:
        # In a forked worker, the stack below is the parent's.
        os._exit(status)


def _perform(job: Job, others: dict[str, Worker]) -> Outcome:
    started, process = time.time(), os.getpid()
    with open(log_of(job.folder), "ab", buffering=0) as log:
        try:
            if not environments.is_met(job.requirements):
                return _delegate(job, others, log.fileno())
            isolation.reseed()
            with isolation.output_to(log.fileno(), job.terminal_width):
                return attempt.perform(job)
        except Exception as error:
            return Outcome(started, failure=attempt.describe(error))
        finally:
            if os.getpid() != process:
                # A child that the task forked, and that returned or called sys.exit.
                os._exit(0)


def _delegate(job: Job, others: dict[str, Worker], log: int) -> Outcome:
    """Hand the job to a worker in the virtual environment that has its packages."""
    with isolation.surroundings(job, job.variables):
        environment = environments.provide(job.requirements, job.root, log)
    worker = others.setdefault(environment.folder, Worker(python=environment.python))
    commands = os.pathsep.join([environment.path("scripts"), os.environ.get("PATH", os.defpath)])
    return worker.run(
        job._replace(
            requirements=Requirements(),
            variables={"PATH": commands} | job.variables,
            search_path=[environment.path("purelib"), *job.search_path],
            timeout=None,
        )
    )


def _die_with_parent(lifeline: int) -> None:
    """Kill this worker, and all that its tasks start, when the parent's end of a pipe closes."""
    if sys.platform == "linux":
        import fcntl

        # The kernel sends the signal, so it works while a task holds the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
        with contextlib.suppress(BlockingIOError):
            os.read(lifeline, 1)
            os._exit(1)
    else:
        threading.Thread(target=_watch, args=(lifeline,), daemon=True).start()


def _watch(lifeline: int) -> None:
    os.read(lifeline, 1)
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _leave_parents_state() -> None:
    isolation.point_at_nothing(0, 1, 2)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    faulthandler.enable(2)
    # multiprocessing would run the parent's script again in each child of a task.
    sys.modules["__main__"] = types.ModuleType("__main__")
    tracing.unload(tracing.loaded_own_modules(list(sys.modules)))
