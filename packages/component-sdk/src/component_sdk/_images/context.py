"""The files that make a folder a build context."""

import hashlib
import json
import pprint
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from component_sdk._components.python_component import PythonComponent
from component_sdk._errors import BuildError
from component_sdk._files.writing import compiled_yaml, write_whole
from component_sdk._images.discovery import find_components, is_environment
from component_sdk._ir.command import launcher_arguments, pip_options
from component_sdk._ir.spec import DEFAULT_IMAGE
from component_sdk._runtime.main import INDEX_FORMAT, MODULE_INDEX, index_key
from component_sdk._runtime.program import Program
from component_sdk._targets import module_of

_METADATA = MODULE_INDEX.partition("/")[0]
_REQUIREMENTS = "runtime-requirements.txt"
_ENTRY_POINT = f"{_METADATA}/entrypoint.py"
_WORKDIR = "/usr/local/src/components"
_IGNORED = ["**/__pycache__", "**/.env", ".git", ".component-sdk"]
_ENTRY_SCRIPT = '''\
"""Runs a component of this image: --function_to_execute NAME --executor_input JSON."""

import os
import sys

PROGRAMS = {programs}
LAUNCHER = {launcher!r}
RUNTIME = {runtime!r}

options = dict(zip(sys.argv[1::2], sys.argv[2::2]))
program = PROGRAMS.get(options.get("--function_to_execute"))
if program is None or "--executor_input" not in options:
    sys.exit(__doc__ + " NAME is one of: " + ", ".join(PROGRAMS))
os.chdir(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
sys.argv[1:1] = [RUNTIME, program]
exec(LAUNCHER)
'''


@dataclass
class Context:
    folder: Path
    images: list[str]
    components: list[str]
    written: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # the user's own files, left as they are


def write_context(folder: Path, *, overwrite: bool = False) -> Context:
    """Write the files. One that the user made or edited stays, unless `overwrite` is set."""
    components = find_components(folder)
    programs = {component: component._program()[0] for component in components}
    requirements = _requirements(programs.values())
    files = {
        "Dockerfile": _dockerfile(_base_image(components), programs.values()),
        ".dockerignore": _lines(
            [*_IGNORED, *(p.name for p in folder.iterdir() if is_environment(p))]
        ),
        _REQUIREMENTS: _lines(requirements),
    }
    modules, entries = {}, {}
    for component, program in programs.items():
        key = index_key(program.module, program.function)
        if key in modules:
            raise BuildError(f"two files in {folder} are both {key}; rename a file or a function")
        modules[key] = _import_place(Path(component._file), folder)
        is_unique = sum(other.function == program.function for other in programs.values()) == 1
        name = program.function if is_unique else key
        entries[name] = Program(program.function, program.module).encode()
        text = compiled_yaml(component._compile(), component.description)
        files[f"{_METADATA}/{name.replace(':', '.')}.yaml"] = text
    launcher, runtime = launcher_arguments()
    files[_ENTRY_POINT] = _ENTRY_SCRIPT.format(
        programs=pprint.pformat(entries, width=1000), launcher=launcher, runtime=runtime
    )
    images = sorted({str(component._options.target_image) for component in components})
    context = Context(folder, images, list(entries))
    _place(files, modules, context, overwrite)
    return context


def _lines(lines: Iterable[str]) -> str:
    listed = list(lines)
    for line in listed:
        if not line.isprintable():
            raise BuildError(f"{line!r} holds a line break, and cannot go into the build context")
    return "".join(f"{line}\n" for line in listed)


def _base_image(components: list[PythonComponent]) -> str:
    users = defaultdict(list)
    for component in components:
        where = f"{component.python_func.__name__} ({component._capture.place})"
        users[component._options.base_image or DEFAULT_IMAGE].append(where)
    if len(users) > 1:
        listing = "".join(f"\n  {image}: {', '.join(names)}" for image, names in users.items())
        raise BuildError(
            f"the components disagree on their base image; give them one, or build them from "
            f"separate folders:{listing}"
        )
    return next(iter(users))


def _requirements(programs: Iterable[Program]) -> list[str]:
    listed = list(programs)
    urls, hosts, packages = (
        list(dict.fromkeys(value for program in listed for value in getattr(program, name)))
        for name in ("index_urls", "trusted_hosts", "packages")
    )
    words = pip_options(urls, hosts)
    return [*map(" ".join, zip(words[::2], words[1::2], strict=True)), *sorted(packages)]


def _dockerfile(base_image: str, programs: Iterable[Program]) -> str:
    packages = [package for program in programs for package in program.packages]
    # Installing first keeps that layer when the code changes, unless it needs the code.
    needs_folder = any(p.startswith(".") or (p.endswith(".whl") and ":" not in p) for p in packages)
    install = [f"RUN python3 -m pip install --no-cache-dir -r {_REQUIREMENTS}"] if packages else []
    steps = [f"COPY {_REQUIREMENTS} .", *install, "COPY . ."]
    return _lines(
        [
            f"FROM {base_image}",
            f"WORKDIR {_WORKDIR}",
            *(["COPY . .", *install] if needs_folder else steps),
            f"ENTRYPOINT {json.dumps(['python3', _ENTRY_POINT])}",
        ]
    )


def _import_place(file: Path, folder: Path) -> tuple[str, str]:
    root, module = module_of(file)
    if not root.is_relative_to(folder):
        raise BuildError(
            f"{folder} is inside the package {module.partition('.')[0]!r}, whose imports would "
            f"break in the image; build {root} instead"
        )
    return root.relative_to(folder).as_posix(), module


def _digest(content: bytes) -> str:
    """Blind to line endings, which Git may change."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _written_before(index: Path, overwrite: bool) -> dict[str, str]:
    """The digests of the files as an earlier build wrote them."""
    try:
        earlier = json.loads(index.read_bytes())
        if earlier["format"] <= INDEX_FORMAT:
            return dict(earlier["files"])
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError):
        pass
    if overwrite:
        return {}
    raise BuildError(f"{index} is not one that this version wrote; move it, or pass --overwrite")


def _place(
    files: dict[str, str], modules: dict[str, Any], context: Context, overwrite: bool
) -> None:
    index = context.folder / MODULE_INDEX
    before = _written_before(index, overwrite)
    digests = {}
    for name, text in files.items():
        path, digest = context.folder / name, _digest(text.encode())
        present = _digest(path.read_bytes()) if path.exists() else digest
        if overwrite or present in (digest, before.get(name)):
            write_whole(path, text)
            digests[name] = digest
            context.written.append(name)
        else:
            context.kept.append(name)
    for path in index.parent.glob("*.yaml"):
        name = path.relative_to(context.folder).as_posix()
        if name not in files and _digest(path.read_bytes()) == before.get(name):
            path.unlink()  # its component is gone
    fields = {"format": INDEX_FORMAT, "modules": modules, "files": digests}
    write_whole(index, json.dumps(fields, indent=2) + "\n")
    context.written.append(MODULE_INDEX)
