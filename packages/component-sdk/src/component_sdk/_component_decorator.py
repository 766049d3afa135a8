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

    Args:
        func: The function, when the decorator has no options.
        base_image: The image on a cluster: `python:3.11`, or any with `python3` 3.9 or later that
            can run your code.
        target_image: Import the component from this image, which `component-sdk build` makes.
        packages_to_install: pip installs these before the function runs; locally, only what is
            missing.
        pip_index_urls: The index, and then extra ones. `$NAME` is read where pip runs.
        output_component_file: Deprecated: compile the component to this file at once.
        install_kfp_package: False leaves out `kfp_package_path`. No SDK is installed otherwise.
        kfp_package_path: One more thing to install.
        pip_trusted_hosts: Hosts that pip may use without a valid certificate.
        use_venv: Install into a new virtual environment in the container.
        additional_funcs: Functions from other files to take along.
        embedded_artifact_path: A small file or folder to put in the command, as it is now. The
            function gets it through `EmbeddedInput`, and it is on `sys.path`.
        task_config_passthroughs: The kinds of setting that a `TaskConfig` input receives.
        artifact_previews: Written as kfp writes it; no previews are made.
        artifact_preview_rows: The same.
        checkpoint_ignores: Inputs that may change without emptying `dsl.checkpoint_dir()`, such as
            the number of processes. They still count for the cache.

    Returns:
        The component, or a decorator that makes one.

    Raises:
        DefinitionError: An annotation or an option is wrong.

    Examples:
        >>> from component_sdk import dsl
        >>> @dsl.component
        ... def double(n: int) -> int:
        ...     return 2 * n
        >>> double.python_func(4)
        8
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
