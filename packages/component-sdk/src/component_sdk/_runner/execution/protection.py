"""Keeps a task from changing its input artifacts.

A write from Python is refused before it happens. Another program cannot be stopped that way, so
an input is copied aside when its path is handed to one, and put back if the program changed it.
"""

import errno
import os
from collections.abc import Iterator, Sequence

from component_sdk._runner.disk.contents import is_remote, remove_tree
from component_sdk._runner.execution.audit import Observer, is_within
from component_sdk._runner.model.jobs import Job

_MAX_BACKUP_BYTES = 512 * 2**20
ADVICE = "a task cannot change its inputs, so copy it to an output or a temporary folder first"


def input_paths(job: Job) -> list[tuple[str, str]]:
    """The name and path of every local file or folder that the task is given."""
    return [
        (name, path)
        for name, group in job.inputs.artifacts.items()
        for artifact in group
        if not is_remote(artifact.uri)
        for path in artifact.paths
    ]


class InputGuard(Observer):
    def __init__(self, job: Job, output_folder: str) -> None:
        self._inputs = [(name, path, os.path.realpath(path)) for name, path in input_paths(job)]
        self._names = {place: name for name, *places in self._inputs for place in places}
        self._root, self._backups = os.path.realpath(job.root), _backup_folder(output_folder)
        self._in_container = job.in_container

    def writing(self, path: str, through_links: bool) -> None:
        if not self._inputs or "__pycache__" in path:
            return
        # A link that the task made elsewhere leads into the input as well.
        folder, last = (path, "") if through_links else os.path.split(path)
        for target in {path, os.path.normpath(os.path.join(os.path.realpath(folder), last))}:
            for place, name in self._names.items():
                if is_within(place, target) or self._holds(place, target):
                    message = f"this belongs to the input '{name}'; {ADVICE}"
                    raise PermissionError(errno.EACCES, message, path)

    def handing_over(self, words: Sequence[str]) -> None:
        if self._in_container:  # there the inputs are mounted read-only
            return
        text, here = "\0".join(words), os.getcwd()
        for index, (_, path, real) in enumerate(self._inputs):
            backup = os.path.join(self._backups, str(index))
            named = path in text or real in text or is_within(here, real)
            if named and not os.path.exists(backup) and not is_within(self._root, real):
                _back_up(real, backup)

    def _holds(self, place: str, target: str) -> bool:
        """An imported folder may have the store inside it, which is no part of the input."""
        in_store = is_within(self._root, place) and is_within(target, self._root)
        return is_within(target, place) and not in_store


def restore_inputs(job: Job, output_folder: str, changed: Sequence[str]) -> str | None:
    """Put back the `changed` inputs that have a copy, and give where the changed files went."""
    backups, aside, restored = _backup_folder(output_folder), f"{output_folder}-changed", False
    if not os.path.exists(backups):
        return None
    import filecmp

    for index, (name, path) in enumerate(input_paths(job)):
        backup, real = os.path.join(backups, str(index)), os.path.realpath(path)
        if name not in changed or not os.path.exists(backup):
            continue
        restored = True
        for member in {*_members(backup), *_members(real)}:
            old, new = backup + member, real + member
            if os.path.isfile(new):
                if os.path.isfile(old) and filecmp.cmp(old, new, shallow=False):
                    continue
                _move(new, os.path.join(aside, str(index), os.path.basename(real) + member))
            if os.path.isfile(old):
                _move(old, new)
    remove_tree(backups)
    return aside if restored else None


def _backup_folder(output_folder: str) -> str:
    return f"{output_folder}-inputs"


def _members(path: str) -> Iterator[str]:
    """What to append to the path to get each of its files."""
    if os.path.isfile(path):
        yield ""
    for folder, _, names in os.walk(path):
        yield from (os.path.join(folder, name).removeprefix(path) for name in names)


def _back_up(path: str, backup: str) -> None:
    import shutil

    members = [member for member in _members(path) if os.path.isfile(path + member)]
    if not members or sum(os.path.getsize(path + member) for member in members) > _MAX_BACKUP_BYTES:
        return
    # Under another name first: half a copy must never be put back.
    partial = f"{backup}-partial"
    for member in members:
        os.makedirs(os.path.dirname(partial + member), exist_ok=True)
        shutil.copy2(path + member, partial + member)
    os.rename(partial, backup)


def _move(source: str, target: str) -> None:
    import shutil

    os.makedirs(os.path.dirname(target), exist_ok=True)
    shutil.move(source, target)
