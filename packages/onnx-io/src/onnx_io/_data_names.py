"""The names of a model's data files: which a save may take, and which it supersedes."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import PureWindowsPath

from ._errors import OnnxIOError
from ._model import load

# Ours, and the "model.onnx_data" of Hugging Face's exporters.
_DATA_SUFFIX = r"((\.\d+)?(-\d{5,}-of-\d{5,})?\.data|_data(_\d+)?)"


def _locations_used_by(path: str) -> set[str]:
    try:
        with load(path) as model:
            locations = {tensor.location for tensor in model.tensors().values()}
    except OnnxIOError:
        return set()
    return _normalised(filter(None, locations))


def _normalised(locations: Iterable[str]) -> set[str]:
    return {PureWindowsPath(location).as_posix() for location in locations}


class DataNames:
    """What the folder of a save holds before it."""

    def __init__(self, model_path: str) -> None:
        self._model_path = model_path
        self._folder, self._model_name = os.path.split(model_path)

    def path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    @cached_property
    def _listing(self) -> list[str]:
        with contextlib.suppress(OSError):
            return os.listdir(self._folder or os.curdir)
        return []

    @cached_property
    def _used_by_old_model(self) -> set[str]:
        return _locations_used_by(self._model_path)

    @cached_property
    def _used_by_other_models(self) -> set[str]:
        """A renamed model, or a backup copy, still names the first one's data."""
        extension = os.path.splitext(self._model_name)[1] or ".onnx"
        others = [
            self.path(name)
            for name in self._listing
            if name != self._model_name
            and (".onnx" in name.lower() or name.endswith(extension))
            and not re.search(rf"({_DATA_SUFFIX}|\.tmp)$", name)
        ]
        # A link to the model follows it to its new data.
        real_path = os.path.join(os.path.realpath(self._folder), self._model_name)
        others = [path for path in others if os.path.realpath(path) != real_path]
        return set().union(*map(_locations_used_by, others))

    def _is_taken(self, name: str) -> bool:
        if name in self._used_by_old_model:
            return True
        if not os.path.lexists(self.path(name)):
            return False
        return os.path.isdir(self.path(name)) or name in self._used_by_other_models

    def fresh(self, count: int) -> list[str]:
        """Names that no model here uses, so that a crash cannot pair an old graph with new data."""
        shards = [f"-{i + 1:05}-of-{count:05}" for i in range(count)] if count != 1 else [""]
        stems = (self._model_name + (f".{n}" if n else "") for n in itertools.count())
        candidates = ([f"{stem}{shard}.data" for shard in shards] for stem in stems)
        return next(names for names in candidates if not any(map(self._is_taken, names)))

    def superseded(self, kept_locations: Iterable[str]) -> list[str]:
        """The paths of the old model's data that is named after it, and is its alone."""
        pattern = re.compile(re.escape(self._model_name) + _DATA_SUFFIX)
        return [
            self.path(name)
            for name in sorted(set(self._listing) - _normalised(kept_locations))
            if pattern.fullmatch(name)
            and name in self._used_by_old_model
            and name not in self._used_by_other_models
        ]
