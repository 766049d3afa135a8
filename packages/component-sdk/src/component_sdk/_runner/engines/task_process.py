"""The start and the end of a task's own process, whether it was forked or is a new interpreter."""

import atexit
import contextlib
import faulthandler
import gc
import io
import os
import pickle
import signal
import sys
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import NoReturn

from component_sdk._runner.disk import modules
from component_sdk._runner.engines import system
from component_sdk._runner.execution import task
from component_sdk._runtime.loading import MODULE

# How long the threads that a failed task left may hold up its failure.
_FAILED_EXIT_SECONDS = 3


def message_file(call: task.Call) -> str:
    """Holds the call for a new interpreter, and then the report."""
    return f"{call.output_folder}.pickle"


def main() -> None:
    """The entry of a new interpreter, which then exits by itself."""
    sys.set_int_max_str_digits(0)
    with open(sys.argv.pop(), "rb") as file:
        call: task.Call = pickle.load(file)
    os.unlink(message_file(call))
    sys.path[:] = dict.fromkeys([*call.job.search_path, *sys.path])
    use_unbuffered_streams()
    _run(call, modules.newest_module(), lambda: None)


def run_forked(call: task.Call, last_known_module: str) -> NoReturn:
    status = 1
    try:
        inherited = modules.newest_module()
        _reseed()
        _run(call, last_known_module, lambda: _finalize(inherited))
        status = 0
    finally:
        os._exit(status)  # the stack below is the server's


def use_unbuffered_streams() -> None:
    """So that a killed task's log ends with its last words."""
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        raw = io.FileIO(descriptor, "w", closefd=False)
        stream = io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    faulthandler.enable(2)


def _run(call: task.Call, last_known_module: str, finalize: Callable[[], None]) -> None:
    system.die_with_parent()
    signal.signal(signal.SIGINT, _on_interrupt)
    process = os.getpid()
    with task.running(call, last_known_module) as report:
        if os.getpid() == process:  # and not a child that the task forked, which came back here
            with open(message_file(call), "wb") as file:
                pickle.dump(report, file)
            if report.failure and sys.platform != "win32":
                signal.alarm(_FAILED_EXIT_SECONDS)
            finalize()


def _on_interrupt(number: int, frame: FrameType | None) -> None:
    """A task that is written for a cluster saves its checkpoint on SIGTERM."""
    if not callable(signal.getsignal(signal.SIGTERM)):
        raise KeyboardInterrupt
    signal.raise_signal(signal.SIGTERM)


def _reseed() -> None:
    """Libraries seed themselves on import; Python's `random` does so again after a fork."""
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()


def _finalize(inherited: str) -> None:
    """Take the steps of Python's exit, for the objects that the task made.

    The interpreter's own finalization also frees every inherited object, which copies all of the
    server's memory and takes several times as long as a small task.
    """
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()
    own = [MODULE, *modules.loaded_own_modules(modules.loaded_after(inherited))]
    for namespace in (vars(sys.modules[name]) for name in own if name in sys.modules):
        for name in reversed(list(namespace)):
            if not name.startswith("__") and not isinstance(namespace[name], ModuleType | type):
                del namespace[name]
    # The collector could close a file before the buffer on top of it, so outer layers go first.
    files = [item for item in gc.get_objects() if issubclass(type(item), io.IOBase)]
    files.sort(key=lambda f: (isinstance(f, io.BufferedWriter), not isinstance(f, io.TextIOBase)))
    for file in files:
        with contextlib.suppress(Exception):
            if not isinstance(file, io.FileIO):
                file.flush() if file.fileno() <= 2 else file.close()
    gc.collect()
    system.flush_c_streams()
