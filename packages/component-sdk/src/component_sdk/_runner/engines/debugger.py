"""The engine that runs jobs in this process, for pdb. Its tasks share the process's libraries."""

import contextlib
import copy
import os
import sys
import time
from collections.abc import Iterator
from types import ModuleType

from component_sdk._runner.disk import modules
from component_sdk._runner.execution import attempt, environments, task
from component_sdk._runner.execution.failures import describe
from component_sdk._runner.model.jobs import Job, Outcome
from component_sdk._runner.model.values import TaskError


class InProcess:
    """Leaves the terminal to the task, so `breakpoint()` works; a failure opens pdb there."""

    def __init__(self) -> None:
        self._job: Job | None = None
        self._last_known_module = modules.newest_module()

    def has_room(self, job: Job) -> bool:
        return self._job is None

    def submit(self, job: Job) -> None:
        self._job = job

    def wait(self, timeout: float) -> list[tuple[int, Outcome]]:
        job, self._job = self._job, None
        if job is None:
            time.sleep(timeout)
            return []
        try:
            with _set_up_for(_with_packages(job)), _own_modules_set_aside():
                return [(job.id, attempt.perform(job, self._launch))]
        except TaskError as error:
            return [(job.id, Outcome(time.time(), failure=describe(error)))]

    def interrupt(self) -> None:
        """Ctrl-C has already reached the task."""

    def close(self) -> None:
        self._job = None

    def _launch(self, call: task.Call) -> task.Report:
        with task.running(copy.deepcopy(call), self._last_known_module, _post_mortem) as report:
            return report


@contextlib.contextmanager
def _set_up_for(job: Job) -> Iterator[None]:
    environment, search_path, arguments = dict(os.environ), sys.path, sys.argv
    try:
        os.environ.update(job.process_variables)
        sys.path, sys.argv = list(dict.fromkeys([*job.search_path, *search_path])), arguments[:1]
        with contextlib.chdir(job.working_folder):
            yield
    finally:
        sys.path, sys.argv = search_path, arguments
        os.environ.clear()
        os.environ.update(environment)


@contextlib.contextmanager
def _own_modules_set_aside() -> Iterator[None]:
    """The task imports the user's modules from their source, and the caller keeps its own."""

    def unload() -> dict[str, ModuleType]:
        unloaded = {
            name: sys.modules.pop(name) for name in modules.loaded_own_modules(list(sys.modules))
        }
        for name in unloaded:
            # A namespace package stays, and `from package import module` would find the old one.
            package, _, attribute = name.rpartition(".")
            getattr(sys.modules.get(package), "__dict__", {}).pop(attribute, None)
        return unloaded

    callers = unload()
    try:
        yield
    finally:
        unload()
        sys.modules.update(callers)
        for name, module in callers.items():
            package, _, attribute = name.rpartition(".")
            getattr(sys.modules.get(package), "__dict__", {}).setdefault(attribute, module)


def _with_packages(job: Job) -> Job:
    if environments.is_met(job.requirements):
        return job
    site = environments.provide(job.requirements, job.root, None).path("purelib")
    return job._replace(search_path=[site, *job.search_path])


def _post_mortem(error: BaseException) -> None:
    import bdb
    import pdb

    if isinstance(error, bdb.BdbQuit | KeyboardInterrupt):
        raise KeyboardInterrupt from None
    text = describe(error).traceback
    if text and sys.stdin is not None and sys.stdin.isatty():
        print(text, file=sys.stderr, end="")
        pdb.post_mortem(error.__traceback__)
