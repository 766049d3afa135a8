"""Turns a node and its inputs into a job for an engine, and a recipe for the cache."""

import functools
import math
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from component_sdk._ir.command import fingerprint, imported_modules, read_program
from component_sdk._ir.spec import FINAL_STATUS, IR, STRING, TASK_CONFIG
from component_sdk._runner.disk.conditions import project_fingerprint
from component_sdk._runner.disk.contents import digest_of
from component_sdk._runner.execution import environments, kfp_components
from component_sdk._runner.execution.exchange import schema_of
from component_sdk._runner.execution.preload import find_preload
from component_sdk._runner.flow import placeholders
from component_sdk._runner.flow.graph import Node
from component_sdk._runner.flow.wiring import with_unset
from component_sdk._runner.model.jobs import (
    Accelerator,
    Code,
    Command,
    Job,
    OurFunction,
    Preload,
    Requirements,
)
from component_sdk._runner.model.settings import ENGINE_VARIABLE, Settings
from component_sdk._runner.model.values import (
    Json,
    TaskError,
    Values,
    conform,
    from_text,
    parameter_type,
)
from component_sdk._runner.storage.cache import Recipe, input_ingredients
from component_sdk._runtime.values import as_text


class _Executor(NamedTuple):
    """What every task of one executor shares."""

    container: Json
    code: Code
    requirements: Requirements
    digest: str
    search_path: list[str]
    preload: Preload
    timeout: float | None


class Planner:
    def __init__(self, ir: IR, settings: Settings, terminal_width: int | None) -> None:
        self._ir, self._settings, self._terminal_width = ir, settings, terminal_width
        self._executors: dict[Node, _Executor] = {}
        self._preloads: dict[tuple[object, ...], Preload] = {}
        self._working_folder = os.getcwd()
        beside_file = [str(ir.folder), self._working_folder] if ir.folder else []
        self._search_path = [os.path.abspath(entry) for entry in (*beside_file, *sys.path)]

    def plan(self, node: Node, name: str, wired: Values, names: Json) -> tuple[Job, Recipe]:
        """The job still lacks its id and folder."""
        if node not in self._executors:
            self._executors[node] = self._read_executor(node)
        executor, inputs = self._executors[node], _declared_inputs(node, wired)

        known = with_unset(node, wired.parameters)

        def expand(constant: Any) -> str:
            return as_text(placeholders.expand_constant(constant, names, known))

        container, code = executor.container, executor.code
        variables = {v["name"]: expand(v.get("value", "")) for v in container.get("env", [])}
        for variable, value in variables.items():
            if "=" in variable or "\0" in variable + value:
                raise TaskError(
                    f"the environment variable {variable!r} cannot be given to a process"
                )
        ingredients = input_ingredients(inputs) | {
            "the code": executor.digest,
            "the environment": digest_of(sorted(variables.items())),
        }
        if isinstance(code, Command):
            code = code._replace(image=code.image and expand(code.image))
            used = {n: names.get(n) for word in code.words for n in placeholders.names_used(word)}
            ingredients["the container"] = digest_of([code.image, code.engine_options, used])
        if custom_key := node.task.get("cachingOptions", {}).get("cacheKey"):
            ingredients["the cache key"] = expand(custom_key)
        task = f"{self._ir.spec['pipelineInfo']['name']}/{name}"
        recipe = Recipe(task, ingredients, inputs, executor.search_path)
        cores, accelerator = _resources(container.get("resources", {}), expand)
        job = Job(
            id=0,
            checkpoint_key=recipe.key_without(
                code.program.checkpoint_ignores if isinstance(code, OurFunction) else ()
            ),
            code=code,
            requirements=executor.requirements,
            inputs=inputs,
            output_definitions=node.component.get("outputDefinitions", {}),
            placeholders=names,
            variables=variables,
            root=str(self._settings.root),
            folder="",
            working_folder=self._working_folder,
            workspace=names["workspace_path"],
            search_path=executor.search_path,
            preload=executor.preload,
            terminal_width=self._terminal_width,
            timeout=executor.timeout,
            cores=cores,
            accelerator=accelerator,
        )
        return job, recipe._replace(project=project_fingerprint(job))

    def _read_executor(self, node: Node) -> _Executor:
        assert node.executor is not None
        label, container = node.component["executorLabel"], node.executor["container"]
        origin = self._ir.origins.get(label)
        code, requirements, identity = self._read_code(container, origin.file if origin else None)
        digest = digest_of(
            [
                identity,
                origin.salt if origin else "",
                environments.identity(requirements),
                sys.version_info[:2],
                {name: parameter_type(d) for name, d in sorted(node.outputs("parameters").items())},
                {n: schema_of(d) for n, d in sorted(node.outputs("artifacts").items())},
            ]
        )
        roots = [str(origin.import_root)] if origin and origin.import_root else []
        platform = self._ir.platform.get("platforms", {}).get("kubernetes", {})
        settings = platform.get("deploymentSpec", {}).get("executors", {}).get(label, {})
        timeout = float(settings.get("activeDeadlineSeconds", 0)) or None
        # The script's own order holds: it may have put a folder before its own.
        missing = [root for root in roots if root not in self._search_path]
        search_path = list(dict.fromkeys([*missing, *self._search_path]))
        if origin and isinstance(code, OurFunction):
            differs = bool(container.get("env")) or self._settings.dask is not None
            expected = (e for e in origin.expected_values if not (differs and e.depends_on_machine))
            code = code._replace(expected_values=tuple(expected))
        if (memo := (code, *missing)) not in self._preloads:
            self._preloads[memo] = find_preload(code, search_path)
        preload = self._preloads[memo]
        return _Executor(container, code, requirements, digest, search_path, preload, timeout)

    def _read_code(self, container: Json, file: str | None) -> tuple[Code, Requirements, object]:
        """The code, what it needs installed, and what it is known by."""
        command, settings = container.get("command", []), self._settings
        if container.get("image", "").startswith("argostub/"):
            raise TaskError("the task makes or deletes a volume, which only Kubeflow can do")
        if settings.containers != "all":
            if ours := _read_our_function(tuple(command), file):
                return ours
            if found := kfp_components.read_function(container):
                return *found, found[0]
        words = (*command, *container.get("args", []))
        image = None if settings.containers == "host" else container.get("image", "")
        engine = settings.container_engine or os.environ.get(ENGINE_VARIABLE)
        code = Command(words, image, bool(command), settings.container_options, engine)
        return code, Requirements(), words


@functools.lru_cache(maxsize=256)
def _read_our_function(
    command: tuple[str, ...], file: str | None
) -> tuple[Code, Requirements, object] | None:
    """Remembered, since each use of a component has an executor of its own in the IR."""
    program = read_program(command)
    if program is None:
        return None
    function = OurFunction(program, file, tuple(imported_modules(program)))
    needs = Requirements(program.packages, program.index_urls, program.trusted_hosts)
    return function, needs, [fingerprint(program), function.imported_names]


def _declared_inputs(node: Node, wired: Values) -> Values:
    """The component's own inputs, without those that only feed its constants and settings."""
    inputs = Values()
    for name, definition in node.inputs("parameters").items():
        kind = parameter_type(definition)
        if name in wired.parameters:
            inputs.parameters[name] = _as_declared(wired.parameters[name], kind, name)
        elif not definition.get("isOptional") and kind not in (FINAL_STATUS, TASK_CONFIG):
            if "componentInputParameter" not in node.sources("parameters").get(name, {}):
                raise _no_value(name)
            inputs.parameters[name] = None
    for name, definition in node.inputs("artifacts").items():
        if name in wired.artifacts:
            inputs.artifacts[name] = wired.artifacts[name]
        elif not definition.get("isOptional"):
            raise _no_value(name)
    return inputs


def _as_declared(value: Any, kind: str, name: str) -> Any:
    """The compiler cannot check an untyped list's items; a backend passes them through text."""
    if isinstance(value, str) or (kind == STRING and value is not None):
        return from_text(as_text(value), kind, f"the input '{name}'")
    return conform(value, kind, f"the input '{name}'")


def _no_value(name: str) -> TaskError:
    return TaskError(f"the input '{name}' has no default, and nothing upstream produced it")


def _resources(resources: Json, expand: Callable[[Any], str]) -> tuple[int, Accelerator | None]:
    cores = _amount(expand(resources.get("resourceCpuRequest") or resources.get("cpuRequest", 1)))
    accelerator = resources.get("accelerator", {})
    kind = expand(accelerator.get("resourceType") or accelerator.get("type", "gpu"))
    count = _amount(expand(accelerator.get("resourceCount") or accelerator.get("count", 0)))
    return max(1, math.ceil(cores)), Accelerator(kind, count) if count else None


def _amount(quantity: str) -> float:
    """A Kubernetes quantity such as `2` or `500m`. An unset pipeline input asks for none."""
    if quantity in ("", "null"):
        return 0
    try:
        return float(quantity[:-1]) / 1000 if quantity.endswith("m") else float(quantity)
    except ValueError:
        raise TaskError(f"'{quantity}' is not a number of cores or accelerators") from None
