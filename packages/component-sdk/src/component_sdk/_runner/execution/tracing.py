"""Gives each task a fresh import of the user's modules, and notes which ones it reached.

Watching real imports finds those made by name at run time, and leaves out the modules of a
package that the task never loads. The fingerprint is of the very bytes that were compiled.
"""

import ast
import contextlib
import functools
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import ExtensionFileLoader, SourceFileLoader
from types import CodeType, ModuleType

from component_sdk._ir.imports import imports_in
from component_sdk._runner.disk import modules
from component_sdk._runner.disk.contents import ABSENT, digest_of

_IMPORT_MACHINERY = ("importlib", "_frozen_importlib", __name__)
# Those are unpacked from the component's own code, which the key covers.
_EMBEDDED_FILES = os.path.join(tempfile.gettempdir(), "embedded-")
_files_run_before: set[str] = set()


def loaded_own_modules(names: Iterable[str]) -> dict[str, str]:
    """The file of each of these loaded modules that is the user's."""
    files = {name: _file_of(name) for name in names if name != "__main__"}
    return {name: file for name, file in files.items() if file and modules.is_own(file)}


def unload(files: dict[str, str]) -> dict[str, ModuleType]:
    unloaded = {name: sys.modules.pop(name) for name in files}
    for name, module in unloaded.items():
        # A namespace package stays, and `from package import module` would find the old one.
        package, _, attribute = name.rpartition(".")
        if getattr(sys.modules.get(package), "__dict__", {}).get(attribute) is module:
            delattr(sys.modules[package], attribute)
    _files_run_before.update(files.values())
    return unloaded


def restore(unloaded: dict[str, ModuleType]) -> None:
    sys.modules.update(unloaded)
    for name, module in unloaded.items():
        package, _, attribute = name.rpartition(".")
        getattr(sys.modules.get(package), "__dict__", {}).setdefault(attribute, module)


def is_compiled(name: str) -> bool:
    return isinstance(getattr(sys.modules[name], "__loader__", None), ExtensionFileLoader)


class Trace:
    def __init__(self, search_path: list[str], note: Callable[[str, str], None]) -> None:
        self.imported_names: set[str] = set()
        """What the task's own code names in import statements."""
        self.loaded_own_code = False
        self.spoiled = False
        """Whether the process now holds code of the user's that cannot be unloaded."""
        self._search_path, self._note = search_path, note
        self._traced_files: set[str] = set()
        self._run_twice: set[str] = set()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        before = set(sys.modules)
        ordinary = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            if modules.is_own(loader.path):
                return self._load(name, loader.path)
            return ordinary(loader, name)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
        sys.meta_path.append(self)
        try:
            yield
        finally:
            SourceFileLoader.get_code = ordinary  # type: ignore[method-assign]
            sys.meta_path.remove(self)
            loaded = loaded_own_modules(sys.modules.keys() - before)
            for name, file in loaded.items():
                if file not in self._traced_files:
                    self._record(name, file, modules.file_fingerprint(file))
                self.spoiled |= is_compiled(name)
            unload(loaded)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """As the last finder: a module that the user's code missed may be written later."""
        if _importer_is_own():
            self._note(f"module:{name}", ABSENT)

    def libraries(self) -> list[str]:
        files = {name: _file_of(name) for name in sorted(self.imported_names)}
        return [name for name, file in files.items() if file and modules.site_of(file)]

    def failed_on_second_import(self, error: BaseException) -> bool:
        """Some modules cannot run twice in a process: they register a name with a library."""
        entry = error.__traceback__
        while entry is not None:
            code = entry.tb_frame.f_code
            if code.co_name == "<module>" and code.co_filename in self._run_twice:
                return True
            entry = entry.tb_next
        return False

    def _load(self, name: str, file: str) -> CodeType:
        # Never from a .pyc: an edit that keeps the size, within a second, leaves that valid.
        with open(file, "rb") as opened:
            source = opened.read()
        self._record(name, file, digest_of(source))
        if file in _files_run_before:
            self._run_twice.add(file)
        self.spoiled |= not _importer_is_own()
        code, imported_names = _compile(source, file, name)
        self.imported_names |= imported_names
        return code

    def _record(self, name: str, file: str, fingerprint: str) -> None:
        self.loaded_own_code = True
        self._traced_files.add(file)
        if file.startswith(_EMBEDDED_FILES):
            return
        found_by_name = modules.find_file(name, self._search_path) == file
        self._note(f"module:{name}" if found_by_name else f"file:{file}", fingerprint)


@functools.lru_cache(maxsize=4096)
def _compile(source: bytes, file: str, name: str) -> tuple[CodeType, set[str]]:
    tree = ast.parse(source, file)
    package = name if file.endswith("__init__.py") else name.rpartition(".")[0]
    return compile(tree, file, "exec", dont_inherit=True), imports_in(tree, package)


def _file_of(name: str) -> str | None:
    """Read without attribute access, which wakes lazy modules."""
    try:
        spec = object.__getattribute__(sys.modules.get(name), "__dict__").get("__spec__")
    except AttributeError:
        return None
    return spec.origin if spec is not None and spec.has_location else None


def _importer_is_own() -> bool:
    """False when a library or the fingerprinting asks for the module being imported."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_IMPORT_MACHINERY):
        frame = frame.f_back
    file = frame.f_code.co_filename
    loads_component = frame.f_globals.get("__name__", "").startswith("component_sdk._runtime")
    return loads_component or modules.is_own(file)
