"""A Python function as a component."""

from __future__ import annotations

import os
import typing
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from component_sdk._authoring.config import TaskConfigPassthrough
from component_sdk._authoring.places import mistake
from component_sdk._bundle.capture import Capture
from component_sdk._components.base import BaseComponent
from component_sdk._components.interface import Signature
from component_sdk._ir.spec import DEFAULT_IMAGE, Origin
from component_sdk._runtime.program import Program

_SCALARS = (bool, int, float, str)


@dataclass(frozen=True)
class Options:
    base_image: str | None
    target_image: str | None
    packages: tuple[str, ...]
    index_urls: tuple[str, ...]
    trusted_hosts: tuple[str, ...]
    use_venv: bool
    extras: tuple[Capture, ...]
    asset: Path | None
    passthroughs: tuple[TaskConfigPassthrough, ...]
    checkpoint_ignores: tuple[str, ...]
    flags: tuple[str, ...]


class PythonComponent(BaseComponent):
    """A function that runs as a task. `python_func` is the plain function.

    Args:
        function: The function that `@dsl.component` was given.
        options: The decorator's options.
    """

    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        signature = Signature(function, "component")
        super().__init__(function.__name__, signature.interface())
        for slot in signature.arguments + signature.returned:
            if slot.is_list and slot.role != "input":
                raise signature.error(
                    f"the output {slot.name!r} is a list of artifacts, which only a pipeline can "
                    "give (see dsl.Collected)",
                    slot.name,
                )
            if slot.role == "embedded" and not options.asset:
                raise signature.error(f"{slot.name!r} needs embedded_artifact_path", slot.name)
        for name in options.checkpoint_ignores:
            if name not in self._interface.inputs:
                known = list(self._interface.inputs)
                raise signature.error(f"checkpoint_ignores names {name!r}; the inputs are {known}")
        self.python_func = function
        self._capture = signature.capture
        self._options = options
        self._features = _executor_features(signature)
        self._passthroughs = options.passthroughs
        self._file = os.path.abspath(self._capture.path)
        self._asset = self._asset_file = ""
        if options.asset and not options.target_image:
            from component_sdk._bundle.assets import pack

            # Now, as in kfp: the file may be rewritten or gone when the pipeline is compiled.
            self._asset = pack(options.asset, self._capture.place)
            self._asset_file = options.asset.name if options.asset.is_file() else ""

    def execute(self, /, **arguments: Any) -> Any:
        """Call the plain function, and give what it returns.

        Args:
            **arguments: The function's arguments.
        """
        return self.python_func(**arguments)

    def _executor(self) -> tuple[dict[str, Any], Origin]:
        from component_sdk._ir.command import write_command

        program, origin = self._program()
        container = {
            "image": self._options.target_image or self._options.base_image or DEFAULT_IMAGE,
            "command": write_command(program, use_venv=self._options.use_venv),
            "args": [
                *("--executor_input", "{{$}}", "--function_to_execute", self.python_func.__name__),
                *self._options.flags,
            ],
        }
        return {"container": container}, origin

    def _program(self) -> tuple[Program, Origin]:
        """Made at compile time, when the helpers that follow the function exist too."""
        options, function, file = self._options, self._capture.function, Path(self._file)
        package = function.__globals__.get("__package__") or ""
        module = ".".join(filter(None, [package, file.stem])).removesuffix(".__init__")
        depth = len(package.split(".")) if package else 0
        origin = Origin(
            self._file,
            str(file.parents[min(depth, len(file.parents) - 1)]),
            features=self._features,
        )
        program = Program(
            function.__code__.co_name,
            module,
            package,
            packages=options.packages,
            index_urls=options.index_urls,
            trusted_hosts=options.trusted_hosts,
            checkpoint_ignores=options.checkpoint_ignores,
        )
        if options.target_image:
            if "." in function.__qualname__:
                raise mistake(
                    f"{function.__name__!r} has a target_image, so it is imported from its module "
                    "and must be defined at the top level",
                    self._capture.place,
                )
            return program, origin
        from component_sdk._bundle.gather import gather

        bundle = gather(self._capture, options.extras)
        program = replace(
            program,
            source="\n".join(piece.text for piece in bundle.pieces) + "\n",
            layout=tuple((p.text.count("\n") + 1, p.line, p.file) for p in bundle.pieces),
            file=file.name,
            postponed=bundle.postponed,
            asset=self._asset,
            asset_file=self._asset_file,
        )
        return program, replace(
            origin, salt=bundle.salt, expected_values=bundle.expected_values, secrets=bundle.secrets
        )


def _executor_features(signature: Signature) -> frozenset[str]:
    """The parts of the embedded executor that the function's annotations call for."""
    features = {"tuple"} if signature.returns_tuple else set()
    for slot in signature.arguments + signature.returned:
        if slot.is_artifact or slot.marked:
            features |= {"artifacts", "containers", "annotated"}
        if slot.is_artifact:
            features.update(["any-artifact"] if slot.type.__name__ == "Artifact" else [])
            features.update(["returned-artifacts"] if slot.role == "returned" else [])
        elif slot.type not in _SCALARS:
            is_flat = typing.get_origin(slot.type) in (list, dict) or slot.type in (list, dict)
            is_flat = is_flat and all(member in _SCALARS for member in typing.get_args(slot.type))
            features |= (
                {"containers"} if is_flat else {"containers", "annotated", "typed", "objects"}
            )
        features.update(["paths"] if slot.as_path else [], ["backend"] if slot.backend_type else [])
    return frozenset(features)
