"""Find the components of a folder that name a `target_image`."""

import ast
import os
from collections.abc import Iterator
from pathlib import Path

from component_sdk._bundle.syntax import root_name
from component_sdk._components.python_component import PythonComponent
from component_sdk._errors import BuildError
from component_sdk._targets import import_file

_OPTION = b"target_image"


def is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").is_dir()


def _python_files(folder: Path) -> Iterator[Path]:
    for parent, children, names in os.walk(folder):
        children[:] = sorted(
            name for name in children if name[0] != "." and not is_environment(Path(parent, name))
        )
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(".py"))


def _decorates_from(text: bytes, modules: set[str]) -> bool:
    """Whether a decorator or its `**options` come from one of the modules."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return False
    imported = {
        alias.asname or alias.name.partition(".")[0]
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
        if modules & {*alias.name.split("."), *(getattr(node, "module", None) or "").split(".")}
    }
    decorators = [d for node in nodes for d in getattr(node, "decorator_list", ())]
    return any(root_name(part) in imported for d in decorators for part in ast.walk(d))


def find_components(folder: Path) -> list[PythonComponent]:
    """Imports only the files that may define one, since importing a script runs it."""
    if not folder.is_dir():
        raise BuildError(f"{folder} is not a folder")
    texts = {path: path.read_bytes() for path in _python_files(folder)}
    sources = {
        path.parent.name if path.stem == "__init__" else path.stem
        for path, text in texts.items()
        if _OPTION in text
    }
    found: dict[PythonComponent, None] = {}
    for path, text in texts.items():
        if _OPTION in text or _decorates_from(text, sources):
            for value in vars(import_file(path)).values():
                is_ours = isinstance(value, PythonComponent) and value._options.target_image
                if is_ours and Path(value._file) == path:
                    found[value] = None
    if not found:
        raise BuildError(f"no component in {folder} has a target_image")
    return list(found)
