"""The IR of anything that can be run or compiled."""

import os
from pathlib import Path
from typing import Any

from component_sdk._errors import DefinitionError
from component_sdk._ir.spec import IR


def load_ir(target: Any) -> IR:
    """The IR of a pipeline or component, ours or kfp's, or of the file at a path."""
    if isinstance(target, str | os.PathLike):
        from component_sdk._files.reading import read_file

        return read_file(Path(target))
    if hasattr(type(target), "_compile"):
        ir: IR = target._compile()
        return ir
    if type(target).__module__.startswith("kfp.") and hasattr(target, "pipeline_spec"):
        import importlib

        to_dict = importlib.import_module("google.protobuf.json_format").MessageToDict
        return IR(to_dict(target.pipeline_spec), to_dict(target.platform_spec))
    raise DefinitionError(
        f"{target!r} is not a pipeline, a component or the path of a compiled file; "
        "a function needs @dsl.pipeline or @dsl.component"
    )
