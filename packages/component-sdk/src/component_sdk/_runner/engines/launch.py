"""Starts a fork server's interpreter. This imports little, so that one can be started early."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextvars import ContextVar

_SERVER_MODULE = "component_sdk._runner.engines.server"
_started_early: ContextVar[list["ServerProcess"]] = ContextVar("started_early")


@contextlib.contextmanager
def head_start(wanted: bool) -> Iterator[None]:
    """Have the first server start up while this process loads the runner and compiles."""
    unused = [ServerProcess(sys.executable, {})] if wanted else []
    token = _started_early.set(unused)
    try:
        yield
    finally:
        _started_early.reset(token)
        for process in unused:
            process.end(0)


def take(python: str, variables: dict[str, str]) -> "ServerProcess":
    unused = _started_early.get([])
    if unused and python == sys.executable and not variables:
        return unused.pop()
    return ServerProcess(python, variables)


def python_command(python: str, module: str) -> list[str]:
    """The command that calls `main` of one of this package's modules, in any environment."""
    home = os.path.normpath(os.path.join(__file__, *[os.pardir] * 4))
    return [
        python,
        "-P",
        "-c",
        f"import sys; sys.path.append({home!a}); from {module} import main; main()",
    ]


class ServerProcess:
    """A new interpreter in a session of its own, so that Ctrl-C reaches only the runner."""

    def __init__(self, python: str, variables: dict[str, str]) -> None:
        self.connection, theirs = socket.socketpair()
        on_windows = sys.platform == "win32"
        with theirs:
            self.popen = subprocess.Popen(
                [*python_command(python, _SERVER_MODULE), str(theirs.fileno())],
                stdin=subprocess.PIPE if on_windows else subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env=os.environ | variables if variables else None,
                pass_fds=[] if on_windows else [theirs.fileno()],
                start_new_session=True,
            )
            if sys.platform == "win32":
                with self.popen.stdin as pipe:
                    pipe.write(theirs.share(self.popen.pid).hex().encode() + b"\n")

    def end(self, seconds: float) -> None:
        """Close the connection, which tells the server to end its task; kill it after `seconds`."""
        try:
            with contextlib.suppress(OSError):  # a process that we forked may hold a copy
                self.connection.shutdown(socket.SHUT_RDWR)
            self.connection.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.popen.wait(seconds)
        finally:
            with contextlib.suppress(OSError):
                if sys.platform != "win32":
                    os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.kill()
            self.popen.wait()
