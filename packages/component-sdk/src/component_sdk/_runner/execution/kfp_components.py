"""Python components in files that kfp compiled; kfp's own executor runs them."""

import importlib
import importlib.util
import json
import linecache
import re
import shlex
import sys
import types
import typing
from collections.abc import Sequence

from component_sdk._runner.model.jobs import KfpFunction, Requirements
from component_sdk._runner.model.values import Json
from component_sdk._runtime.values import from_json, to_json

_MODULE = "ephemeral_component"
_PIP_INSTALL = re.compile(r"-m pip install (.*?)(?=&&|\n|$)")
_KFP_ITSELF = re.compile(r"kfp==|typing-extensions>=3\.7\.4")


def read_function(container: Json) -> tuple[KfpFunction, Requirements] | None:
    """None if this is another kind of command, or kfp is not installed."""
    command, args = container.get("command", []), container.get("args", [])
    if (
        len(command) < 2
        or f"{_MODULE}.py" not in command[-2]
        or "--function_to_execute" not in args
    ):
        return None
    if importlib.util.find_spec("kfp") is None:
        return None
    name = args[args.index("--function_to_execute") + 1]
    return KfpFunction(command[-1], name), _requirements(command[:-2])


def call(code: KfpFunction, executor_input: Json) -> Json:
    file = f"<component {code.name}>"
    linecache.cache[file] = (len(code.source), None, code.source.splitlines(True), file)
    module = sys.modules[_MODULE] = types.ModuleType(_MODULE)
    exec(compile(code.source, file, "exec", dont_inherit=True), vars(module))
    function, values = getattr(module, code.name), executor_input["inputs"]["parameterValues"]
    for name, annotation in function.__annotations__.items():
        # kfp's executor leaves the numbers inside a list or dict as they come.
        if typing.get_args(annotation) and isinstance(values.get(name), list | dict):
            typed = from_json(values[name], annotation, f"the input {name!r}", lenient=True)
            values[name] = to_json(typed, annotation=annotation)
    executor = importlib.import_module("kfp.dsl.executor").Executor
    output_file = executor(executor_input, function).execute()
    with open(output_file, encoding="utf-8") as opened:
        output: Json = json.load(opened)
    return output


def _requirements(preamble: Sequence[str]) -> Requirements:
    packages, indexes, hosts = [], [], []
    for line in _PIP_INSTALL.findall("\n".join(preamble)):
        words = iter(shlex.split(line))
        for word in words:
            if word in ("--index-url", "--extra-index-url"):
                indexes.append(next(words))
            elif word == "--trusted-host":
                hosts.append(next(words))
            elif not word.startswith("-") and not _KFP_ITSELF.match(word):
                packages.append(word)
    return Requirements(*(tuple(dict.fromkeys(group)) for group in (packages, indexes, hosts)))
