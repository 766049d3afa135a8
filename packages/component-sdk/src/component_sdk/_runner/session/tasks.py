"""A task's life: the cache, the queue, its attempts and its result."""

import heapq
import os
import re
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from component_sdk._errors import ArgumentError
from component_sdk._runner.engines.process import POLL_SECONDS
from component_sdk._runner.flow.graph import Node
from component_sdk._runner.flow.scheduler import Done
from component_sdk._runner.flow.wiring import Result
from component_sdk._runner.model.jobs import Engine, Job, Outcome, log_of
from component_sdk._runner.model.records import Failure, TaskRecord, TaskState
from component_sdk._runner.model.settings import Settings
from component_sdk._runner.model.values import Json, Values
from component_sdk._runner.session import importers
from component_sdk._runner.session.planning import Planner
from component_sdk._runner.storage.cache import Cache, Hit, Recipe
from component_sdk._runner.storage.journal import Entry, Journal

_LONGEST_BACKOFF_SECONDS = 3600
_INDEX = re.compile(r"\[\d+\]")


@dataclass
class _Task:
    entry: Entry
    job: Job
    recipe: Recipe
    done: Done


class TaskRunner:
    def __init__(
        self, settings: Settings, planner: Planner, cache: Cache, journal: Journal
    ) -> None:
        self._settings, self._planner = settings, planner
        self._cache, self._journal = cache, journal
        self._queue: deque[_Task] = deque()
        self._running: dict[int, _Task] = {}
        self._backing_off: list[tuple[float, int, _Task]] = []
        run = journal.run
        created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(run.started))
        self._run_placeholders = {
            "pipeline_job_name": f"{run.name}-{run.id}",
            "pipeline_job_resource_name": f"{run.name}-{run.id}",
            "pipeline_job_uuid": run.id,
            "pipeline_job_create_time_utc": created,
            "pipeline_job_schedule_time_utc": created,
            "pipeline_root": str(settings.root),
            "workspace_path": str(journal.workspace),
        }

    @property
    def running(self) -> list[TaskRecord]:
        return [task.entry.record for task in self._running.values()]

    def placeholders(self, node: Node, name: str) -> Json:
        return self._run_placeholders | {
            "pipeline_task_name": node.name,
            "pipeline_task_uuid": f"{self._journal.run.id}/{name}",
        }

    def start(self, node: Node, name: str, inputs: Values, done: Done) -> None:
        assert node.executor is not None
        names = self.placeholders(node, name)
        if importer := node.executor.get("importer"):
            outputs = importers.run_importer(node, importer, inputs, names, self._cache)
            entry = self._journal.add(node, TaskRecord(name, "imported"))
            done(self._succeed(entry, "imported", outputs))
            return
        job, recipe = self._planner.plan(node, name, inputs, names)
        entry = self._journal.add(node, TaskRecord(name, "waiting"))
        entry.key, entry.inputs = job.checkpoint_key, job.inputs
        switched_off = "" if self._settings.cache else "the run turns caching off"
        if any(_is_named(name, wanted) for wanted in self._settings.rerun):
            switched_off = "the run asks for it again"
        found = node.why_uncached or switched_off or self._cache.find(recipe)
        if isinstance(found, Hit):
            entry.folder = found.folder
            done(self._succeed(entry, "cached", found.outputs))
            return
        entry.record.reason = found
        if self._settings.dry_run:
            entry.record.state = "would run"
            done(Result("unknown", cause=name))
        else:
            self._queue.append(_Task(entry, job, recipe, done))

    def pass_over(self, node: Node, name: str, result: Result) -> None:
        records = {
            "skipped": TaskRecord(name, "skipped", "its condition is false"),
            "cancelled": TaskRecord(name, "cancelled", f"'{result.cause}' failed"),
            "unknown": TaskRecord(name, "may run", f"it depends on '{result.cause}'"),
        }
        self._journal.add(node, records[result.state])

    def reject(self, node: Node, name: str, error: Exception) -> Result:
        entry = self._journal.add(node, TaskRecord(name, "failed"))
        return self._fail(entry, Failure(type(error).__name__, str(error)))

    def dispatch(self, engine: Engine) -> None:
        """Give the engine as many tasks as it has room for."""
        while self._backing_off and self._backing_off[0][0] <= time.monotonic():
            self._queue.appendleft(heapq.heappop(self._backing_off)[2])
        while self._queue and engine.has_room(self._queue[0].job):
            task = self._queue.popleft()
            entry, record = task.entry, task.entry.record
            if entry.folder is None:
                entry.folder = self._journal.new_folder(entry)
                task.job = task.job._replace(id=entry.number, folder=entry.folder)
                record.started = time.time()
            record.state = "running"
            record.attempts += 1
            self._journal.note(entry)
            self._running[entry.number] = task
            engine.submit(task.job)

    def wait(self, engine: Engine) -> None:
        """Take in the attempts that end within a moment."""
        for number, outcome in engine.wait(POLL_SECONDS):
            task = self._running.pop(number)
            record = task.entry.record
            if record.attempts == 1:
                record.started = outcome.started
            record.finished = outcome.finished
            if outcome.failure is None:
                self._keep(task, outcome)
            else:
                self._retry_or_fail(task, outcome.failure)

    def _keep(self, task: _Task, outcome: Outcome) -> None:
        if not task.entry.node.why_uncached and not outcome.inputs_changed:
            self._cache.save(task.recipe, task.job.folder, outcome)
        task.done(self._succeed(task.entry, "ran", outcome.outputs))

    def _retry_or_fail(self, task: _Task, failure: Failure) -> None:
        entry, attempts = task.entry, task.entry.record.attempts
        policy = entry.node.retry_policy
        retries = attempts <= int(policy.get("maxRetryCount", 0))
        ending = failure.in_full
        if retries:
            ending += f"--- attempt {attempts + 1} ---\n"
        os.makedirs(task.job.folder, exist_ok=True)
        with open(log_of(task.job.folder), "a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(ending)
        if retries:
            due = time.monotonic() + _backoff(policy, attempts)
            heapq.heappush(self._backing_off, (due, entry.number, task))
        else:
            task.done(self._fail(entry, failure))

    def _succeed(self, entry: Entry, state: TaskState, outputs: Values) -> Result:
        entry.record.state, entry.outputs = state, outputs
        entry.record.outputs = outputs.for_user(entry.node.artifact_lists)
        self._journal.note(entry)
        return Result("succeeded", outputs)

    def _fail(self, entry: Entry, failure: Failure) -> Result:
        entry.record.state, entry.record.error = "failed", failure
        self._journal.note(entry)
        return Result("failed", cause=entry.record.name, message=str(failure))


def check_task_names(graph: Node, wanted: Sequence[str]) -> None:
    """Refuse a name for `rerun` that no task of the pipeline could have."""
    if not wanted:
        return
    names = list(_task_names(graph, ""))
    for name in wanted:
        if not any(_is_named(known, _INDEX.sub("", name)) for known in names):
            raise ArgumentError(
                f"'{graph.name}' has no task '{name}' to run again; "
                f"its tasks are {', '.join(names)}"
            )


def _task_names(node: Node, prefix: str) -> Iterator[str]:
    for child in node.children.values():
        if child.executor is not None:
            yield prefix + child.name
        yield from _task_names(child, f"{prefix}{child.name}/" if child.is_pipeline else prefix)


def _is_named(task: str, wanted: str) -> bool:
    """`train` means each iteration `train[2]`, and `tune` each task `tune/train` inside it."""
    wanted = wanted.replace("_", "-")
    return any(
        name == wanted or name.startswith((f"{wanted}[", f"{wanted}/"))
        for name in (task, _INDEX.sub("", task))
    )


def _backoff(policy: Json, attempts: int) -> float:
    def seconds(name: str, default: float) -> float:
        return float(str(policy.get(name, default)).removesuffix("s"))

    growth: float = float(policy.get("backoffFactor", 2)) ** min(attempts - 1, 64)
    longest = seconds("backoffMaxDuration", _LONGEST_BACKOFF_SECONDS)
    return min(seconds("backoffDuration", 0) * growth, longest)
