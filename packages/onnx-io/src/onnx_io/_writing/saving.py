"""`save`: choosing where the weights go, then writing."""

import contextlib
import numbers
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from .._errors import OnnxIOError
from .._model.model import (
    Model,
    ModelLike,
    current_skeleton,
    document_of,
    is_unmodified,
    opened_model,
)
from .._schema.element_types import BY_CODE, STRING
from .._schema.messages import EXTERNAL, MAX_MESSAGE_BYTES, Proto
from .._storage.document import Document, directory_entry
from .._storage.external_data import DataFolder
from .._tensors.tensor import Tensor, raw_data
from .._tensors.traversal import TensorEntry, tensors_in
from .._wire.sources import Span, StrPath, path_text, total_length, whole
from .data_files import DataNames
from .layout import move_external, move_inline
from .staging import Progress, remove_quietly, require_writable, write_files

# Shape inference reads small tensors, such as Reshape's, and only finds them inline.
MIN_EXTERNAL_BYTES = 1024


@dataclass
class _Plan:
    model: list[Span]
    new_data: dict[str, list[Span]] = field(default_factory=dict)
    kept_data: set[str] = field(default_factory=set)


def save(
    model: ModelLike,
    path: StrPath,
    *,
    external_data: bool | None = None,
    shard_size: int | None = None,
    base_dir: StrPath | None = None,
    progress: Progress | None = None,
) -> None:
    """Write a Model or an `onnx.ModelProto`, atomically.

    By default each weight stays inline or external as it is, until the file would reach 2 GiB.
    `external_data` chooses for them all, and `shard_size` caps each data file, in bytes.
    `base_dir` is the folder of a proto's external data. `progress` is called with the bytes
    written so far, and their total.
    """
    path = path_text(path)
    if external_data not in (None, True, False):
        raise OnnxIOError(f"{path}: external_data is True, False or None, not {external_data!r}")
    if shard_size is not None:
        if not (isinstance(shard_size, numbers.Real) and shard_size >= 1):
            raise OnnxIOError(f"{path}: shard_size is a number of bytes, not {shard_size!r}")
        if external_data is False:
            raise OnnxIOError(f"{path}: shards are external data; drop external_data=False")
        external_data = True
    require_writable(path)
    with (
        opened_model(model, base_dir) as opened,
        DataNames(path, document_of(opened).path) as names,
    ):
        document = document_of(opened)
        document.require_open()
        plan = _Planner(opened, path, shard_size, names).first_that_fits(external_data)
        document.data_folder.refuse_replacing(path)
        superseded = names.superseded(plan.kept_data)
        files = {names.path(name): spans for name, spans in plan.new_data.items()}
        write_files(
            files | {path: plan.model},
            new_files_like=[*superseded, path],
            durable=bool(superseded),
            progress=progress,
        )
        for old in superseded:
            remove_quietly(old)


class _Planner:
    def __init__(self, model: Model, path: str, shard_size: int | None, names: DataNames) -> None:
        self._model = model
        self._document = document_of(model)
        self._path = path
        self._shard_size = shard_size
        self._names = names

    def first_that_fits(self, external_data: bool | None) -> _Plan:
        for plan in self._candidates(external_data):
            if (size := total_length(plan.model)) <= MAX_MESSAGE_BYTES:
                return plan
        raise OnnxIOError(
            f"{self._path}: the model's file would have {size} bytes, past the limit of 2 GiB "
            "for onnx and onnxruntime; its weights need external data"
        )

    def _candidates(self, external_data: bool | None) -> Iterator[_Plan]:
        if external_data is None:
            yield self._as_it_is()
        elif not external_data:
            yield self._inline()
            return
        yield self._external(lambda entry: entry.movable and self._can_move(entry))
        yield self._external(self._can_move)

    def _as_it_is(self) -> _Plan:
        skeleton, external = self._select()
        kept = _locations_in_place(external, self._document, self._path)
        if external and not kept:
            return self._moved_out(skeleton, external)
        return _Plan(self._serialize(skeleton, moved=False), kept_data=kept)

    def _inline(self) -> _Plan:
        skeleton, external = self._select()
        move_inline(external, self._document)
        return _Plan(self._serialize(skeleton, moved=bool(external)))

    def _external(self, also: Callable[[TensorEntry], bool]) -> _Plan:
        return self._moved_out(*self._select(also))

    def _moved_out(self, skeleton: Proto, tensors: list[TensorEntry]) -> _Plan:
        data = move_external(tensors, self._document, self._shard_size, self._names.fresh)
        return _Plan(self._serialize(skeleton, moved=bool(tensors)), data)

    def _select(
        self, also: Callable[[TensorEntry], bool] = lambda entry: False
    ) -> tuple[Proto, list[TensorEntry]]:
        """A skeleton to change, with its external tensors and those that `also` picks."""
        skeleton = current_skeleton(self._model)
        tensors = tensors_in(skeleton)
        return skeleton, [t for t in tensors if t.proto.data_location == EXTERNAL or also(t)]

    def _can_move(self, entry: TensorEntry) -> bool:
        proto = entry.proto
        if BY_CODE.get(proto.data_type, STRING) is STRING or proto.HasField("segment"):
            return False
        return Tensor(proto, self._document, entry.place).nbytes >= MIN_EXTERNAL_BYTES

    def _serialize(self, skeleton: Proto, *, moved: bool) -> list[Span]:
        # Other writers order and pack fields differently, so only a copy is the same bytes.
        if not moved and self._document.original and is_unmodified(self._model):
            return [whole(self._document.original)]
        return self._document.deferred.splice(skeleton.SerializeToString(), "ModelProto")


def _locations_in_place(external: list[TensorEntry], document: Document, path: str) -> set[str]:
    """The data files of a model that is saved over itself, if all can stay as they are."""
    if document.path != directory_entry(path):
        return set()
    tensors = [Tensor(entry.proto, document, entry.place) for entry in external]
    for tensor in tensors:
        raw_data(tensor)
    locations = {tensor.location or "" for tensor in tensors}
    here, there = document.data_folder, DataFolder(os.path.dirname(path))
    with contextlib.closing(there), contextlib.suppress(OnnxIOError):
        if all(here.file(location).is_at(there.file(location).path) for location in locations):
            return locations
    return set()
