"""What every kind of component has: an interface, and calls that become tasks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from component_sdk._authoring.channels import Channel, Template, template
from component_sdk._authoring.graph import ACTIVE, Source, kubernetes_name
from component_sdk._authoring.places import mistake
from component_sdk._authoring.task import PipelineTask, TaskNode
from component_sdk._errors import DefinitionError
from component_sdk._ir.ports import Interface, Port, Type, constant
from component_sdk._ir.spec import FINAL_STATUS, IR, Origin
from component_sdk._runtime.values import WrongType, to_json, unwrap


class BaseComponent:
    """A step that a pipeline can call. Called outside one, it runs at once (see `local.init`).

    It has a `name` and a `description`. The decorators and loaders make components; use this class
    for annotations and `isinstance`.

    Args:
        name: The component's name.
        interface: Its inputs and outputs.
    """

    # Set by `local.init`: runs a component on arguments, and gives its outputs.
    _run_directly: ClassVar[Callable[[Any, dict[str, Any]], dict[str, Any]] | None] = None
    _is_container = True
    _passthroughs: tuple[Any, ...] = ()

    def __init__(self, name: str, interface: Interface) -> None:
        self.name = kubernetes_name(name) or "task"
        self.description = interface.description
        self._interface = interface

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    @property
    def required_inputs(self) -> list[str]:
        """The names of the inputs that have no default."""
        return [name for name, port in self._interface.inputs.items() if not port.optional]

    @property
    def pipeline_spec(self) -> dict[str, Any]:
        """The compiled PipelineSpec, as a dict."""
        from component_sdk._compile.executor import with_trimmed_executors

        return with_trimmed_executors(self._compile()).spec

    @property
    def platform_spec(self) -> dict[str, Any]:
        """The compiled PlatformSpec, as a dict."""
        return self._compile().platform

    def _compile(self) -> IR:
        from component_sdk._compile.spec import compile_alone

        return compile_alone(self)

    def _executor(self) -> tuple[dict[str, Any], Origin | None] | None:
        """The ExecutorSpec, and where its code came from; None for a pipeline."""
        return None

    def __call__(self, /, *positional: Any, **arguments: Any) -> PipelineTask:
        self._check_names(positional, arguments)
        draft = ACTIVE.get()
        if draft is None:
            if BaseComponent._run_directly is None:
                raise DefinitionError(
                    f"'{self.name}' was called outside a pipeline. Local environment not "
                    "initialized: call local.init(local.SubprocessRunner()) first, or use "
                    "component_sdk.run"
                )
            return PipelineTask(self.name, arguments, BaseComponent._run_directly(self, arguments))
        node = self._new_node(draft.task_names.claim(self.name), arguments)
        draft.current.add(node)
        outputs = _Outputs(
            (name, Channel(Source(name, port.type, node)))
            for name, port in self._interface.outputs.items()
        )
        return PipelineTask(node.name, arguments, outputs, node)

    def _new_node(self, name: str, arguments: dict[str, Any]) -> TaskNode:
        bound = {}
        for key, value in arguments.items():
            port = self._interface.inputs[key]
            if value is not None or not port.optional or _keeps_none(port):
                bound[key] = _bind(value, port.type, f"the input {key!r} of {self.name!r}")
        return TaskNode(name, self, bound)

    def _check_names(self, positional: tuple[Any, ...], arguments: dict[str, Any]) -> None:
        inputs = self._interface.inputs
        known = [name for name, port in inputs.items() if port.type.name != FINAL_STATUS]
        if positional:
            raise mistake(f"{self.name!r} takes keyword arguments only: {known}")
        for name in arguments:
            if name not in known:
                raise mistake(f"{self.name!r} has no input {name!r}; its inputs are {known}")
        missing = [name for name in self.required_inputs if name not in arguments]
        if missing:
            raise mistake(f"{self.name!r} is missing the required inputs {missing}")


class _Outputs(dict[str, Channel]):
    def __missing__(self, name: str) -> Channel:
        raise KeyError(str(mistake(f"there is no output {name!r}; the task has {list(self)}")))


def _keeps_none(port: Port) -> bool:
    """Whether None must be passed on, because leaving the input out would mean something else."""
    return port.default is not None and unwrap(port.type.annotation)[1]


def _bind(value: Any, kind: Type, where: str) -> Source | Template:
    if isinstance(value, Channel):
        source = value._source
        if not kind.accepts(source.type):
            raise mistake(f"{where} must be {kind}, but {source.full_name!r} is {source.type}")
        return source
    if isinstance(value, PipelineTask):
        raise mistake(
            f"{where} was given the task {value.name!r}; pass its .output or .outputs[...]"
        )
    if kind.is_artifact:
        raise mistake(f"{where} is an artifact; pass a task's output or a dsl.importer's")
    filled = template(value)
    try:
        if not filled.sources:
            return Template(constant(value, kind, where))
        given = Type.of_parameter(type(filled.value))
        if not kind.accepts(given):
            raise WrongType(f"{where} must be {kind}, but is a {given}")
        return Template(to_json(filled.value, where, kind.annotation), filled.sources)
    except WrongType as error:
        raise mistake(str(error)) from None
