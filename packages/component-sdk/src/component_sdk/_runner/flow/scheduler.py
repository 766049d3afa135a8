"""Walks the graph: dependencies, conditions, loops and nested pipelines."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

from component_sdk._errors import Error
from component_sdk._runner.flow import expressions, wiring
from component_sdk._runner.flow.graph import Node
from component_sdk._runner.flow.wiring import Result
from component_sdk._runner.model.values import Json, Values

Done = Callable[[Result], None]


class Place(NamedTuple):
    """Where in the nested pipelines and loops a node runs; it makes the task's name."""

    prefix: str = ""
    indices: str = ""

    def name(self, node: Node) -> str:
        return f"{self.prefix}{node.name}{self.indices}"

    def inside(self, node: Node) -> "Place":
        return Place(f"{self.name(node)}/") if node.is_pipeline and node.path else self

    def iteration(self, index: int) -> "Place":
        return Place(self.prefix, f"{self.indices}[{index}]")


class Tasks(Protocol):
    """What the scheduler asks for the nodes that do the work."""

    def placeholders(self, node: Node, name: str) -> Json: ...

    def start(self, node: Node, name: str, inputs: Values, done: Done) -> None: ...

    def pass_over(self, node: Node, name: str, result: Result) -> None: ...

    def reject(self, node: Node, name: str, error: Exception) -> Result: ...


class Scheduler:
    """Every step goes through one agenda, so a long chain of cached tasks needs no deep stack."""

    def __init__(self, root: Node, arguments: Values, tasks: Tasks) -> None:
        self.result: Result | None = None
        self.tasks = tasks
        self.agenda: deque[Callable[[], None]] = deque()
        self.enter(root, Place(), arguments, partial(setattr, self, "result"))

    def advance(self) -> None:
        """Do all that can be done without waiting for a task."""
        while self.agenda:
            self.agenda.popleft()()

    def enter(self, node: Node, place: Place, inputs: Values, done: Done) -> None:
        """Run a node once, its condition and its loop being settled."""
        name = place.name(node)

        def later(result: Result) -> None:
            self.agenda.append(partial(done, result))

        try:
            wiring.add_defaults(node, inputs, self.tasks.placeholders(node, name))
            if node.executor is None:
                _Graph(self, node, place, inputs, later)
            else:
                self.tasks.start(node, name, inputs, later)
        except Error as error:
            later(self.tasks.reject(node, name, error))

    def pass_over(self, node: Node, place: Place, result: Result) -> Result:
        if node.executor is not None:
            self.tasks.pass_over(node, place.name(node), result)
        for child in node.children.values():
            self.pass_over(child, place.inside(node), result)
        return result


class _Graph:
    """One execution of a graph: starts each child when those before it have ended."""

    def __init__(
        self, scheduler: Scheduler, node: Node, place: Place, scope: Values, done: Done
    ) -> None:
        self._scheduler, self._node, self._scope, self._done = scheduler, node, scope, done
        self._name, self._place = place.name(node), place.inside(node)
        self._results: dict[str, Result] = {}
        self._waiting = {name: len(child.after) for name, child in node.children.items()}
        for child in node.children.values():
            if not child.after:
                scheduler.agenda.append(partial(self._start, child))
        if not node.children:
            self._finish()

    def _start(self, child: Node) -> None:
        scheduler, place, done = self._scheduler, self._place, partial(self._ended, child)
        if obstacle := self._obstacle(child):
            done(scheduler.pass_over(child, place, obstacle))
            return
        names = scheduler.tasks.placeholders(child, place.name(child))
        try:
            inputs = wiring.gather_inputs(child, self._scope, self._results, names)
            wired = wiring.with_unset(child, inputs.parameters)
            if child.condition and not expressions.holds(child.condition, wired):
                done(scheduler.pass_over(child, place, Result("skipped")))
            elif child.iterator:
                scopes = wiring.loop_scopes(child, child.iterator, inputs, names)
                _Loop(scheduler, child, place, scopes, done)
            else:
                scheduler.enter(child, place, inputs, done)
        except Error as error:
            done(scheduler.tasks.reject(child, place.name(child), error))

    def _obstacle(self, child: Node) -> Result | None:
        upstream = [self._results[name] for name in child.after]
        if child.ignores_failure:
            upstream = [result for result in upstream if result.state == "unknown"]
        worst = _first_trouble(upstream)
        if worst and worst.state == "failed":
            return Result("cancelled", cause=worst.cause, message=worst.message)
        return worst

    def _ended(self, child: Node, result: Result) -> None:
        self._results[child.name] = result
        for name in child.followers:
            self._waiting[name] -= 1
            if not self._waiting[name]:
                self._scheduler.agenda.append(partial(self._start, self._node.children[name]))
        if len(self._results) == len(self._node.children):
            self._finish()

    def _finish(self) -> None:
        try:
            result = _first_trouble(list(self._results.values())) or Result(
                "succeeded", wiring.gather_outputs(self._node, self._results)
            )
        except Error as error:
            result = self._scheduler.tasks.reject(self._node, self._name, error)
        self._done(result)


class _Loop:
    """The iterations of a loop, no more of them at once than its `parallelism`."""

    def __init__(
        self, scheduler: Scheduler, node: Node, place: Place, scopes: list[Values], done: Done
    ) -> None:
        self._scheduler, self._node, self._place, self._done = scheduler, node, place, done
        self._count = len(scopes)
        self._unstarted = deque(enumerate(scopes))
        self._results: dict[int, Result] = {}
        limit = int(node.task.get("iteratorPolicy", {}).get("parallelismLimit", 0))
        for _ in range(min(limit, self._count) if limit > 0 else self._count):
            self._start_next()
        if not scopes:
            self._finish()

    def _start_next(self) -> None:
        index, scope = self._unstarted.popleft()
        place = self._place.iteration(index)
        self._scheduler.enter(self._node, place, scope, partial(self._ended, index))

    def _ended(self, index: int, result: Result) -> None:
        self._results[index] = result
        if self._unstarted:
            self._start_next()
        elif len(self._results) == self._count:
            self._finish()

    def _finish(self) -> None:
        ordered = [self._results[index] for index in range(self._count)]
        outputs = wiring.collect(self._node, [result.outputs for result in ordered])
        self._done(_first_trouble(ordered) or Result("succeeded", outputs))


def _first_trouble(results: list[Result]) -> Result | None:
    for state in ("failed", "cancelled", "unknown"):
        for result in results:
            if result.state == state:
                return result
    return None
