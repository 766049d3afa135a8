"""`@dsl.pipeline`: a function that calls components, as a component of its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, overload

from component_sdk._authoring.channels import Channel
from component_sdk._authoring.config import PipelineConfig
from component_sdk._authoring.graph import ACTIVE, Draft, Source
from component_sdk._authoring.task import PipelineTask, TaskNode
from component_sdk._compile.wiring import wire
from component_sdk._components.base import BaseComponent
from component_sdk._components.interface import Signature
from component_sdk._ir.spec import IR
from component_sdk._runtime.signature import SINGLE_OUTPUT


class Pipeline(BaseComponent):
    """A graph of tasks. Its function runs once, when it is decorated."""

    _is_container = False

    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None,
        description: str | None,
        pipeline_root: str | None,
        display_name: str | None,
        config: PipelineConfig | None,
    ) -> None:
        signature = Signature(function, "pipeline")
        interface = signature.interface()
        interface.description = description or interface.description
        super().__init__(name or function.__name__, interface)
        for slot in signature.arguments:
            if slot.role != "input":
                raise signature.error(f"the output {slot.name!r} must be returned", slot.name)
        self.pipeline_func = function
        self.pipeline_config = config or PipelineConfig()
        self._root_uri = pipeline_root
        self._display_name = display_name
        self._place = signature.capture.place
        draft = Draft(self.name)
        draft.root.place = self._place
        inputs = {name: Source(name, port.type) for name, port in interface.inputs.items()}
        token = ACTIVE.set(draft)
        try:
            result = function(**{name: Channel(source) for name, source in inputs.items()})
        finally:
            ACTIVE.reset(token)
        if not draft.task_names:
            raise signature.error("the pipeline calls no component")
        self._wiring = wire(draft.root, inputs, self._outputs(result, signature))

    def _outputs(self, result: Any, signature: Signature) -> dict[str, Source]:
        ports = self._interface.outputs
        if isinstance(result, tuple) and hasattr(result, "_asdict"):
            result = result._asdict()
        elif isinstance(result, tuple) and len(result) == len(ports):
            result = dict(zip(ports, result, strict=True))
        elif not isinstance(result, dict):
            result = {} if result is None else {SINGLE_OUTPUT: result}
        if result.keys() != ports.keys():
            raise signature.error(
                f"the return annotation declares the outputs {list(ports)}, "
                f"but the function returns {list(result)}"
            )
        for name, channel in result.items():
            if not isinstance(channel, Channel) or channel._source.producer is None:
                hint = " (use its .output)" if isinstance(channel, PipelineTask) else ""
                raise signature.error(f"the output {name!r} must be an output of a task{hint}")
            if not ports[name].type.accepts(channel._source.type):
                raise signature.error(
                    f"the output {name!r} must be {ports[name].type}, "
                    f"but {channel._source.full_name!r} is {channel._source.type}"
                )
        return {name: channel._source for name, channel in result.items()}

    def _calls(self) -> set[BaseComponent]:
        return {n.component for n in self._wiring.root.nodes() if isinstance(n, TaskNode)}

    def _compile(self) -> IR:
        from component_sdk._compile.spec import compile_pipeline

        return compile_pipeline(self)


@overload
def pipeline(
    func: Callable[..., Any],
    *,
    name: str | None = None,
    description: str | None = None,
    pipeline_root: str | None = None,
    display_name: str | None = None,
    pipeline_config: PipelineConfig | None = None,
) -> Pipeline: ...
@overload
def pipeline(
    func: None = None,
    *,
    name: str | None = None,
    description: str | None = None,
    pipeline_root: str | None = None,
    display_name: str | None = None,
    pipeline_config: PipelineConfig | None = None,
) -> Callable[[Callable[..., Any]], Pipeline]: ...
def pipeline(
    func: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    description: str | None = None,
    pipeline_root: str | None = None,
    display_name: str | None = None,
    pipeline_config: PipelineConfig | None = None,
) -> Any:
    """Make a pipeline of a function that calls components. The function runs once, at once.

    Args:
        func: The function, when the decorator has no options.
        name: The pipeline's name; by default the function's.
        description: By default from the function's docstring.
        pipeline_root: On a cluster, the URI under which its artifacts go.
        display_name: What Kubeflow's pages call it.
        pipeline_config: Its workspace and time limits.

    Returns:
        The pipeline, or a decorator that makes one.

    Raises:
        DefinitionError: The graph is wrong; the message has the line.

    Examples:
        >>> from component_sdk import dsl
        >>> @dsl.component
        ... def double(n: int) -> int:
        ...     return 2 * n
        >>> @dsl.pipeline
        ... def quadruple(n: int) -> int:
        ...     return double(n=double(n=n).output).output
        >>> quadruple.required_inputs
        ['n']
    """

    def decorate(function: Callable[..., Any]) -> Pipeline:
        return Pipeline(function, name, description, pipeline_root, display_name, pipeline_config)

    return decorate if func is None else decorate(func)
