"""A task: one call of a component, with its settings."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from component_sdk._authoring import quantities
from component_sdk._authoring.channels import Template, fixed, substitute, template
from component_sdk._authoring.graph import Group, Node, Source
from component_sdk._authoring.places import mistake
from component_sdk._runtime.values import truth_of

if TYPE_CHECKING:
    from component_sdk._components.base import BaseComponent

_RETRY_POLICIES = {
    "Always": "POLICY_ALWAYS",
    "OnFailure": "POLICY_ON_FAILURE",
    "OnError": "POLICY_ON_ERROR",
    "OnTransientError": "POLICY_ON_TRANSIENT_ERROR",
}


class TaskNode(Node):
    """What the compiler needs to know about a task."""

    def __init__(
        self, name: str, component: BaseComponent, arguments: dict[str, Source | Template]
    ) -> None:
        super().__init__()
        self.name = name
        self.component = component
        self.arguments = arguments
        self.after: list[Node] = []
        self.exit_of: Group | None = None
        self.ignores_failure = False
        off = os.environ.get("KFP_DISABLE_EXECUTION_CACHING_BY_DEFAULT", "")
        self.caching: dict[str, Any] = {} if truth_of(off) else {"enableCache": True}
        self.retry: dict[str, Any] | None = None
        self.environment: dict[str, str] = {}
        self.image: Template | None = None
        self.resources: dict[str, Template] = {}
        self.platforms: dict[str, Any] = {}
        self.platform_sources: list[Source] = []

    def reads(self) -> list[Source]:
        sizes = (source for amount in self.resources.values() for source in amount.sources)
        return [*self.sources(), *sizes]

    def sources(self) -> Iterator[Source]:
        """What it reads, apart from the amounts of its resources."""
        for argument in self.arguments.values():
            yield from argument.sources if isinstance(argument, Template) else [argument]
        yield from self.image.sources if self.image else ()
        yield from self.platform_sources


def display_text(name: Any) -> str | None:
    """A backend fills nothing into a display name, so a value in one shows as its own name."""
    return None if name is None else str(substitute(name, lambda source: f"<{source.full_name}>"))


class PipelineTask:
    """One call of a component. The settings return the task, so they can be chained.

    Outside a pipeline the call has already run: `output` and `outputs` hold values.

    Args:
        name: The task's name, unique in its pipeline.
        inputs: The arguments of the call.
        outputs: Its outputs by name, to pass to other tasks.
        node: Its place in the pipeline's graph; None outside a pipeline.
    """

    def __init__(
        self,
        name: str,
        inputs: Mapping[str, Any],
        outputs: Mapping[str, Any],
        node: TaskNode | None = None,
    ) -> None:
        self.name = name
        self.inputs = inputs
        self.outputs = outputs
        self._pending = node

    @property
    def output(self) -> Any:
        """The only output."""
        if len(self.outputs) != 1:
            raise AttributeError(
                f"the task {self.name!r} has the outputs {list(self.outputs)}, not exactly one; "
                "use .outputs[NAME]"
            )
        return next(iter(self.outputs.values()))

    @property
    def dependent_tasks(self) -> list[str]:
        """The names that were given to `after`."""
        return [node.name for node in self._node.after]

    @property
    def platform_config(self) -> dict[str, Any]:
        """The task's settings for each platform; `kubernetes` fills in its own."""
        return self._container("a platform's setting").platforms

    @property
    def _node(self) -> TaskNode:
        if self._pending is None:
            raise mistake(f"{self.name!r} was called outside a pipeline and has already run")
        return self._pending

    def _container(self, setting: str) -> TaskNode:
        if not self._node.component._is_container:
            raise mistake(f"{setting} applies to a single component, and {self.name!r} is not one")
        return self._node

    def _has_run(self, setting: str) -> bool:
        if self._pending is None:
            warnings.warn(f"{setting} is ignored: {self.name!r} has already run", stacklevel=4)
        return self._pending is None

    def _set_resource(self, key: str, value: Any, check: Callable[[str], object]) -> Self:
        if not self._has_run(key):
            amount = template(str(value))
            if not amount.sources:
                check(amount.value)
            self._container(key).resources[key] = amount
        return self

    def set_cpu_request(self, cpu: Any) -> Self:
        """Reserve cores. A local run counts them against `workers`.

        Args:
            cpu: Cores, such as `"2"` or `"500m"`, or a run-time value.
        """
        return self._set_resource("cpu_request", cpu, quantities.cores)

    def set_cpu_limit(self, cpu: Any) -> Self:
        """Limit the task's cores on a cluster.

        Args:
            cpu: Cores, such as `"2"` or `"500m"`, or a run-time value.
        """
        return self._set_resource("cpu_limit", cpu, quantities.cores)

    def set_memory_request(self, memory: Any) -> Self:
        """Reserve memory on a cluster.

        Args:
            memory: Such as `"4G"` or `"512Mi"`, or a run-time value.
        """
        return self._set_resource("memory_request", memory, quantities.gigabytes)

    def set_memory_limit(self, memory: Any) -> Self:
        """Limit the task's memory on a cluster.

        Args:
            memory: Such as `"4G"` or `"512Mi"`, or a run-time value.
        """
        return self._set_resource("memory_limit", memory, quantities.gigabytes)

    def set_accelerator_limit(self, limit: Any) -> Self:
        """Set how many accelerators the task gets.

        Args:
            limit: A whole number, or a run-time value.
        """
        return self._set_resource("accelerator_count", limit, _check_count)

    def set_accelerator_type(self, accelerator: Any) -> Self:
        """Ask for accelerators: one, unless a limit says otherwise.

        Args:
            accelerator: Such as `"nvidia.com/gpu"`, or a run-time value.
        """
        if self._pending:
            self._pending.resources.setdefault("accelerator_count", Template("1"))
        return self._set_resource("accelerator_type", accelerator, str)

    def set_gpu_limit(self, gpu: Any) -> Self:
        """The deprecated name of `set_accelerator_limit`.

        Args:
            gpu: A whole number, or a run-time value.
        """
        warnings.warn("use set_accelerator_limit", DeprecationWarning, stacklevel=2)
        return self.set_accelerator_limit(gpu)

    def add_node_selector_constraint(self, accelerator: Any) -> Self:
        """The deprecated name of `set_accelerator_type`.

        Args:
            accelerator: Such as `"nvidia.com/gpu"`, or a run-time value.
        """
        warnings.warn("use set_accelerator_type", DeprecationWarning, stacklevel=2)
        return self.set_accelerator_type(accelerator)

    def set_display_name(self, name: str) -> Self:
        """Name the task in graphs and reports.

        Args:
            name: Any text.
        """
        if not self._has_run("display_name"):
            self._node.display_name = display_text(name)
        return self

    def set_caching_options(self, enable_caching: bool, cache_key: str | None = None) -> Self:
        """Turn the cache on or off for this task.

        It is on by default, unless `KFP_DISABLE_EXECUTION_CACHING_BY_DEFAULT` is set.

        Args:
            enable_caching: Whether an earlier result may be served.
            cache_key: Text that counts as part of the task; change it to run the task again.
        """
        fixed([enable_caching, cache_key], "a caching option")
        options = {"enableCache": bool(enable_caching), "cacheKey": cache_key}
        self._node.caching = {key: value for key, value in options.items() if value}
        return self

    def set_retry(
        self,
        num_retries: int,
        backoff_duration: str | None = None,
        backoff_factor: float | None = None,
        backoff_max_duration: str | None = None,
        policy: str | None = None,
    ) -> Self:
        """Run the task again after a failure.

        Args:
            num_retries: The most attempts after the first.
            backoff_duration: The first wait, such as `"30s"`; by default none.
            backoff_factor: How many times longer each further wait is; by default 2.
            backoff_max_duration: The longest wait; by default an hour.
            policy: On a cluster, which failures count: `Always`, `OnFailure`, `OnError` or
                `OnTransientError`.
        """
        if not isinstance(num_retries, int | None) or (num_retries or 0) < 0:
            raise mistake(f"num_retries must be a constant of 0 or more, not {num_retries!r}")
        if policy is not None and policy not in _RETRY_POLICIES:
            raise mistake(f"the retry policy is one of {list(_RETRY_POLICIES)}, not {policy!r}")
        options = {
            "maxRetryCount": num_retries,
            "backoffDuration": f"{quantities.seconds(backoff_duration or '0s')}s",
            "backoffFactor": float(backoff_factor or 2),
            "backoffMaxDuration": f"{quantities.seconds(backoff_max_duration or '1h')}s",
            "policy": policy and _RETRY_POLICIES[policy],
        }
        self._node.retry = {key: value for key, value in options.items() if value}
        return self

    def set_env_variable(self, name: str, value: str) -> Self:
        """Give the task an environment variable, from the start of its process.

        Args:
            name: The variable's name.
            value: Constant text.
        """
        if not isinstance(fixed(value, f"the environment variable {name}"), str):
            raise mistake(f"the environment variable {name} must be text, not {value!r}")
        self._container("set_env_variable").environment[name] = value
        return self

    def set_debug_pause(
        self, before: bool = False, after: bool = True, on_error: bool = False
    ) -> Self:
        """Have Argo hold the task's pod, so that you can look into it.

        Args:
            before: Hold it before the task runs.
            after: Hold it afterwards.
            on_error: With `after`, only if the task failed.
        """
        if not after and (on_error or not before):
            raise mistake("set_debug_pause needs `before` or `after`, and `on_error` needs `after`")
        if before:
            self.set_env_variable("ARGO_DEBUG_PAUSE_BEFORE", "true")
        if after:
            self.set_env_variable(f"ARGO_DEBUG_PAUSE_{'ON_ERROR' if on_error else 'AFTER'}", "true")
        return self

    def set_container_image(self, name: Any) -> Self:
        """Run the task in another image.

        Args:
            name: The image's name, or a run-time value.
        """
        self._container("set_container_image").image = template(str(name))
        return self

    def after(self, *tasks: Any) -> Self:
        """Wait for other tasks, or for a `dsl.ExitHandler`'s tasks.

        Args:
            *tasks: Tasks and exit handlers.
        """
        for task in tasks:
            if not isinstance(task, PipelineTask) and not hasattr(task, "exit_node"):
                raise mistake(f"after() takes tasks and exit handlers, not a {type(task).__name__}")
            self._node.after.append(task._node if isinstance(task, PipelineTask) else task)
        return self

    def ignore_upstream_failure(self) -> Self:
        """Run even if the tasks before this one fail; their outputs then take the defaults."""
        for name, argument in self._node.arguments.items():
            port = self._node.component._interface.inputs[name]
            if isinstance(argument, Source) and argument.producer and not port.optional:
                raise mistake(
                    f"ignore_upstream_failure needs a default for the input {name!r} of "
                    f"{self.name!r}, for when the task that makes it fails"
                )
        self._node.ignores_failure = True
        return self


def _check_count(text: str) -> None:
    if not (text.isascii() and text.isdigit()):
        raise mistake(f"a number of accelerators is a whole number of 0 or more, not {text!r}")
