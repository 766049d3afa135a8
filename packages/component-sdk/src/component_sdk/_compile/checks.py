"""What would go wrong on a cluster, though not on the author's machine."""

import importlib.metadata
import importlib.util
import re
import sys
import warnings
from pathlib import Path

from component_sdk._errors import DefinitionError
from component_sdk._ir.command import imported_modules, read_program
from component_sdk._ir.spec import DEFAULT_IMAGE, IR, Origin
from component_sdk._runtime.program import Program

MAX_ARGUMENT_BYTES = 128 * 1024 - 1  # Linux counts the closing zero
# Python's own images, which hold nothing else.
_BARE_IMAGE = re.compile(r"(docker\.io/)?(library/)?python([:@].*)?")
_FOLDER = re.compile(r"[./].*(?<!\.whl)")


def check_for_cluster(ir: IR) -> None:
    """Refuse a command that cannot be started, and warn of imports that nothing supplies."""
    seen = set()
    for label, executor in ir.spec.get("deploymentSpec", {}).get("executors", {}).items():
        container = executor.get("container", {})
        command, image = container.get("command", []), container.get("image", DEFAULT_IMAGE)
        key = (image, *command, *container.get("args", []))
        if key in seen:
            continue
        seen.add(key)
        origin = ir.origins.get(label)
        size = max(len(argument.encode(errors="replace")) for argument in key)
        if size > MAX_ARGUMENT_BYTES:
            raise DefinitionError(
                f"{origin.file + ': ' if origin else ''}the command of "
                f"{label.removeprefix('exec-')!r} has an argument of {size:,} bytes, and the limit "
                "is 128 KiB; move large constants or files to an artifact or a target_image"
            )
        program = read_program(command)
        if (
            origin
            and program
            and "import" in (program.source or "")
            and _BARE_IMAGE.fullmatch(image)
        ):
            _warn_of_imports(program, origin)


def _warn_of_imports(program: Program, origin: Origin) -> None:
    required = {_project(requirement) for requirement in program.packages}
    # A folder that is installed or embedded may hold any module.
    if program.asset or any(_FOLDER.fullmatch(package) for package in program.packages):
        return
    tops = {module.partition(".")[0] for module in imported_modules(program)}
    for top in sorted(tops - sys.stdlib_module_names - {"component_sdk"}):
        if _project(top) in required:
            continue
        # A requirement may bring in any library, but not the user's own module.
        if required and (not _is_own(top, origin) or required & _projects_of(top)):
            continue
        warnings.warn(
            f"{origin.file}: the component {program.function!r} imports {top!r}, which works here, "
            "but no requirement or image supplies it on a cluster; add it to packages_to_install, "
            "or set base_image or target_image",
            stacklevel=4,
        )


def _project(requirement: str) -> str:
    """The normalised name in a requirement, a wheel's path or a URL."""
    named = re.match(r"[\w.-]+(?=\s*($|[\[<>=!~;@ ]))", requirement)
    tail = re.split("[/=]", requirement.rstrip("/"))[-1]
    name = (
        named[0] if named and not named[0].endswith(".whl") else re.split(r"-\d|\.git|@", tail)[0]
    )
    return re.sub("[-_.]+", "-", name).lower()


def _projects_of(module: str) -> set[str]:
    return set(map(_project, importlib.metadata.packages_distributions().get(module, ())))


def _is_own(module: str, origin: Origin) -> bool:
    beside = Path(origin.import_root, module)
    if beside.is_dir() or beside.with_suffix(".py").exists():
        return True
    try:
        spec = importlib.util.find_spec(module)
    except ValueError:
        return True
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(place and "-packages" not in place for place in places)
