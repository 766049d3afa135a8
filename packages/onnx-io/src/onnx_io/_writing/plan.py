"""Deciding which tensors a save puts inline and which into data files. Nothing is written here."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from .._errors import OnnxIOError
from .._model.model import Model, current_skeleton, document_of, is_unmodified
from .._schema.element_types import BY_CODE, STRING
from .._schema.messages import EXTERNAL, MAX_MESSAGE_BYTES, Proto, entries
from .._storage import references
from .._storage.document import Document
from .._storage.files import FileSource
from .._tensors.arrays import set_external_data
from .._tensors.inline import shape_operands
from .._tensors.tensor import Tensor, raw_data
from .._tensors.traversal import TensorEntry, tensors_in
from .._wire.sources import Source, Span, total_length, whole
from .destination import Destination
from .layout import DataFile, move_inline, pack, pack_after, pack_like_source
from .options import SaveOptions


@dataclass
class Plan:
    document: Document
    skeleton: Proto
    new_data: dict[str, DataFile] = field(default_factory=dict)  # by name
    kept_data: set[str] = field(default_factory=set)  # the locations of files that stay as they are
    appended_to: FileSource | None = None  # the file that the new data begins with
    unchanged_source: Source | None = None  # the model's bytes, if they only need copying

    @cached_property
    def model(self) -> list[Span]:
        """The content of the model's file."""
        return self.model_with_names(list(self.new_data))

    def model_with_names(self, names: list[str]) -> list[Span]:
        if self.unchanged_source:
            return [whole(self.unchanged_source)]
        for name, file in zip(names, self.new_data.values(), strict=True):
            file.set_location(name)
        return self.document.deferred.splice(self.skeleton.SerializeToString(), "ModelProto")


def make_plan(
    model: Model, options: SaveOptions, destination: Destination | None, name: str
) -> Plan:
    """The first layout that keeps the model's file under 2 GiB. A stream has no destination."""
    for plan in _Planner(model, options).candidates(destination):
        if (size := total_length(plan.model)) <= MAX_MESSAGE_BYTES:
            return plan
    raise OnnxIOError(
        f"{name}: the model's file would have {size} bytes, past the limit of 2 GiB "
        "for onnx and onnxruntime; its weights need external data"
    )


class _Planner:
    def __init__(self, model: Model, options: SaveOptions) -> None:
        self._model = model
        self._document = document_of(model)
        self._options = options

    def candidates(self, destination: Destination | None) -> Iterator[Plan]:
        if destination is None or self._options.external is False:
            yield self._inline()
            return
        if self._options.external is None:
            yield self._as_it_is(destination)
        yield self._external(destination, anywhere=False)
        yield self._external(destination, anywhere=True)

    def _inline(self) -> Plan:
        skeleton = current_skeleton(self._model)
        external = _external_tensors(skeleton)
        move_inline(external, self._document)
        return self._plan(skeleton, changed=bool(external))

    def _as_it_is(self, destination: Destination) -> Plan:
        skeleton = current_skeleton(self._model)
        external = _external_tensors(skeleton)
        # These were inline until to_proto(weights=False) made references of them.
        was_inline = [entry for entry in external if self._refers_into_model(entry)]
        move_inline(was_inline, self._document)
        external = [entry for entry in external if entry.proto.data_location == EXTERNAL]
        if not external:
            return self._plan(skeleton, changed=bool(was_inline))
        locations = {self._checked_location(entry) for entry in external}
        if "" in locations or not (
            destination.can_keep(locations) and destination.old_model_uses(locations)
        ):
            return self._moved_out(skeleton, external, destination)
        if self._document.data_folder.for_proto:
            self._drop_version_prefixes(external)
        return self._plan(skeleton, changed=bool(was_inline), kept_data=locations)

    def _external(self, destination: Destination, *, anywhere: bool) -> Plan:
        """With `anywhere`, also from places where onnx or onnxruntime do not look for the data."""
        skeleton = current_skeleton(self._model)
        needed_inline = shape_operands(skeleton)
        outside, inside = [], []
        for entry in tensors_in(skeleton):
            proto = entry.proto
            if BY_CODE.get(proto.data_type, STRING) is STRING or proto.HasField("segment"):
                moves_out = proto.data_location == EXTERNAL  # it cannot be measured
            else:
                size = Tensor(proto, self._document, entry.place).nbytes
                allowed = (entry.movable or anywhere) and entry.value not in needed_inline
                moves_out = allowed and size >= self._options.size_threshold
            if moves_out:
                outside.append(entry)
            elif proto.data_location == EXTERNAL:
                inside.append(entry)
        move_inline(inside, self._document)
        if not outside:
            return self._plan(skeleton, changed=bool(inside))
        return self._moved_out(skeleton, outside, destination)

    def _moved_out(
        self, skeleton: Proto, tensors: list[TensorEntry], destination: Destination
    ) -> Plan:
        document, name = self._document, self._options.data_name
        if name and (base := self._file_read_by_proto(destination.path_of(name), tensors)):
            file = pack_after(base, tensors, document)
            return Plan(document, skeleton, {name: file}, appended_to=base)
        if self._options.external is None:
            files = pack_like_source(tensors, document)
        else:
            files = pack(tensors, document, self._options.shard_size)
        names = [name] if name else destination.new_names(len(files))
        return Plan(document, skeleton, dict(zip(names, files, strict=True)))

    def _plan(self, skeleton: Proto, *, changed: bool, kept_data: set[str] | None = None) -> Plan:
        # Other writers order and pack fields differently, so only a copy is the same bytes.
        source = self._document.original if not changed and is_unmodified(self._model) else None
        return Plan(self._document, skeleton, kept_data=kept_data or set(), unchanged_source=source)

    def _file_read_by_proto(self, path: str, tensors: list[TensorEntry]) -> FileSource | None:
        """The file at the path, if references that the caller still holds point into it."""
        if self._document.file:
            return None
        for entry in tensors:
            self._checked_location(entry)
        return next((f for f in self._document.data_folder.files.values() if f.is_at(path)), None)

    def _refers_into_model(self, entry: TensorEntry) -> bool:
        folder = self._document.data_folder
        return not self._document.file and folder.holds_model(_location(entry))

    def _checked_location(self, entry: TensorEntry) -> str:
        """The tensor's location, or "" if it has none yet. Its data must be sound."""
        raw_data(Tensor(entry.proto, self._document, entry.place))
        return _location(entry)

    def _drop_version_prefixes(self, tensors: list[TensorEntry]) -> None:
        for entry in tensors:
            location = references.without_prefix(
                self._document.data_folder.path or "", _location(entry)
            )
            set_external_data(
                entry.proto, entries(entry.proto.external_data) | {"location": location}
            )


def _external_tensors(skeleton: Proto) -> list[TensorEntry]:
    return [entry for entry in tensors_in(skeleton) if entry.proto.data_location == EXTERNAL]


def _location(entry: TensorEntry) -> str:
    return entries(entry.proto.external_data).get("location", "")
