"""Finishes what a task leaves to the end of its process, before its outputs are taken.

On a cluster each task's process exits: threads are joined, exit hooks run and files are flushed.
A lasting worker must do the same, or it would store half-written outputs.
"""

import atexit
import contextlib
import functools
import gc
import io
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from component_sdk._runner.disk import modules


class LooseEnds:
    def __init__(self, output_folder: str, *, own_process: bool) -> None:
        self.spoiled = False
        """Whether the process has shut its threading down, and can take no further task."""
        self._folder, self._own_process = output_folder, own_process
        self._hooks: list[functools.partial[Any]] = []

    @contextlib.contextmanager
    def tied_up(self) -> Iterator[None]:
        threads, descriptors = set(threading.enumerate()), _open_descriptors()
        ordinary = atexit.register

        def register(hook: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
            # A library's hook must last as long as the library stays loaded.
            if not modules.is_own(sys._getframe(1).f_code.co_filename):
                return ordinary(hook, *arguments, **options)
            self._hooks.append(functools.partial(hook, *arguments, **options))
            return hook

        atexit.register = register
        try:
            yield
        finally:
            atexit.register = ordinary
            left = [thread for thread in threading.enumerate() if thread not in threads]
            self.spoiled = self._own_process and any(not thread.daemon for thread in left)
        if self.spoiled:
            # As multiprocessing does; a plain join would wait for an idle thread pool for ever.
            threading._shutdown()  # type: ignore[attr-defined]
        while self._hooks:
            self._hooks.pop()()
        if descriptors is None or _open_descriptors() != descriptors:
            self._close_outputs()

    def _close_outputs(self) -> None:
        """Outer layers first: text, then such as gzip, then the buffers."""
        files = [item for item in gc.get_objects() if issubclass(type(item), io.IOBase)]
        inner = (io.BufferedWriter, io.BufferedRandom)
        files.sort(key=lambda file: (isinstance(file, inner), not isinstance(file, io.TextIOBase)))
        for file in files:
            with contextlib.suppress(AttributeError, TypeError, ValueError):
                if not isinstance(file, io.FileIO) and os.fspath(file.name).startswith(
                    self._folder
                ):
                    file.close()


def _open_descriptors() -> list[str] | None:
    try:
        return os.listdir("/dev/fd")
    except OSError:
        return None
