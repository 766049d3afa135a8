"""Moving the tensors of a skeleton into the model's file, or out of it into data files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .._schema.messages import Proto, copy_of, entries
from .._storage.document import Document
from .._storage.external_data import sha1
from .._storage.files import FileSource
from .._tensors.arrays import clear_data, set_external_data
from .._tensors.tensor import Tensor, raw_data, verify_checksum
from .._tensors.traversal import TensorEntry
from .._wire.sources import MemorySource, Source, Span, whole

# Runtimes can map data that starts on a page; Windows maps in steps of 64 KiB.
_PAGE_BYTES = 4096
_LARGE_ALIGNMENT = 1 << 16
_LARGE_TENSOR_BYTES = 1 << 20
_PADDING = MemorySource.of(bytes(_LARGE_ALIGNMENT))
# What describes the old file. onnxruntime's "prepacked_N" keys are offsets of its caches there.
_STALE_KEY = re.compile(r"location|offset|length|checksum|basepath|prepacked_\d+")


@dataclass
class DataFile:
    """The content of a data file that is yet to be written, and the tensors in it."""

    spans: list[Span] = field(default_factory=list)
    size: int = 0
    tensors: list[tuple[Proto, int, int]] = field(default_factory=list)  # with offset and length

    def append(self, span: Span, offset: int) -> None:
        self.spans += [Span(_PADDING, 0, offset - self.size), span]
        self.size = offset + span.length

    def set_location(self, name: str) -> None:
        """Point its tensors at the file of that name."""
        checksum = self._checksum
        for proto, offset, length in self.tensors:
            old = entries(proto.external_data)
            others = {key: value for key, value in old.items() if not _STALE_KEY.fullmatch(key)}
            position = {"location": name, "offset": str(offset), "length": str(length)}
            set_external_data(proto, position | checksum | others)

    @cached_property
    def _checksum(self) -> dict[str, str]:
        had_one = any("checksum" in entries(proto.external_data) for proto, *_ in self.tensors)
        return {"checksum": sha1(self.spans)} if had_one else {}


def move_inline(tensors: Sequence[TensorEntry], document: Document) -> None:
    for entry in tensors:
        proto, span = entry.proto, _data_of(entry, document)
        clear_data(proto)
        proto.raw_data = document.deferred.add(span)
        proto.ClearField("external_data")
        proto.ClearField("data_location")


def pack(
    tensors: Sequence[TensorEntry], document: Document, shard_size: float | None
) -> list[DataFile]:
    """Put the tensors, in order, into one data file or into shards."""
    packer = _Packer(shard_size)
    for entry in tensors:
        packer.add(entry.proto, _data_of(entry, document))
    return packer.files


def pack_like_source(tensors: Sequence[TensorEntry], document: Document) -> list[DataFile]:
    """Keep together the tensors that shared a data file, in files no larger than the source's."""
    spans = [_data_of(entry, document) for entry in tensors]
    folder = document.data_folder
    sources = {file for name, file in folder.files.items() if not folder.holds_model(name)}
    if len({file.version for file in sources}) < 2:
        return pack(tensors, document, None)
    groups: dict[Source | None, list[tuple[Proto, Span]]] = {}
    source: Source | None = None
    for entry, span in zip(tensors, spans, strict=True):
        # A replaced tensor comes from no file, and goes with the one before it.
        source = span.source if span.source in sources else source
        groups.setdefault(source, []).append((entry.proto, span))
    packer = _Packer(max(file.size for file in sources))
    for source, group in groups.items():
        packer.start_file()
        for proto, span in group:
            # More padding than the source had could push a full shard past its size.
            lowest_bit = span.offset & -span.offset if span.source is source else 0
            packer.add(proto, span, max_alignment=lowest_bit or _LARGE_ALIGNMENT)
    return packer.files


def pack_after(base: FileSource, tensors: Sequence[TensorEntry], document: Document) -> DataFile:
    """A copy of `base`, in which its tensors keep their offsets, with the others appended."""
    packer = _Packer(None)
    packer.files.append(file := DataFile([whole(base)], base.size))
    for entry in tensors:
        span = _data_of(entry, document)
        if isinstance(span.source, FileSource) and span.source.version == base.version:
            file.tensors.append((entry.proto, span.offset, span.length))
        else:
            packer.add(entry.proto, span)
    return file


class _Packer:
    def __init__(self, shard_size: float | None) -> None:
        self.files: list[DataFile] = []
        self._shard_size = shard_size or float("inf")
        # Tied weights share their bytes, and go on doing so.
        self._stored: dict[Span, tuple[DataFile, int]] = {}

    def start_file(self) -> None:
        if not self.files or self.files[-1].tensors:
            self.files.append(DataFile())

    def add(self, proto: Proto, span: Span, max_alignment: int = _LARGE_ALIGNMENT) -> None:
        if span not in self._stored:
            wanted = _LARGE_ALIGNMENT if span.length >= _LARGE_TENSOR_BYTES else _PAGE_BYTES
            size = self.files[-1].size if self.files else 0
            offset = size + -size % min(wanted, max_alignment)
            if not self.files or offset + span.length > self._shard_size:
                self.start_file()
                offset = 0
            self.files[-1].append(span, offset)
            self._stored[span] = self.files[-1], offset
        file, offset = self._stored[span]
        file.tensors.append((proto, offset, span.length))


def _data_of(entry: TensorEntry, document: Document) -> Span:
    # Of a copy, since the span can be read after the message has been pointed elsewhere.
    tensor = Tensor(copy_of(entry.proto), document, entry.place)
    span = raw_data(tensor)
    # The checksum is about to be replaced, which must not hide damage.
    verify_checksum(tensor)
    return span
