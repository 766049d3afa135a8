"""Tells the user's own modules from libraries, and fingerprints both without importing them."""

import contextlib
import functools
import itertools
import json
import os
import re
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from component_sdk._runner.disk.contents import ABSENT, digest_of

_SITE = re.compile(r"(.*[/\\](?:site|dist)-packages)(?:[/\\]|$)")
OUR_FOLDER = os.path.join(Path(__file__).parents[2], "")
_PYTHONS_FOLDERS = (
    os.path.join(os.path.dirname(os.__file__), ""),
    os.path.join(sys.base_exec_prefix, "DLLs", ""),
)


def site_of(path: str) -> str | None:
    match = _SITE.match(path) if "-packages" in path else None
    return match[1] if match else None


def is_own(file: str) -> bool:
    """Whether a file is the user's: outside Python and site-packages, or installed from a path."""
    if file.startswith((OUR_FOLDER, "<frozen ")):
        return False
    site = site_of(file)
    return file in _installed_from_paths(site) if site else not file.startswith(_PYTHONS_FOLDERS)


def is_users_folder(folder: str) -> bool:
    return site_of(folder) is None and is_own(os.path.join(folder, ""))


def clear_installation_cache() -> None:
    _installed_from_paths.cache_clear()


def find_file(name: str, search_path: list[str]) -> str | None:
    """The file that `import name` would run."""
    spec: ModuleSpec | None = None
    parts = name.split(".")
    for depth, part in enumerate(parts, start=1):
        folders = search_path if spec is None else list(spec.submodule_search_locations or [])
        spec = PathFinder.find_spec(part, folders)
        if spec is None or spec.origin is None:
            spec = (
                _ask_other_finders(".".join(parts[:depth]), folders if depth > 1 else None) or spec
            )
        if spec is None:
            return None
    return spec.origin if spec and spec.has_location else None


def file_fingerprint(file: str | None) -> str:
    """A module in a zip archive is known by the whole archive."""
    if file is None:
        return ABSENT
    for candidate in (Path(file), *Path(file).parents):
        if candidate.exists():
            return digest_of(candidate.read_bytes()) if candidate.is_file() else ABSENT
    return ABSENT


def loaded_file(name: str) -> str | None:
    """The file of a loaded module, read without attribute access, which wakes lazy modules."""
    try:
        spec = object.__getattribute__(sys.modules.get(name), "__dict__").get("__spec__")
    except AttributeError:
        return None
    return spec.origin if getattr(spec, "has_location", False) else None


def newest_module() -> str:
    return next(reversed(sys.modules))


def loaded_after(name: str) -> list[str]:
    """The modules that came after this one, newest first.

    Unlike a difference of sets, this leaves alone the memory that a forked process shares.
    """
    return list(itertools.takewhile(name.__ne__, reversed(sys.modules)))


def loaded_own_modules(names: Iterable[str]) -> dict[str, str]:
    """The file of each of these loaded modules that is the user's."""
    files = {name: loaded_file(name) for name in names if name != "__main__"}
    return {name: file for name, file in files.items() if file and is_own(file)}


def loaded_libraries(names: Iterable[str]) -> list[str]:
    """The outermost installed packages among these loaded modules."""
    outermost = (name for name in names if not loaded_file(name.rpartition(".")[0]))
    return sorted(name for name in outermost if site_of(loaded_file(name) or ""))


def _ask_other_finders(name: str, folders: list[str] | None) -> ModuleSpec | None:
    """Editable installs bring finders of their own."""
    for finder in sys.meta_path:
        with contextlib.suppress(Exception):
            if finder is not PathFinder and (spec := finder.find_spec(name, folders)):
                return spec
    return None


def release_of(file: str) -> str:
    """The name and version of the distribution that installed a file, and where it came from."""
    site = site_of(file)
    if site is not None:
        relative = os.path.relpath(file, site).replace(os.sep, "/")
        likely = relative.partition("/")[0].lower()
        for info in sorted(
            _distributions(site), key=lambda i: not i.name.lower().startswith(likely)
        ):
            if f"\n{relative}," in "\n" + _text(info / "RECORD"):
                return digest_of([info.name, _text(info / "direct_url.json")])
    return file_fingerprint(file)


@functools.cache
def _installed_from_paths(site: str) -> frozenset[str]:
    files = set()
    for info in _distributions(site):
        origin = _text(info / "direct_url.json")
        # conda's packages name the folder that they were built in.
        if origin and "dir_info" in json.loads(origin) and "conda" not in _text(info / "INSTALLER"):
            for line in _text(info / "RECORD").splitlines():
                files.add(os.path.join(site, os.path.normpath(line.rsplit(",", 2)[0])))
    return frozenset(files)


def _distributions(site: str) -> list[Path]:
    try:
        return [Path(site, name) for name in os.listdir(site) if name.endswith(".dist-info")]
    except OSError:
        return []


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8")
    except OSError:
        return ""
