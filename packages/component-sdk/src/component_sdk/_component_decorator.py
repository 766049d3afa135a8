"""`@dsl.component`."""

import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, overload

from component_sdk._authoring.config import TaskConfigField, TaskConfigPassthrough
from component_sdk._authoring.places import mistake
from component_sdk._bundle.capture import capture
from component_sdk._components.python_component import Options, PythonComponent
from component_sdk._ir.spec import NO_PREVIEWS


def _strings(name: str, values: Sequence[str] | None) -> tuple[str, ...]:
    if isinstance(values, str):
        raise mistake(f"{name} takes a list: write [{values!r}]")
    return tuple(map(str, values or ()))


@overload
def component(
    func: Callable[..., Any],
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
    checkpoint_ignores: Sequence[str] | None = None,
) -> PythonComponent: ...
@overload
def component(
    func: None = None,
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
    checkpoint_ignores: Sequence[str] | None = None,
) -> Callable[[Callable[..., Any]], PythonComponent]: ...
def component(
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
    checkpoint_ignores: Sequence[str] | None = None,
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
        checkpoint_ignores=_strings("checkpoint_ignores", checkpoint_ignores),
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
