"""What a command line names: `file.py[:name]`, `package.module[:name]` or a compiled file."""

import importlib
import importlib.util
import os
import re
import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from component_sdk._components.base import BaseComponent
from component_sdk._components.pipeline import Pipeline
from component_sdk._errors import ArgumentError, DefinitionError, Error


def find_target(text: str) -> Any:
    """A pipeline, a component or the path of a compiled file."""
    location, _, name = text.rpartition(":")
    if not location or not name.isidentifier() or os.path.exists(text):
        location, name = text, ""
    path = Path(location)
    if path.suffix.lower() == ".py":
        return _choose(import_file(path), name, location)
    looks_like_file = path.suffix.lower() in (".yaml", ".yml", ".json", ".gz", ".zip")
    if path.is_file() or looks_like_file or not re.fullmatch(r"\w+(\.\w+)*", location):
        return path
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        return _choose(importlib.import_module(location), name, location)
    except ModuleNotFoundError as error:
        if f"{location}.".startswith(f"{error.name}."):
            raise ArgumentError(f"{location} is neither a file nor a module") from None
        raise _import_failure(location, error) from None
    except Error:
        raise
    except Exception as error:
        raise _import_failure(location, error) from None


def module_of(path: Path) -> tuple[Path, str]:
    """The folder that a file is imported from, and its dotted name."""
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").is_file() and root != root.parent:
        root, parts = root.parent, [root.name, *parts]
    return root, ".".join(parts)


def import_file(path: Path) -> ModuleType:
    """Import a file as a member of its package, if it has one, and from its source."""
    if not path.is_file():
        raise ArgumentError(f"cannot read {path}: there is no such file")
    file = Path(os.path.abspath(path))
    root, name = module_of(file)
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    try:
        if package := name.rpartition(".")[0]:
            importlib.import_module(package)
        known = sys.modules.get(name)
        if known and getattr(known, "__file__", None) == str(file):
            return known
        # A file named like a module that is already loaded must not replace it.
        name = f"{name}_" if known else name
        # By its spec a worker knows it for one of the user's modules, and imports it afresh.
        loader = SourceFileLoader(name, str(file))
        spec = importlib.util.spec_from_file_location(name, file, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        # A cached .pyc can outlive an edit made within the same second.
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    except Error:
        raise
    except Exception as error:
        raise _import_failure(str(path), error) from None
    return module


def _import_failure(location: str, error: Exception) -> DefinitionError:
    ours = (os.path.dirname(__file__), "<frozen", os.path.dirname(importlib.__file__))
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)
    ]
    place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else location
    if isinstance(error, SyntaxError):
        return DefinitionError(
            f"{error.filename or place}:{error.lineno}: SyntaxError: {error.msg}"
        )
    return DefinitionError(f"{place}: {type(error).__name__}: {error}")


def _choose(module: ModuleType, name: str, location: str) -> BaseComponent:
    found = {key: value for key, value in vars(module).items() if isinstance(value, BaseComponent)}
    if name in found:
        return found[name]
    pipelines = {key: value for key, value in found.items() if isinstance(value, Pipeline)}
    nested = {component for pipeline in pipelines.values() for component in pipeline._calls()}
    candidates = {key: value for key, value in pipelines.items() if value not in nested} or found
    if not name and len(set(candidates.values())) == 1:
        return next(iter(candidates.values()))
    if not found:
        raise ArgumentError(f"{location} defines no pipeline or component with component_sdk.dsl")
    problem = f"has no pipeline or component {name!r}" if name else "defines several"
    choices = ", ".join(found if name else candidates)
    raise ArgumentError(f"{location} {problem}; write {location}:NAME with one of {choices}")
