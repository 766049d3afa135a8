"""The folder that a model is saved to: who uses which file, and so what a save may touch.

A file is *in use* if any of these needs it, by its name or through links: another model in the
folder, a link in the folder, the file, proto or bytes that the saved model came from, or another
running save. A save overwrites or removes no data file that is in use.
"""

import contextlib
import os
from collections.abc import Iterable
from functools import cached_property

from .._errors import OnnxIOError, UnreadableFileError
from .._storage.diagnosis import begins_like_model
from .._storage.document import SMALL_FILE_BYTES, Document
from .._storage.external_data import stored_locations
from .._storage.files import FileSource
from .._storage.paths import directory_entry, is_inside, link_chain, list_folder, location_entry
from .._storage.references import was_issued
from .data_names import DataNames


class Destination:
    """The state of the folder at one moment. Each part is looked up when it is first needed."""

    def __init__(self, path: str, source: Document) -> None:
        self.path = path
        self._source = source
        self._entry = directory_entry(path)
        self.folder, self._name = os.path.split(self._entry)
        self.names = DataNames(self._name)

    def path_of(self, name: str) -> str:
        return os.path.join(os.path.dirname(self.path), name)

    def new_names(self, count: int) -> list[str]:
        plain = self.names.plain(count)
        return plain if self.is_free(plain) else self.names.versioned(count)

    def is_free(self, names: Iterable[str]) -> bool:
        """Whether no graph that is or was here can have the names in its references."""
        names = [name for name in names if not self.names.is_versioned(name)]
        if not names:
            return True
        if self._replaces_model or self._versioned_files:
            return False
        entries = self._entries(names)
        existing = set(filter(os.path.lexists, entries))
        return not (
            entries & (self._old_model_files | self._neighbours_by_name.users.keys())
            or existing != self._unused(existing)
            or any(map(os.path.isdir, existing))
        )

    def can_keep(self, locations: Iterable[str]) -> bool:
        """Whether these locations, seen from here, are the files that the source reads."""
        for location in locations:
            path = os.path.realpath(location_entry(self.folder, location))
            if not (is_inside(path, self.folder) and self._source_file(location).is_at(path)):
                return False
        return True

    def old_model_uses(self, locations: Iterable[str]) -> bool:
        return self._entries(locations) <= self._old_model_files

    def old_data(self, kept: Iterable[str] = ()) -> list[str]:
        """The data files of the model that is replaced, if they are named after it."""
        used = self._old_model_files if self._own_files else set()
        return sorted((used & self._own_files) - self._dependencies(kept))

    def superseded(self, kept: Iterable[str], left_by_kills: Iterable[str]) -> list[str]:
        """The files to remove after a save whose model uses the locations `kept`."""
        candidates = {*self.old_data(), *(self._entries(left_by_kills) & self._own_files)}
        if self._own_files and self._replaces_model:
            # An earlier save may have spared one for a user that has gone since.
            candidates |= self._versioned_files
        return sorted(self._unused(candidates - self._dependencies(kept)))

    def check_model_path(self) -> None:
        """Refuse to replace a file that holds weights which someone still reads."""
        if not os.path.lexists(self._entry):
            return
        folder = self._source.data_folder
        for location in self.own_locations():
            if self._source.file or not folder.holds_model(location):
                raise OnnxIOError(f"{self.path}: is unwritable: it holds the model's external data")
        # Reading the neighbours would slow down the saves of small models many times over.
        is_large = os.path.isfile(self._entry) and os.path.getsize(self._entry) > SMALL_FILE_BYTES
        if is_large or was_issued(self.folder, self._name):
            self._refuse_if_used(self._entry, self._neighbours_by_name, "save to another path")

    def check_fixed_name(self, name: str, *, appending: bool) -> None:
        """Refuse a data file that the caller chose, if it holds anything but this model's data."""
        entry = os.path.join(self.folder, name)
        if entry == self._entry or stored_locations(entry) is not None:
            raise OnnxIOError(f"{self.path_of(name)}: is a model; choose another name for the data")
        neighbours = self._neighbours if os.path.lexists(entry) else self._neighbours_by_name
        self._refuse_if_used(entry, neighbours, "choose another name for the data")
        if not appending and entry in self._source_files:
            raise OnnxIOError(
                f"{self.path_of(name)}: is unwritable: {self._source.name} reads its weights from "
                "it; choose another name for the data"
            )

    def own_locations(self) -> list[str]:
        """The source's locations that lead to the file at the model's path."""
        folder = self._source.data_folder
        return [
            location
            for location in folder.files
            if self._entry in link_chain(location_entry(folder.path or "", location))
        ]

    def _refuse_if_used(self, entry: str, neighbours: "_Neighbours", advice: str) -> None:
        if user := neighbours.users.get(entry):
            raise OnnxIOError(
                f"{self.path_of(os.path.basename(entry))}: is unwritable: {self.path_of(user)} "
                f"reads its weights from it; remove that model, or {advice}"
            )

    def _unused(self, entries: set[str]) -> set[str]:
        if not entries or self._neighbours.unreadable:
            return set()
        links = [each.path for each in self._listing if each.is_symlink()]
        targets = (link_chain(link) - {link} for link in links if link not in entries)
        return entries.difference(self._neighbours.users, self._source_files, *targets)

    def _source_file(self, location: str) -> FileSource:
        return self._source.data_folder.file(location)

    def _entries(self, locations: Iterable[str]) -> set[str]:
        return {location_entry(self.folder, location) for location in locations}

    def _dependencies(self, locations: Iterable[str]) -> set[str]:
        return set().union(*map(link_chain, self._entries(locations)))

    @cached_property
    def _listing(self) -> list[os.DirEntry[str]]:
        return list_folder(self.folder)

    @cached_property
    def _own_files(self) -> set[str]:
        return {each.path for each in self._listing if each.name in self.names}

    @property
    def _versioned_files(self) -> set[str]:
        """Only a save over a model makes these, so they tell of an earlier graph."""
        return {path for path in self._own_files if self.names.is_versioned(os.path.basename(path))}

    @cached_property
    def _replaces_model(self) -> bool:
        """A link to a model in another folder does not count: its history is over there."""
        if os.path.dirname(os.path.realpath(self._entry)) != self.folder:
            return False
        try:
            return begins_like_model(FileSource(self._entry, self.path))
        except OnnxIOError as error:
            return isinstance(error, UnreadableFileError)

    @cached_property
    def _old_model_files(self) -> set[str]:
        with contextlib.suppress(UnreadableFileError):
            return self._dependencies(stored_locations(self._entry) or ())
        return set()

    @cached_property
    def _source_files(self) -> set[str]:
        """What the source needs after the save. A model that is saved over itself needs nothing."""
        if self._source.file and self._entry in link_chain(self._source.file.path):
            return set()
        return self._source.data_folder.directory_entries()

    @cached_property
    def _neighbours(self) -> "_Neighbours":
        """A renamed model can have any name, so every file is looked into."""
        return self._read_neighbours(self._listing)

    @cached_property
    def _neighbours_by_name(self) -> "_Neighbours":
        return self._read_neighbours(e for e in self._listing if self._has_model_name(e.name))

    def _has_model_name(self, name: str) -> bool:
        extension = os.path.splitext(self._name)[1] or ".onnx"
        is_data = name.endswith((".data", "_data"))
        return (".onnx" in name.lower() or name.endswith(extension)) and not is_data

    def _read_neighbours(self, entries: Iterable[os.DirEntry[str]]) -> "_Neighbours":
        found = _Neighbours()
        for entry in entries:
            is_staged = entry.name.startswith(".") and entry.name.endswith(".tmp")
            # A link to the model follows it to its new data.
            if is_staged or self._entry in link_chain(entry.path):
                continue
            try:
                used = self._dependencies(stored_locations(entry.path) or ())
            except UnreadableFileError:
                found.unreadable |= self._has_model_name(entry.name)
            else:
                found.users |= dict.fromkeys(used, entry.name)
        return found


class _Neighbours:
    """What the other models in the folder use."""

    def __init__(self) -> None:
        self.users: dict[str, str] = {}  # for each directory entry, a model that reads it
        self.unreadable = False  # one of them could not be read, and may use anything
