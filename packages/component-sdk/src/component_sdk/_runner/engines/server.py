"""A fork server: it imports a component's libraries once, and starts one process for each task.

It runs none of the user's code. So no task can leave anything behind in it, and it is always free
to end a task, and all that the task started, when the runner says so or dies.
"""

import atexit
import contextlib
import gc
import os
import pickle
import select
import signal
import socket
import sys
import time
from collections.abc import Iterator
from typing import Any, NoReturn

from component_sdk._runner.disk import modules
from component_sdk._runner.engines import channel, system, task_process
from component_sdk._runner.execution import attempt, audit
from component_sdk._runner.execution.failures import describe
from component_sdk._runner.execution.task import Call, Report
from component_sdk._runner.model.formatting import describe_exit
from component_sdk._runner.model.jobs import Job, OurFunction, Outcome, log_of
from component_sdk._runner.model.records import Failure
from component_sdk._runtime.loading import compile_program

_POLL_SECONDS = 0.1
# Enough for multiprocessing's resource tracker to remove its shared memory.
_LEFTOVER_SECONDS = 1.0


def main() -> NoReturn:
    if sys.platform == "win32":
        connection = socket.fromshare(bytes.fromhex(input()))
    else:
        connection = socket.socket(fileno=int(sys.argv.pop()))
    connection.set_inheritable(False)
    sys.set_int_max_str_digits(0)
    task_process.use_unbuffered_streams()
    server = _Server(connection)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            message = channel.receive(connection)
            if isinstance(message, Job):  # and not an interrupt that came too late
                channel.send(connection, server.perform(message))
    os._exit(0)


class _TemporaryFiles(audit.Observer):
    """A library's exit hook would remove these when the first task ends."""

    def __init__(self) -> None:
        self.paths: list[str] = []

    def making_temporary(self, path: str) -> None:
        self.paths.append(path)


class _Server:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._last_known_module, self._own_path = modules.newest_module(), list(sys.path)
        self._preloaded: set[str] = set()
        self._can_fork = system.is_fork_safe()
        self._environment = dict(os.environ)
        self._wakeup, self._wakeup_writer = socket.socketpair()
        self._wakeup_writer.setblocking(False)
        signal.set_wakeup_fd(self._wakeup_writer.fileno(), warn_on_full_buffer=False)
        for name in {"SIGCHLD", "SIGINT"} & set(vars(signal)):
            signal.signal(getattr(signal, name), lambda number, frame: None)

    def perform(self, job: Job) -> Outcome | channel.Relocation:
        started = time.time()
        try:
            with open(log_of(job.folder), "ab", buffering=0) as log:
                for descriptor in (1, 2):
                    os.dup2(log.fileno(), descriptor)
            with contextlib.suppress(OSError):
                os.chdir(job.working_folder)
            sys.path[:] = dict.fromkeys([*job.search_path, *self._own_path])
            if job.requirements.packages and (relocation := _install_packages(job)):
                return relocation
            outcome = attempt.perform(job, self._launch)
        except Exception as error:
            return Outcome(started, failure=describe(error))
        outcome.started = started
        return outcome

    def _launch(self, call: Call) -> Report:
        # A container engine's helpers must outlive its client.
        system.adopt_orphans(not call.job.in_container)
        self._preload(call.job)
        if isinstance(code := call.job.code, OurFunction):
            with contextlib.suppress(SyntaxError, ValueError):  # which the task will report
                compile_program(code.program, code.file)  # once, for every fork
        with _terminal(call.job.terminal_width) as terminal:
            child = self._fork(call) if self._can_fork else self._spawn(call)
            stopped = self._supervise(child, terminal)
            system.end_children(0 if stopped else _LEFTOVER_SECONDS)
        report = _take_report(task_process.message_file(call))
        if stopped:  # even if it returned: its work may be cut short
            return Report({}, Failure("Cancelled", "the run was interrupted"), killed=True)
        if isinstance(report, Report) and (report.failure or not child.returncode):
            return report
        if not child.returncode:
            return Report({})
        message = f"the worker process {describe_exit(child.returncode)}"
        return Report({}, Failure("WorkerDied", message), killed=True)

    def _preload(self, job: Job) -> None:
        entries = [
            e for e in (*job.preload.standard, *job.preload.libraries) if e not in self._preloaded
        ]
        if entries and self._can_fork:
            self._preloaded.update(entries)
            before, temporary = set(sys.modules), _TemporaryFiles()
            try:
                with audit.observed_by(temporary):
                    for module, _, name in (entry.partition(":") for entry in entries):
                        __import__(module, fromlist=[name] if name else [])
            except BaseException:  # the task will fail alike, at its own line
                self._can_fork = False
            self._can_fork = (
                self._can_fork
                and not any(map(os.path.exists, temporary.paths))
                and not modules.loaded_own_modules(sys.modules.keys() - before)
                and system.is_fork_safe()
            )
            if not self._can_fork:
                atexit._run_exitfuncs()

    def _fork(self, call: Call) -> "_Forked":
        # The task's collector then leaves the inherited objects, and their memory pages, alone.
        gc.freeze()
        if pid := os.fork():
            return _Forked(pid)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for end in (self._connection, self._wakeup, self._wakeup_writer):
            end.close()
        return task_process.run_forked(call, self._last_known_module)

    def _spawn(self, call: Call) -> Any:
        import subprocess

        from component_sdk._runner.engines.launch import python_command

        with open(task_process.message_file(call), "wb") as file:
            pickle.dump(call, file)
        command = python_command(sys.executable, task_process.__name__)
        return subprocess.Popen([*command, file.name], env=self._environment)

    def _supervise(self, child: Any, terminal: "_Terminal | None") -> bool:
        """Wait until the process has ended, and tell whether the runner stopped it."""
        stopped = False
        sources: list[Any] = [self._connection, self._wakeup, *filter(None, [terminal])]
        while child.poll() is None:
            ready = select.select(sources, [], [], _POLL_SECONDS)[0]
            if self._wakeup in ready:
                self._wakeup.recv(4096)
            if terminal:
                terminal.copy_to_log()
            if self._connection in ready:
                stopped = True
                try:
                    channel.receive(self._connection)
                except (EOFError, OSError):
                    sources.remove(self._connection)
                    os.kill(child.pid, system.KILL)
                else:
                    if sys.platform != "win32":
                        os.killpg(0, signal.SIGINT)  # to the whole group, as a terminal does
        return stopped


class _Forked:
    """The part of `subprocess.Popen` that the server uses."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.returncode: int | None = None

    def poll(self) -> int | None:
        ended, status = os.waitpid(self.pid, os.WNOHANG)
        if ended:
            self.returncode = os.waitstatus_to_exitcode(status)
        return self.returncode


class _Terminal:
    """Stands between the task and its log."""

    def __init__(self, width: int) -> None:
        self._log = os.dup(1)
        self._reader, writer = system.open_terminal(width)
        for descriptor in (1, 2):
            os.dup2(writer, descriptor)
        os.close(writer)

    def fileno(self) -> int:
        return self._reader

    def copy_to_log(self) -> None:
        with contextlib.suppress(OSError):
            while data := os.read(self._reader, 65536):
                os.write(self._log, data)

    def close(self) -> None:
        for descriptor in (1, 2):
            os.dup2(self._log, descriptor)
        self.copy_to_log()
        os.close(self._reader)
        os.close(self._log)


@contextlib.contextmanager
def _terminal(width: int | None) -> Iterator[_Terminal | None]:
    if width is None or sys.platform == "win32":
        yield None
    else:
        with contextlib.closing(_Terminal(width)) as terminal:
            yield terminal


def _take_report(path: str) -> object:
    """None if the task's process ended before it had written one."""
    try:
        with open(path, "rb") as file:
            data = file.read()
        os.unlink(path)
        return pickle.loads(data)
    except (OSError, EOFError, pickle.UnpicklingError):
        return None


def _install_packages(job: Job) -> channel.Relocation | None:
    """Where the job must run instead, if this environment lacks its packages."""
    from component_sdk._runner.execution import environments

    if environments.is_met(job.requirements):
        return None
    environment = environments.provide(job.requirements, job.root, None)
    return channel.Relocation(
        environment.python, environment.path("scripts"), environment.path("purelib")
    )
