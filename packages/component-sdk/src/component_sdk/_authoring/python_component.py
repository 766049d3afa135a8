"""`@dsl.component`: a Python function as a component."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, overload

from component_sdk._authoring.component import BaseComponent
from component_sdk._authoring.config import TaskConfigField, TaskConfigPassthrough
from component_sdk._authoring.interface import Signature
from component_sdk._authoring.places import mistake
from component_sdk._bundle.capture import Capture, capture
from component_sdk._ir import Origin
from component_sdk._runtime.program import Program

DEFAULT_IMAGE = "python:3.11"
NO_PREVIEWS = "--disable_artifact_previews"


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
    flags: tuple[str, ...]


class PythonComponent(BaseComponent):
    """A function that runs as a task. `python_func` is the plain function."""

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
        self.python_func = function
        self._capture = signature.capture
        self._options = options
        self._passthroughs = options.passthroughs
        self._file = os.path.abspath(self._capture.path)

    def execute(self, /, **arguments: Any) -> Any:
        """Call the plain function."""
        return self.python_func(**arguments)

    def _executor(self) -> tuple[dict[str, Any], Origin]:
        from component_sdk._command import write_command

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
        origin = Origin(self._file, str(file.parents[min(depth, len(file.parents) - 1)]))
        program = Program(
            function.__code__.co_name,
            module,
            package,
            packages=options.packages,
            index_urls=options.index_urls,
            trusted_hosts=options.trusted_hosts,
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
        )
        if options.asset:
            from component_sdk._bundle.assets import pack

            name = options.asset.name if options.asset.is_file() else ""
            program = replace(
                program, asset=pack(options.asset, self._capture.place), asset_file=name
            )
        return program, replace(origin, salt=bundle.salt)


def _strings(name: str, values: Sequence[str] | None) -> tuple[str, ...]:
    if isinstance(values, str):
        raise mistake(f"{name} takes a list: write [{values!r}]")
    return tuple(map(str, values or ()))


@overload
def component(func: Callable[..., Any], **options: Any) -> PythonComponent: ...
@overload
def component(
    func: None = None, **options: Any
) -> Callable[[Callable[..., Any]], PythonComponent]: ...
def component(  # type: ignore[misc]
    func: Callable[..., Any] | None = None,
    *,
    base_image: str | None = None,
    target_image: str | None = None,
    packages_to_install: Sequence[str] | None = None,
    pip_index_urls: Sequence[str] | None = None,
    output_component_file: str | os.PathLike[str] | None = None,
    install_kfp_package: bool = True,
    kfp_package_path: str | None = None,
    pip_trusted_hosts: Sequence[str] | None = None,
    use_venv: bool = False,
    additional_funcs: Sequence[Callable[..., Any]] | None = None,
    embedded_artifact_path: str | os.PathLike[str] | None = None,
    task_config_passthroughs: Sequence[TaskConfigPassthrough | TaskConfigField] | None = None,
    artifact_previews: bool = True,
    artifact_preview_rows: bool = True,
) -> Any:
    """Make a component of a function whose arguments are all annotated.

    The helpers, imports, constants and classes of the same file that it uses go with it.
    """
    packages = _strings("packages_to_install", packages_to_install)
    if kfp_package_path and install_kfp_package and not target_image:
        packages += (str(kfp_package_path),)
    asset = Path(embedded_artifact_path).absolute() if embedded_artifact_path else None
    if asset and not asset.exists():
        raise mistake(f"embedded_artifact_path {asset} does not exist")
    flags = () if artifact_preview_rows else ("--artifact_preview_schema_only",)
    options = Options(
        base_image=base_image,
        target_image=target_image,
        packages=packages,
        index_urls=_strings("pip_index_urls", pip_index_urls),
        trusted_hosts=_strings("pip_trusted_hosts", pip_trusted_hosts),
        use_venv=use_venv,
        extras=tuple(capture(getattr(f, "python_func", f)) for f in additional_funcs or ()),
        asset=asset,
        passthroughs=tuple(
            TaskConfigPassthrough(entry) if isinstance(entry, TaskConfigField) else entry
            for entry in task_config_passthroughs or ()
        ),
        flags=flags if artifact_previews else (NO_PREVIEWS,),
    )

    def decorate(function: Callable[..., Any]) -> PythonComponent:
        made = PythonComponent(function, options)
        if output_component_file:
            from component_sdk.compiler import Compiler

            message = "output_component_file is deprecated; use Compiler().compile()"
            warnings.warn(message, DeprecationWarning, stacklevel=2)
            Compiler().compile(made, output_component_file)
        return made

    return decorate if func is None else decorate(func)
