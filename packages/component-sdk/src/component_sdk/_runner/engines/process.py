"""A worker process, as the process that owns it sees it."""

import atexit
import contextlib
import gc
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable

from component_sdk._runner.disk import modules
from component_sdk._runner.engines import channel
from component_sdk._runner.execution import tracing
from component_sdk._runner.model.formatting import describe_exit
from component_sdk._runner.model.jobs import FRAMEWORKS, Code, Job, Outcome
from component_sdk._runner.model.records import Failure

POLL_SECONDS = 0.1
_EXIT_HOOK_SECONDS = 5
_PACKAGE_HOME = os.path.dirname(os.path.normpath(modules.OUR_FOLDER))
_START = (
    f"import sys; sys.path.append({_PACKAGE_HOME!a}); "
    "from component_sdk._runner.engines.worker import main; main()"
)
# Their thread pools, devices or random state must not be copied into several workers.
_UNSAFE_TO_FORK = (*FRAMEWORKS, "numpy", "grpc")


def fork_is_safe() -> bool:
    if sys.platform != "linux" or any(name in sys.modules for name in _UNSAFE_TO_FORK):
        return False
    try:
        single_threaded = len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False
    own_modules = tracing.loaded_own_modules(list(sys.modules))
    return single_threaded and not any(map(tracing.is_compiled, own_modules))


class Worker:
    """Performs one job at a time, in a process that is started on need and replaced if lost."""

    def __init__(self, *, python: str = sys.executable, may_fork: bool = False) -> None:
        self.job: Job | None = None
        self._python, self._may_fork = python, may_fork
        self._process: _Process | None = None
        self._started = 0.0
        self._reimport_fails = False
        self._kept_for: Code | None = None
        """The only component that may have the process again, since it loaded a framework."""

    def fileno(self) -> int:
        assert self._process is not None
        return self._process.connection.fileno()

    def start(self, job: Job) -> None:
        died = self._process is not None and self._process.status() is not None
        if died or self._kept_for not in (None, job.code):
            self.stop()
        if self._process is None:
            forks = self._may_fork and not self._reimport_fails and fork_is_safe()
            self._process = _Process(None if forks else self._python)
        self.job, self._started = job, time.time()
        # A death at this point shows in `poll`.
        with contextlib.suppress(OSError):
            channel.send(self._process.connection, job)

    def poll(self, readable: bool) -> Outcome | None:
        """The job's outcome, once there is one."""
        job, process = self.job, self._process
        assert job is not None and process is not None
        if readable:
            try:
                return self._settle(job, channel.receive(process.connection))
            except (EOFError, OSError):
                process.let_end(_EXIT_HOOK_SECONDS)
        elif job.timeout is not None and time.time() - self._started > job.timeout:
            self.stop()
            message = f"the task ran past its limit of {job.timeout:g} s"
            return Outcome(self._started, failure=Failure("TimeoutError", message))
        elif process.status() is None:
            # The socket alone does not tell: a child of the dead task may hold it open.
            return None
        self.stop()
        message = f"the worker process {describe_exit(process.status() or 0)}"
        return Outcome(self._started, failure=Failure("WorkerDied", message))

    def run(self, job: Job, cancelled: Callable[[], bool] = lambda: False) -> Outcome:
        self.start(job)
        while not cancelled():
            if outcome := self.poll(bool(ready([self], POLL_SECONDS))):
                return outcome
        self.stop()
        return Outcome(self._started, failure=Failure("Cancelled", ""))

    def stop(self) -> None:
        """Kill a busy process. An idle one first gets a moment for its libraries' exit hooks."""
        process, idle = self._process, self.job is None
        self._process = self.job = self._kept_for = None
        if process is not None:
            try:
                if idle:
                    process.let_end(_EXIT_HOOK_SECONDS)
            finally:
                process.kill()

    def _settle(self, job: Job, outcome: Outcome) -> Outcome | None:
        self.job, self._kept_for = None, job.code if outcome.loaded_framework else None
        if outcome.needs_new_worker:
            self._reimport_fails = True
            self.stop()
            self.start(job)
            return None
        if outcome.spoiled_worker or (outcome.loaded_own_code and self._reimport_fails):
            self.stop()
        return outcome


def ready(workers: Iterable[Worker], timeout: float) -> list[Worker]:
    """Wait until some of these busy workers have something to say."""
    with getattr(selectors, "PollSelector", selectors.SelectSelector)() as selector:
        for worker in workers:
            selector.register(worker, selectors.EVENT_READ, worker)
        return [key.data for key, _ in selector.select(timeout)]


class _Process:
    """It leads a session of its own: Ctrl-C reaches only us, and one signal ends its children."""

    def __init__(self, python: str | None) -> None:
        self.connection, theirs = socket.socketpair()
        their_lifeline, self._lifeline = os.pipe()
        self._popen: subprocess.Popen[bytes] | None = None
        self._status: int | None = None
        with theirs:
            try:
                if python is None:
                    self._pid = self._fork(theirs, their_lifeline)
                else:
                    self._pid = self._spawn(python, theirs, their_lifeline)
            finally:
                os.close(their_lifeline)

    def status(self, *, wait: bool = False) -> int | None:
        if self._popen is not None:
            return self._popen.wait() if wait else self._popen.poll()
        if self._status is None:
            try:
                ended, status = os.waitpid(self._pid, 0 if wait else os.WNOHANG)
            except ChildProcessError:
                ended, status = self._pid, 0
            if ended:
                self._status = os.waitstatus_to_exitcode(status)
        return self._status

    def let_end(self, seconds: float) -> None:
        """Say that no job follows, and wait for the process to end by itself."""
        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_WR)
        deadline = time.monotonic() + seconds
        while self.status() is None and time.monotonic() < deadline:
            time.sleep(0.001)

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            if sys.platform != "win32":
                os.killpg(self._pid, signal.SIGKILL)
        if self.status() is None:
            os.kill(self._pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self.status(wait=True)
        self.connection.close()
        os.close(self._lifeline)

    def _spawn(self, python: str, theirs: socket.socket, lifeline: int) -> int:
        self._popen = subprocess.Popen(
            [python, "-P", "-c", _START, str(theirs.fileno())],
            stdin=lifeline,
            pass_fds=[] if sys.platform == "win32" else [theirs.fileno()],
            start_new_session=True,
        )
        if sys.platform == "win32":
            os.write(self._lifeline, theirs.share(self._popen.pid).hex().encode() + b"\n")
        return self._popen.pid

    def _fork(self, theirs: socket.socket, lifeline: int) -> int:
        from component_sdk._runner.engines.worker import serve

        if pid := os.fork():
            return pid
        try:
            os.setsid()
            # The parent's garbage must not be finalised here too: it may remove files.
            gc.freeze()
            atexit._clear()
            _drop_inherited(keep={theirs.fileno(), lifeline})
            serve(theirs, lifeline)
        finally:
            os._exit(1)


def _drop_inherited(keep: set[int]) -> None:
    """Let go of the parent's files, locks, other workers and signal handlers.

    The numbers stay taken, since inherited objects may still close them.
    """
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in {int(name) for name in os.listdir("/proc/self/fd")} - keep - {nothing}:
        os.dup2(nothing, descriptor, inheritable=descriptor <= 2)
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals() - {signal.SIGINT}:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
