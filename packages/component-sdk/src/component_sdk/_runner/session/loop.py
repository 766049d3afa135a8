"""One run, from its arguments to its record."""

import contextlib
import importlib
import sys
import textwrap
import time
from collections.abc import Callable, Mapping
from typing import Any

from component_sdk._errors import RunFailed
from component_sdk._ir.spec import IR
from component_sdk._runner.disk import modules
from component_sdk._runner.engines.local import Pool, usable_cores
from component_sdk._runner.engines.process import POLL_SECONDS
from component_sdk._runner.execution import environments
from component_sdk._runner.flow.graph import read_graph
from component_sdk._runner.flow.scheduler import Scheduler
from component_sdk._runner.model.jobs import Engine
from component_sdk._runner.model.records import Run, TaskRecord
from component_sdk._runner.model.settings import Settings
from component_sdk._runner.model.values import integers_of_any_size
from component_sdk._runner.session.arguments import bind
from component_sdk._runner.session.echo import Echo, terminal_width
from component_sdk._runner.session.planning import Planner
from component_sdk._runner.session.tasks import TaskRunner, check_task_names
from component_sdk._runner.storage.cache import Cache
from component_sdk._runner.storage.journal import Journal
from component_sdk._runner.storage.store import Store

Watcher = Callable[[Run, list[TaskRecord]], None]
"""Called often with the run and the tasks that are running."""

_FAILURES_SHOWN = 3
_GRACE_SECONDS = 5


def execute(
    ir: IR, arguments: Mapping[str, Any], settings: Settings, watcher: Watcher | None = None
) -> Run:
    """Run to the end, and raise RunFailed if a task failed."""
    _clear_import_caches()
    graph = read_graph(ir.spec)
    check_task_names(graph, settings.rerun)
    with contextlib.ExitStack() as stack:
        stack.enter_context(integers_of_any_size())
        store = stack.enter_context(Store(settings.root, create=not settings.dry_run))
        cache, journal = Cache(store), Journal(store, graph, settings)
        inputs = bind(ir, graph, arguments, cache)
        planner = Planner(ir, settings, terminal_width() if settings.show_output else None)
        tasks = TaskRunner(settings, planner, cache, journal)
        echo = Echo() if settings.show_output else None
        with contextlib.closing(_engine(settings)) as engine, journal.recording(inputs):
            scheduler = Scheduler(graph, inputs, tasks)

            def show() -> None:
                if echo:
                    echo(tasks.running)
                if watcher:
                    watcher(journal.run, tasks.running)

            try:
                while True:
                    scheduler.advance()
                    tasks.dispatch(engine)
                    journal.flush()
                    show()
                    if scheduler.result is not None:
                        break
                    tasks.wait(engine)
            except KeyboardInterrupt:
                if not settings.debug:
                    _let_tasks_save(engine, len(tasks.running), show)
                raise
            run, journal.outputs = journal.run, scheduler.result.outputs
            run.outputs = journal.outputs.for_user(graph.artifact_lists)
            run.state = "failed" if run.failed else "planned" if settings.dry_run else "succeeded"
    if run.failed:
        raise RunFailed(describe_failures(run), run)
    return run


def _let_tasks_save(engine: Engine, running: int, show: Callable[[], None]) -> None:
    """Pass Ctrl-C on, and wait a while. A second Ctrl-C ends the wait."""
    if running:
        print(
            f"giving the running tasks {_GRACE_SECONDS} s to save a checkpoint; "
            "Ctrl-C again ends them now",
            file=sys.stderr,
        )
        engine.interrupt()
    deadline = time.monotonic() + _GRACE_SECONDS
    while running > 0 and time.monotonic() < deadline:
        running -= len(engine.wait(POLL_SECONDS))
        show()


def describe_failures(run: Run) -> str:
    """The first line is a whole message by itself."""
    parts = []
    for task in run.failed[:_FAILURES_SHOWN]:
        tries = f" after {task.attempts} attempts" if task.attempts > 1 else ""
        parts.append(f"task '{task.name}' failed{tries}: {task.error}")
        if task.error and task.error.traceback:
            parts.append(textwrap.indent(task.error.traceback.rstrip(), "  "))
        if task.log:
            parts.append(f"  log: {task.log}")
    if len(run.failed) > _FAILURES_SHOWN:
        parts.append(f"and {len(run.failed) - _FAILURES_SHOWN} more tasks failed")
    return "\n".join(parts)


def _engine(settings: Settings) -> Engine:
    if settings.debug:
        from component_sdk._runner.engines.debugger import InProcess

        return InProcess()
    if settings.dask is None or settings.dry_run:
        return Pool(settings.workers or usable_cores())
    from component_sdk._runner.engines.dask_client import DaskEngine

    return DaskEngine(settings.dask, settings.root, settings.workers)


def _clear_import_caches() -> None:
    """Modules may have been written or installed since this process's last run."""
    importlib.invalidate_caches()
    modules.clear_installation_cache()
    environments.is_met.cache_clear()
