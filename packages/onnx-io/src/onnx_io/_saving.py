"""`save`: choosing where the weights go, then writing."""

import contextlib
import numbers
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ._data_names import DataNames
from ._document import Document, directory_entry
from ._elements import BY_CODE, STRING
from ._errors import OnnxIOError
from ._external import DataFolder
from ._layout import move_external, move_inline
from ._model import Model, ModelLike, as_model, current_outline, document_of, is_untouched
from ._places import Placed, tensors_in
from ._schema import EXTERNAL, MAX_MESSAGE_BYTES, Proto
from ._sources import Span, StrPath, path_text, total_length, whole
from ._staging import Progress, remove_quietly, require_writable, write_files
from ._tensor import Tensor, raw_data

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
    with as_model(model, base_dir) as opened, DataNames(path, document_of(opened).path) as names:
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
        yield self._external(lambda placed: placed.portable and self._can_move(placed))
        yield self._external(self._can_move)

    def _as_it_is(self) -> _Plan:
        outline, external = self._select()
        kept = _locations_in_place(external, self._document, self._path)
        if external and not kept:
            return self._moved_out(outline, external)
        return _Plan(self._serialize(outline, moved=False), kept_data=kept)

    def _inline(self) -> _Plan:
        outline, external = self._select()
        move_inline(external, self._document)
        return _Plan(self._serialize(outline, moved=bool(external)))

    def _external(self, also: Callable[[Placed], bool]) -> _Plan:
        return self._moved_out(*self._select(also))

    def _moved_out(self, outline: Proto, tensors: list[Placed]) -> _Plan:
        data = move_external(tensors, self._document, self._shard_size, self._names.fresh)
        return _Plan(self._serialize(outline, moved=bool(tensors)), data)

    def _select(
        self, also: Callable[[Placed], bool] = lambda placed: False
    ) -> tuple[Proto, list[Placed]]:
        """An outline to change, with its external tensors and those that `also` picks."""
        outline = current_outline(self._model)
        tensors = tensors_in(outline)
        return outline, [t for t in tensors if t.proto.data_location == EXTERNAL or also(t)]

    def _can_move(self, placed: Placed) -> bool:
        proto = placed.proto
        if BY_CODE.get(proto.data_type, STRING) is STRING or proto.HasField("segment"):
            return False
        return Tensor(proto, self._document, placed.place).nbytes >= MIN_EXTERNAL_BYTES

    def _serialize(self, outline: Proto, *, moved: bool) -> list[Span]:
        # Other writers order and pack fields differently, so only a copy is the same bytes.
        if not moved and self._document.original and is_untouched(self._model):
            return [whole(self._document.original)]
        return self._document.cuts.splice(outline.SerializeToString(), "ModelProto")


def _locations_in_place(external: list[Placed], document: Document, path: str) -> set[str]:
    """The data files of a model that is saved over itself, if all can stay as they are."""
    if document.path != directory_entry(path):
        return set()
    tensors = [Tensor(placed.proto, document, placed.place) for placed in external]
    for tensor in tensors:
        raw_data(tensor)
    locations = {tensor.location or "" for tensor in tensors}
    here, there = document.data_folder, DataFolder(os.path.dirname(path))
    with contextlib.closing(there), contextlib.suppress(OnnxIOError):
        if all(here.file(location).is_at(there.file(location).path) for location in locations):
            return locations
    return set()
