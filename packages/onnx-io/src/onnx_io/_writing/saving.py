"""`save`: plan, write temporary files, then switch over to them while the folder is locked."""

import io
import os
from typing import IO, Any

from .._errors import OnnxIOError
from .._model.model import Model, ModelLike, document_of, opened_model
from .._storage import references
from .._storage.document import stream_name
from .._storage.files import FileSource, FileVersion
from .._storage.paths import StrPath, path_text
from .._wire.sources import Span, total_length
from .destination import Destination
from .journal import Journal, remove_quietly
from .locks import folder_lock
from .options import SaveOptions, check_options
from .plan import Plan, make_plan
from .staging import (
    Progress,
    ProgressMeter,
    Rename,
    publish,
    require_writable,
    stage,
    transaction,
)

_MAX_ATTEMPTS = 20


def save(
    model: ModelLike,
    path: StrPath | IO[bytes],
    *,
    external_data: bool | StrPath | None = None,
    shard_size: int | None = None,
    size_threshold: int | None = None,
    base_dir: StrPath | None = None,
    progress: Progress | None = None,
) -> None:
    """Write a model of any size, streaming its weights from file to file.

    A save to a path is atomic: if it fails or is killed, the old model or the new one is there,
    whole. The first save names the data `NAME.onnx.data`. A save over a model gives new data a
    new name, and removes the old data unless something else uses it.

    Args:
        model: A `Model`, an `onnx.ModelProto` (which is not changed), or anything `load` takes.
        path: The file to write, or a binary file object, which gets the model with all its
            weights inline.
        external_data: Where the weights go. None leaves each inline or external as it is, shards
            included, until the file would reach 2 GiB. True moves them to one data file, and a
            name such as `"weights.bin"` to that file beside the model. False puts them inline.
        shard_size: Move the weights to data files of at most this many bytes. A larger tensor
            gets a file of its own.
        size_threshold: Move out the tensors of this many bytes or more, and put the others
            inline. With external data the default is 1024. Tensors that shape inference reads
            are always inline.
        base_dir: The folder that the external data of a proto or of bytes is read from.
        progress: Called with the number of bytes written so far, and their total.

    Raises:
        OnnxIOError: A weight cannot be read, the path cannot be written, the save would replace
            a file that another model reads, or an inline model would reach 2 GiB.

    Example:
        >>> import os, numpy as np, onnx, onnx_io
        >>> w = onnx.numpy_helper.from_array(np.ones((100, 100), "float32"), "w")
        >>> proto = onnx.helper.make_model(onnx.helper.make_graph([], "demo", [], [], [w]))
        >>> onnx_io.save(proto, "model.onnx", external_data=True)
        >>> sorted(os.listdir())
        ['model.onnx', 'model.onnx.data']
    """
    is_stream = hasattr(path, "write") and not isinstance(path, os.PathLike)
    name = stream_name(path) if is_stream else path_text(path)
    options = check_options(name, external_data, shard_size, size_threshold)
    if not is_stream:
        require_writable(name)
    with opened_model(model, base_dir) as opened:
        document_of(opened).require_open()
        if is_stream:
            _save_to_stream(opened, path, options, progress)
        elif not any(_try_save(opened, name, options, progress) for _ in range(_MAX_ATTEMPTS)):
            raise OnnxIOError(f"{name}: is unwritable: other saves keep changing its data files")


def _try_save(model: Model, path: str, options: SaveOptions, progress: Progress | None) -> bool:
    """Save, unless another save changes the folder meanwhile so that the plan is unsafe.

    The slow part runs without a lock, so saves never wait long for each other.
    """
    document = document_of(model)
    before = Destination(path, document)
    plan = make_plan(model, options, before, path)
    _check(plan, options, before)
    in_two_steps = _replaces_live_data(plan, options, before)
    with transaction(path) as journal:
        left_by_kills = journal.clear_abandoned()
        journal.record([*plan.new_data, *plan.kept_data])
        renames = _stage(journal, plan, before, progress, in_two_steps=in_two_steps)
        with folder_lock(before.folder):
            now = Destination(path, document)
            if options.data_name:
                _check(plan, options, now)
            elif not (now.is_free(plan.new_data) and now.can_keep(plan.kept_data)):
                return False
            if _replaces_live_data(plan, options, now) and not in_two_steps:
                return False
            kept = {*plan.new_data, *plan.kept_data}
            superseded = now.superseded(kept | journal.used_by_running_saves(), left_by_kills)
            journal.record(map(os.path.basename, superseded))
            _publish(journal, renames, plan, now)
            for old in [*superseded, *([renames[0].target] if in_two_steps else [])]:
                remove_quietly(old)
            journal.close()  # or the next save would spare this one's data as still in use
    return True


def _check(plan: Plan, options: SaveOptions, destination: Destination) -> None:
    destination.check_model_path()
    for name in plan.new_data:
        require_writable(destination.path_of(name))
        if options.data_name:
            destination.check_fixed_name(name, appending=bool(plan.appended_to))


def _replaces_live_data(plan: Plan, options: SaveOptions, destination: Destination) -> bool:
    """Whether the new data takes a fixed name that the graph now at the path refers to."""
    return bool(options.data_name and plan.new_data) and destination.old_model_uses(plan.new_data)


def _stage(
    journal: Journal,
    plan: Plan,
    destination: Destination,
    progress: Progress | None,
    *,
    in_two_steps: bool,
) -> list[Rename]:
    """Write the temporary files, and give the renames that put them in place.

    Two files cannot be replaced in one step. So with `in_two_steps`, an interim copy of the new
    model, with data under a name of its own, is published first. Then nothing refers to the fixed
    name, and the data and the final graph can follow. The graph at the path has its own weights
    throughout. A hard link would save the copy, but onnx refuses data files that have one.
    """

    def files_named(names: list[str]) -> list[tuple[str, list[Span]]]:
        data = zip(names, plan.new_data.values(), strict=True)
        return [(destination.path_of(name), file.spans) for name, file in data]

    files = [*files_named(list(plan.new_data)), (destination.path, plan.model)]
    if in_two_steps:
        journal.record(interim := destination.names.versioned(1))
        files = [*files_named(interim), (destination.path, plan.model_with_names(interim)), *files]
    old_data = destination.old_data(plan.kept_data)
    meter = ProgressMeter(progress, sum(total_length(spans) for _, spans in files))
    like, durable = [*old_data[:1], destination.path], in_two_steps or bool(old_data)
    return [stage(journal, *file, meter, like=like, durable=durable) for file in files]


def _publish(journal: Journal, renames: list[Rename], plan: Plan, now: Destination) -> None:
    """Rename the files, and keep the references in the caller's proto valid."""
    folder = plan.document.data_folder
    for location in now.own_locations():
        references.before_replacing(folder.path or "", location, folder.file(location))
    publish(journal, renames)
    if plan.appended_to:
        new = FileVersion.of(os.stat(now.path_of(*plan.new_data)))
        references.after_appending(folder.path or "", plan.appended_to.version, new)


def _save_to_stream(
    model: Model, stream: Any, options: SaveOptions, progress: Progress | None
) -> None:
    name = stream_name(stream)
    if options.external:
        raise OnnxIOError(f"{name}: external data needs a path, not a file object")
    if isinstance(stream, io.TextIOBase):
        raise OnnxIOError(f"{name}: is open as text; open it with the mode 'wb'")
    spans = make_plan(model, options, None, name).model
    _refuse_writing_into_source(stream, spans, name)
    meter = ProgressMeter(progress, total_length(spans))
    try:
        for chunk in (chunk for span in spans for chunk in span.chunks()):
            rest = bytes(chunk)
            while rest:
                count = stream.write(rest)
                # Only an unbuffered file takes less than it is given.
                rest = rest[count or 0 :] if isinstance(stream, io.RawIOBase) else b""
            meter.advance(len(chunk))
    except (OSError, ValueError, TypeError) as error:
        raise OnnxIOError(f"{name}: is unwritable: {error}") from error


def _refuse_writing_into_source(stream: Any, spans: list[Span], name: str) -> None:
    try:
        status = os.fstat(stream.fileno())
    except (AttributeError, OSError, ValueError):
        return
    files = {span.source for span in spans if isinstance(span.source, FileSource)}
    if any(file.version == FileVersion.of(status) for file in files):
        raise OnnxIOError(f"{name}: the weights are read from this file; pass its path instead")
