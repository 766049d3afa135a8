"""The names of a model's data files: which a save may take, and which it supersedes."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterable
from functools import cached_property

from .._errors import OnnxIOError
from .._model.model import load
from .._storage.document import directory_entry
from .._storage.external_data import location_parts
from .staging import folder_lock

# Ours, and the "model.onnx_data" of Hugging Face's exporters.
_DATA_SUFFIX = r"((\.\d+)?(-\d{5,}-of-\d{5,})?\.data|_data(_\d+)?)"


def _files_used_by(path: str) -> set[str]:
    try:
        with load(path) as model:
            locations = {tensor.location for tensor in model.tensors().values()}
    except OnnxIOError:
        return set()
    return _beside(path, filter(None, locations))


def _beside(model_path: str, locations: Iterable[str]) -> set[str]:
    """One spelling of each location's path, whichever folder its model is in."""
    folder = os.path.realpath(os.path.dirname(model_path))
    return {os.path.join(folder, *location_parts(location)) for location in locations}


class DataNames(contextlib.ExitStack):
    """The data files in the folder of a save.

    Once a save turns out to involve any, it holds the folder until its `with` block ends, so that
    two saves cannot take the same name or remove each other's data.
    """

    def __init__(self, model_path: str, source_path: str | None) -> None:
        super().__init__()
        self._model_path, self._source_path = model_path, source_path
        self._folder, self._model_name = os.path.split(model_path)
        self._real_folder = os.path.realpath(self._folder)
        # A location is UTF-8, and a backslash in it is a separator.
        self._stem = self._model_name.encode(errors="replace").decode().replace("\\", "_")

    def path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def fresh(self, count: int) -> list[str]:
        """Names that no model here uses, so that a crash cannot pair an old graph with new data."""
        shards = [f"-{i + 1:05}-of-{count:05}" for i in range(count)] if count != 1 else [""]
        stems = (self._stem + (f".{n}" if n else "") for n in itertools.count())
        candidates = ([f"{stem}{shard}.data" for shard in shards] for stem in stems)
        return next(names for names in candidates if not any(map(self._is_taken, names)))

    def superseded(self, kept_locations: Iterable[str]) -> list[str]:
        """The paths of the old model's data that is named after it, and is its alone."""
        named_after_it = re.compile(re.escape(self._stem) + _DATA_SUFFIX).fullmatch
        if not any(map(named_after_it, self._listing())):
            return []
        dropped = self._used_by_old_model - _beside(self._model_path, kept_locations)
        return [
            path
            for path in sorted(dropped)
            if os.path.dirname(path) == self._real_folder
            and named_after_it(os.path.basename(path))
            and path not in self._used_by_other_models
        ]

    def _is_taken(self, name: str) -> bool:
        path = os.path.join(self._real_folder, name)
        if path in self._used_by_old_model:
            return True
        return os.path.lexists(path) and (os.path.isdir(path) or path in self._used_by_other_models)

    def _listing(self) -> list[str]:
        with contextlib.suppress(OSError):
            return os.listdir(self._folder or os.curdir)
        return []

    @cached_property
    def _used_by_old_model(self) -> set[str]:
        """Every decision begins here, so this takes the lock."""
        self.enter_context(folder_lock(self._folder or os.curdir))
        return _files_used_by(self._model_path)

    @cached_property
    def _used_by_other_models(self) -> set[str]:
        """A renamed model, a backup copy or the source of the save can name this one's data."""
        extension = os.path.splitext(self._model_name)[1] or ".onnx"
        others = [
            self.path(name)
            for name in self._listing()
            if name != self._model_name
            and (".onnx" in name.lower() or name.endswith(extension))
            and not re.search(rf"({_DATA_SUFFIX}|\.tmp)$", name)
        ]
        if self._source_path:
            others.append(self._source_path)
        # A link to the model follows it to its new data.
        entry = directory_entry(self._model_path)
        others = [
            path for path in others if entry not in (directory_entry(path), os.path.realpath(path))
        ]
        return set().union(*map(_files_used_by, others))
