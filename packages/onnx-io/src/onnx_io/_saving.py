"""`save`: choosing where the weights go, then writing."""

import os
from typing import NamedTuple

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
from ._staging import Progress, mode_of, remove_quietly, require_writable, write_files
from ._tensor import Tensor, raw_data

# Shape inference reads small tensors, such as Reshape's, and only finds them inline.
MIN_EXTERNAL_BYTES = 1024


class _Plan(NamedTuple):
    model: list[Span]
    data_files: dict[str, list[Span]]
    keeps_old_data: bool = False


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
    if shard_size is not None:
        if not isinstance(shard_size, int) or shard_size < 1:
            raise OnnxIOError(f"{path}: shard_size is a number of bytes, not {shard_size!r}")
        if external_data is False:
            raise OnnxIOError(f"{path}: shards are external data; drop external_data=False")
        external_data = True
    require_writable(path)
    with as_model(model, base_dir) as opened:
        document_of(opened).require_open()
        names = DataNames(path)
        plan = _plan(opened, path, external_data, shard_size, names)
        superseded = [] if plan.keeps_old_data else names.superseded()
        files = {names.path(name): spans for name, spans in plan.data_files.items()}
        write_files(
            files | {path: plan.model},
            new_file_mode=mode_of(superseded[0] if superseded else path),
            durable=bool(superseded),
            progress=progress,
        )
    for old in superseded:
        remove_quietly(old)


def _plan(
    model: Model, path: str, external_data: bool | None, shard_size: int | None, names: DataNames
) -> _Plan:
    """The first layout that fits in protobuf's limit."""
    document = document_of(model)
    for moved in {None: (None, "portable", "all"), True: ("portable", "all"), False: (None,)}[
        None if external_data is None else bool(external_data)
    ]:
        outline = current_outline(model)
        tensors = list(tensors_in(outline))
        outside = [placed for placed in tensors if _goes_outside(placed, moved, document)]
        keep = external_data is None and not moved and _stays_in_place(outside, document, path)
        data_files = {}
        if external_data is False:
            move_inline(outside, document)
        elif outside and not keep:
            data_files = move_external(outside, document, shard_size, names.fresh)
        if (keep or not outside) and is_untouched(model) and document.original:
            spans = [whole(document.original)]
        else:
            spans = _serialize(outline, document)
        if total_length(spans) <= MAX_MESSAGE_BYTES:
            return _Plan(spans, data_files, keep)
    raise OnnxIOError(
        f"{path}: the model's file would have {total_length(spans)} bytes, past the limit of "
        "2 GiB for onnx and onnxruntime; its weights need external data"
    )


def _serialize(outline: Proto, document: Document) -> list[Span]:
    return document.cuts.splice(outline.SerializeToString(), "ModelProto")


def _goes_outside(placed: Placed, moved: str | None, document: Document) -> bool:
    proto = placed.proto
    if proto.data_location == EXTERNAL:
        return True
    if not moved or not (placed.portable or moved == "all") or proto.data_type == STRING.code:
        return False
    if proto.data_type not in BY_CODE or proto.HasField("segment"):
        return False
    return Tensor(proto, document, placed.place).nbytes >= MIN_EXTERNAL_BYTES


def _stays_in_place(external: list[Placed], document: Document, path: str) -> bool:
    """Whether a model that is saved over itself can go on using the data files that are there."""
    if not external or document.path != directory_entry(path):
        return False
    tensors = [Tensor(placed.proto, document, placed.place) for placed in external]
    for tensor in tensors:
        raw_data(tensor)
    there = DataFolder(os.path.dirname(path))
    try:
        return all(
            location and document.data_folder.file(location).is_at(there.file(location).path)
            for location in {tensor.location for tensor in tensors}
        )
    except OnnxIOError:
        return False
    finally:
        there.release()
