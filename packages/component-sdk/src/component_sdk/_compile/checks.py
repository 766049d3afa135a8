"""What would go wrong on a cluster, though not on the author's machine."""

import importlib.metadata
import importlib.util
import json
import re
import sys
from pathlib import Path

from component_sdk._authoring.places import warn
from component_sdk._errors import DefinitionError
from component_sdk._ir.command import imported_modules, read_program
from component_sdk._ir.spec import DEFAULT_IMAGE, IR, Origin
from component_sdk._runtime.program import Program

# A backend passes a task's whole container, as JSON, in one argument.
MAX_ARGUMENT_BYTES = 128 * 1024 - 1  # Linux counts the closing zero
_MAX_WORKFLOW_BYTES = 3 * 2**19  # etcd's limit for one object
# Python's own images, which hold nothing else.
_BARE_IMAGE = re.compile(r"(docker\.io/)?(library/)?python([:@].*)?")
_FOLDER = re.compile(r"[./].*(?<!\.whl)")


def check_for_cluster(ir: IR) -> None:
    """Refuse what must not or cannot be sent, and warn of what will not work there."""
    for message in dict.fromkeys(ir.cluster_warnings):
        warn(message)
    sizes: dict[str, int] = {}
    checked: set[tuple[str, ...]] = set()
    for label, executor in ir.spec.get("deploymentSpec", {}).get("executors", {}).items():
        container, origin = executor.get("container", {}), ir.origins.get(label)
        text = json.dumps(container, separators=(",", ":"), ensure_ascii=False)
        size = sizes[text] = len(text.encode(errors="replace"))
        subject = (
            f"{origin.file + ': ' if origin else ''}the command of {label.removeprefix('exec-')!r}"
        )
        if size > MAX_ARGUMENT_BYTES:
            raise DefinitionError(
                f"{subject} takes {size:,} bytes, and the limit is 128 KiB; "
                "move large constants or files to an artifact or a target_image"
            )
        command, image = container.get("command", []), container.get("image", DEFAULT_IMAGE)
        if origin is None or (image, *command) in checked:
            continue
        checked.add((image, *command))
        for name, variable in origin.secrets:
            raise DefinitionError(
                f"{subject} would hold the secret of ${variable}, in {name!r}; read the variable "
                "inside the function, and set it with kubernetes.use_secret_as_env"
            )
        program = read_program(command)
        if program and "import" in (program.source or "") and _BARE_IMAGE.fullmatch(image):
            _warn_of_imports(program, origin)
    if (total := sum(sizes.values())) > _MAX_WORKFLOW_BYTES:
        warn(
            f"the pipeline's distinct containers take {total:,} bytes, and a cluster stores about "
            "1.5 MiB for a run; give the largest components a target_image, or split the pipeline"
        )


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
        if required and (not is_own_module(top, origin) or required & _projects_of(top)):
            continue
        warn(
            f"{origin.file}: the component {program.function!r} imports {top!r}, which works here, "
            "but no requirement or image supplies it on a cluster; add it to packages_to_install, "
            "or set base_image or target_image",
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


def is_own_module(module: str, origin: Origin) -> bool:
    beside = Path(origin.import_root, module)
    if beside.is_dir() or beside.with_suffix(".py").exists():
        return True
    try:
        spec = importlib.util.find_spec(module)
    except ValueError:
        return True
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(place and "-packages" not in place for place in places)
