"""The entry point of a compiled command."""

from __future__ import annotations

import dataclasses
import importlib.util
import json
import os
import sys
import traceback
import types
from typing import Any

from . import names
from .executor import execute
from .loading import load_function
from .program import Program

# Written by `component-sdk build`: where each component of an image is imported from.
MODULE_INDEX = "component_metadata/modules.json"
INDEX_FORMAT = 1


def index_key(module: str, function: str) -> str:
    return module.rpartition(".")[2] + ":" + function


class _Inert:
    """Any part of the SDK that defines pipelines: a module may use it while it is imported."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and isinstance(args[0], types.FunctionType):
            vars(args[0])["python_func"] = args[0]
            return args[0]
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self


def _stand_in_for_sdk() -> None:
    if importlib.util.find_spec("component_sdk"):
        return
    sdk = sys.modules["component_sdk"] = types.ModuleType("component_sdk")
    vars(sdk).update(__path__=[], __getattr__=_Inert().__getattr__)
    for part in ("dsl", "compiler", "components", "kubernetes", "local", "client"):
        module = vars(sdk)[part] = types.ModuleType(f"component_sdk.{part}")
        sys.modules[module.__name__] = module
        vars(module)["__getattr__"] = _Inert().__getattr__
    vars(sdk.dsl).update({name: vars(names)[name] for name in names.__all__})
    vars(sdk.dsl).update(dict.fromkeys(["component", "container_component", "pipeline"], _Inert()))


def _located(program: Program) -> Program:
    """A `target_image` component under the name that its module has inside the image."""
    if program.source is not None or not os.path.exists(MODULE_INDEX):
        return program
    with open(MODULE_INDEX, encoding="utf-8") as file:
        index = json.load(file)
    if index["format"] > INDEX_FORMAT:
        sys.exit(f"a newer component-sdk wrote {MODULE_INDEX}; compile the pipeline with that one")
    key = index_key(program.module, program.function)
    root, module = index["modules"].get(key, (".", program.module))
    sys.path.insert(0, os.path.abspath(root))
    return dataclasses.replace(program, module=module)


def _is_chief() -> bool:
    """In a distributed job on Vertex AI, only one replica writes the outputs."""
    role = json.loads(os.environ.get("CLUSTER_SPEC") or "{}").get("task", {}).get("type", "chief")
    return role in ("chief", "master", "workerpool0")


def main(arguments: list[str]) -> None:
    executor_input = json.loads(arguments[arguments.index("--executor_input") + 1])
    sys.argv[1:] = []
    # feature: sdk
    _stand_in_for_sdk()
    try:
        program = Program.decode(arguments[0])
        # feature: image
        program = _located(program)
        output = execute(load_function(program), executor_input)
    except Exception:
        traceback.print_exc()  # unlike the interpreter's own, it shows the bundled lines
        sys.exit(1)
    # feature: artifacts
    for name, entry in output.get("artifacts", {}).items():
        metadata = entry["artifacts"][0]["metadata"]
        for key in [key for key in metadata if metadata[key] is None]:
            print(f"left out {name}.metadata[{key!r}]: a backend rejects None", file=sys.stderr)
            del metadata[key]
    try:
        text = json.dumps(output, allow_nan=False)
    except ValueError:
        sys.exit(f"an output holds NaN or infinity, which a backend rejects: {output!r:.500}")
    if _is_chief():
        path = executor_input["outputs"]["outputFile"]
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
