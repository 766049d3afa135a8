"""Notes the modules, files, folders and variables that a task uses, for the cache."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from component_sdk._runner.disk import conditions, modules, usage
from component_sdk._runner.disk.contents import ABSENT, digest_of
from component_sdk._runner.execution import checkpoints
from component_sdk._runner.execution.audit import Observer, is_within
from component_sdk._runner.execution.protection import input_paths
from component_sdk._runner.execution.variables import watching_variables
from component_sdk._runner.model.jobs import Job

_IMPORT_MACHINERY = ("importlib", "_frozen_importlib", __name__)
# These read source files and search the import path, which says nothing of the task's data.
_READERS_OF_CODE = (
    *_IMPORT_MACHINERY,
    *("zipimport", "pkg_resources", "linecache", "tokenize", "component_sdk."),
)
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/usr/lib", "/usr/share/", "/lib")
_CACHE_VARIABLES = (
    *("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "TORCH_HOME"),
    *("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "MPLCONFIGDIR", "NUMBA_CACHE_DIR"),
)
_EXISTENCE_TESTS = [
    *((os.path, name, getattr(os.path, name)) for name in ("exists", "isfile", "isdir")),
    *((Path, name, getattr(Path, name)) for name in ("exists", "is_file", "is_dir")),
]
_LONGEST_PATH = 4096


class Trace(Observer):
    """Appends to the checkpoint's list at once, so kills and forked processes lose nothing."""

    def __init__(self, job: Job, listing: str) -> None:
        self._job, self._search_path = job, list(sys.path)
        self._listing = os.open(listing, os.O_WRONLY | os.O_APPEND)
        self._noted: set[str] = set()
        self._written: set[str] = set()
        self._files = usage.FileFingerprints()
        # The key covers the inputs, and the store holds only outputs and checkpoints.
        self._covered = tuple(
            os.path.join(path, "") for path in (job.root, *(p for _, p in input_paths(job)))
        )

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        before, ordinary = modules.newest_module(), SourceFileLoader.get_code
        compiled: set[str] = set()

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            if not modules.is_own(loader.path):
                return ordinary(loader, name)
            # Never from a .pyc: an edit that keeps the size, within a second, leaves that valid.
            with open(loader.path, "rb") as file:
                source = file.read()
            compiled.add(loader.path)
            self._note_module(name, loader.path, digest_of(source))
            return compile(source, loader.path, "exec", dont_inherit=True)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
        sys.meta_path.append(self)
        try:
            self._note_named_files()
            with watching_variables(self._note_variable), self._watching_existence():
                yield
        finally:
            SourceFileLoader.get_code = ordinary  # type: ignore[method-assign]
            with contextlib.suppress(ValueError):
                sys.meta_path.remove(self)
            for name, file in modules.loaded_own_modules(modules.loaded_after(before)).items():
                if file not in compiled:  # an extension, or from a zip archive
                    self._note_module(name, file, modules.file_fingerprint(file))

    def _note_named_files(self) -> None:
        """A library that is written in C opens a path parameter's file without any audit event."""
        for text in self._job.inputs.parameters.values():
            if isinstance(text, str) and len(text) < _LONGEST_PATH and os.path.isfile(text):
                self.reading(os.path.abspath(text), None)

    @contextlib.contextmanager
    def _watching_existence(self) -> Iterator[None]:
        """Asking whether a path exists raises no audit event either."""

        def watched(test: Callable[..., bool]) -> Callable[..., bool]:
            def call(path: Any, *arguments: Any, **options: Any) -> bool:
                is_own = modules.is_own(sys._getframe(1).f_code.co_filename)
                if is_own and isinstance(path, str | os.PathLike):
                    self._note_existence(os.path.abspath(os.fsdecode(path)))
                return test(path, *arguments, **options)

            return call

        for owner, name, test in _EXISTENCE_TESTS:
            setattr(owner, name, watched(test))
        try:
            yield
        finally:
            for owner, name, test in _EXISTENCE_TESTS:
                setattr(owner, name, test)

    def _note_existence(self, path: str) -> None:
        if f"path:{path}" not in self._noted and self._is_users_data(path, None):
            self._note_path("path", path, usage.existence_fingerprint(path))

    def close(self) -> None:
        os.close(self._listing)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """As the last finder: a module that the user's code missed may be written later."""
        frame = sys._getframe(1)
        while frame.f_back and _module_of(frame).startswith(_IMPORT_MACHINERY):
            frame = frame.f_back
        if modules.is_own(frame.f_code.co_filename):
            self._note(f"module:{name}", ABSENT)

    def reading(self, path: str, caller: FrameType | None) -> None:
        is_code = path.endswith((".py", ".pyc", ".zip")) and _reads_code(caller)
        if is_code or f"data:{path}" in self._noted or not self._is_users_data(path, caller):
            return
        if fingerprint := self._files.take(path):
            self._note_path("data", path, fingerprint)

    def listing(self, path: str, caller: FrameType | None) -> None:
        if f"folder:{path}" in self._noted or _reads_code(caller):
            return
        if self._is_users_data(path, caller):
            self._note_path("folder", path, usage.listing_fingerprint(path, self._job.root))

    def writing(self, path: str, through_links: bool) -> None:
        if not (path + os.sep).startswith(self._covered) and not self._was_written(path):
            self._written.add(path)
            self._note(checkpoints.WRITTEN + path, "")

    def making_temporary(self, path: str) -> None:
        if os.path.dirname(path) == sys.modules["tempfile"].tempdir:
            self._note(checkpoints.TEMPORARY + path, "")

    def handing_over(self, words: Sequence[str]) -> None:
        """A script that the task starts is part of its code."""
        for word in words:
            if word.endswith((".py", ".sh", ".pl", ".R", ".js")) and os.path.isfile(word):
                self.reading(os.path.abspath(word), None)

    def _is_users_data(self, path: str, caller: FrameType | None) -> bool:
        inside = path + os.sep
        if inside.startswith(self._covered) or inside.startswith(_SYSTEM_FOLDERS):
            return False
        if not modules.is_own(inside) or self._was_written(path):
            return False
        return not (_is_for_a_library(caller) and inside.startswith(_library_folders()))

    def _was_written(self, path: str) -> bool:
        """Whether the task made the file, or a folder above it."""
        while self._written and path not in self._written:
            path, name = os.path.split(path)
            if not name:
                break
        return path in self._written

    def _note_module(self, name: str, file: str, fingerprint: str) -> None:
        if (file + os.sep).startswith(self._covered):
            return
        if modules.find_file(name, self._search_path) == file:
            self._note(f"module:{name}", fingerprint)
        else:
            self._note_path("file", file, fingerprint)

    def _note_path(self, kind: str, path: str, fingerprint: str) -> None:
        """A copy of the project would use its own file, so the result is tied to this one."""
        self._note(f"{kind}:{path}", fingerprint)
        if "project:" not in self._noted and not self._is_given(path):
            self._note("project:", conditions.project_fingerprint(self._job))

    def _is_given(self, path: str) -> bool:
        texts = (value for value in self._job.inputs.parameters.values() if isinstance(value, str))
        return any(os.path.isabs(text) and is_within(path, text) for text in texts)

    def _note_variable(self, name: str, value: str | None, on_import: bool) -> None:
        if name not in self._job.variables:  # those are in the key
            prefix = "" if on_import else checkpoints.READ_IN_CALL
            self._note(f"{prefix}variable:{name}", conditions.variable_fingerprint(value))

    def _note(self, subject: str, fingerprint: str) -> None:
        if subject not in self._noted:
            self._noted.add(subject)
            os.write(self._listing, json.dumps([subject, fingerprint]).encode() + b"\n")


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _reads_code(caller: FrameType | None) -> bool:
    return caller is not None and _module_of(caller).startswith(_READERS_OF_CODE)


def _library_folders() -> tuple[str, ...]:
    """Where libraries keep downloads and compiled code, which they rewrite as they please."""
    folders = [os.environ.get(name) for name in _CACHE_VARIABLES]
    folders += [os.path.expanduser(name) for name in ("~/.cache", "~/Library/Caches")]
    folders += [os.path.join(sys.base_prefix, name) for name in ("lib", "share")]
    return tuple(os.path.join(os.path.abspath(folder), "") for folder in folders if folder)


def _is_for_a_library(frame: FrameType | None) -> bool:
    """Whether the nearest caller outside the standard library is an installed one."""
    while frame and _module_of(frame).partition(".")[0] in sys.stdlib_module_names:
        frame = frame.f_back
    return frame is not None and not modules.is_own(frame.f_code.co_filename)
