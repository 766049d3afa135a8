"""Moving the tensors of a skeleton into the model's file, or out of it into data files."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .._schema.messages import EXTERNAL, Proto, copy_of, entries, text
from .._storage.document import Document
from .._storage.external_data import sha1
from .._tensors.arrays import clear_data
from .._tensors.tensor import Tensor, raw_data, verify_checksum
from .._tensors.traversal import TensorEntry
from .._wire.sources import Span, in_memory

# Runtimes can map data that starts on a page; Windows maps in steps of 64 KiB.
_PAGE_BYTES = 4096
_LARGE_ALIGNMENT = 1 << 16
_LARGE_TENSOR_BYTES = 1 << 20
_PADDING = in_memory(bytes(_LARGE_ALIGNMENT)).source
# What describes the old file. onnxruntime's "prepacked_N" keys are offsets of its caches there.
_STALE_KEY = re.compile(r"location|offset|length|checksum|basepath|prepacked_\d+")


@dataclass
class _DataFile:
    spans: list[Span] = field(default_factory=list)
    size: int = 0
    tensors: list[tuple[Proto, int, int]] = field(default_factory=list)  # with offset and length

    def next_offset(self, length: int) -> int:
        alignment = _LARGE_ALIGNMENT if length >= _LARGE_TENSOR_BYTES else _PAGE_BYTES
        return self.size + -self.size % alignment

    def append(self, span: Span) -> int:
        offset = self.next_offset(span.length)
        self.spans += [Span(_PADDING, 0, offset - self.size), span]
        self.size = offset + span.length
        return offset


def _data_of(entry: TensorEntry, document: Document) -> Span:
    # Of a copy, since the span can be read after the message has been pointed elsewhere.
    tensor = Tensor(copy_of(entry.proto), document, entry.place)
    span = raw_data(tensor)
    # The checksum is about to be replaced, which must not hide damage.
    verify_checksum(tensor)
    return span


def move_inline(tensors: Sequence[TensorEntry], document: Document) -> None:
    for entry in tensors:
        proto = entry.proto
        proto.raw_data = document.deferred.add(_data_of(entry, document))
        proto.ClearField("external_data")
        proto.ClearField("data_location")


def move_external(
    tensors: Sequence[TensorEntry],
    document: Document,
    shard_size: int | None,
    choose_names: Callable[[int], list[str]],
) -> dict[str, list[Span]]:
    """Point the tensors at new data files, and give each file's name and content."""
    files: list[_DataFile] = []
    # Tied weights share their bytes, and go on doing so.
    stored: dict[Span, tuple[_DataFile, int]] = {}
    for entry in tensors:
        span = _data_of(entry, document)
        if span not in stored:
            if not files or (
                shard_size and files[-1].next_offset(span.length) + span.length > shard_size
            ):
                files.append(_DataFile())
            stored[span] = files[-1], files[-1].append(span)
        file, offset = stored[span]
        file.tensors.append((entry.proto, offset, span.length))
    named = dict(zip(choose_names(len(files)), files, strict=True))
    for name, file in named.items():
        had_checksum = any("checksum" in entries(proto.external_data) for proto, *_ in file.tensors)
        checksum = {"checksum": sha1(file.spans)} if had_checksum else {}
        for proto, offset, length in file.tensors:
            _refer(
                proto, {"location": name, "offset": str(offset), "length": str(length)} | checksum
            )
    return {name: file.spans for name, file in named.items()}


def _refer(proto: Proto, reference: dict[str, str]) -> None:
    others = [pair for pair in proto.external_data if not _STALE_KEY.fullmatch(text(pair.key))]
    clear_data(proto)
    proto.ClearField("external_data")
    for key, value in reference.items():
        proto.external_data.add(key=key, value=value)
    proto.external_data.extend(others)
    proto.data_location = EXTERNAL
