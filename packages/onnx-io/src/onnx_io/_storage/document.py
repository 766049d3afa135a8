"""One protobuf file, opened: its parsed skeleton, and the places where its tensor data lies."""

import os
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from google.protobuf.message import DecodeError

from .._errors import OnnxIOError
from .._schema.messages import CLASSES, Proto, copy_of
from .._wire.scanner import FramingError
from .._wire.skeleton import DeferredData, check_framing
from .._wire.sources import FileSource, Source, StrPath, in_memory, path_text
from .diagnosis import explain, reject_other_formats
from .external_data import DataFolder, likely_locations

PathOrBytes: TypeAlias = StrPath | bytes | bytearray | memoryview

# A file this small is read whole, so that it holds no descriptor.
_SMALL_FILE_BYTES = 1 << 20
_REQUIRED_FIELDS = {"ModelProto": "graph", "TensorProto": "data_type"}


@dataclass(eq=False)
class Document:
    name: str
    proto: Proto = None
    deferred: DeferredData = field(default_factory=DeferredData)
    data_folder: DataFolder = field(default_factory=lambda: DataFolder(None))
    original: Source | None = None  # the bytes that were parsed
    path: str | None = None  # as `directory_entry` gives it
    edited: bool = False
    closed: bool = False

    def require_open(self) -> None:
        if self.closed:
            raise OnnxIOError(f"{self.name}: the model is closed, so its weights cannot be read")

    def copy(self) -> "Document":
        """It shares the files. Once either is closed, the other opens them for each read."""
        return replace(self, proto=copy_of(self.proto), deferred=self.deferred.copy())

    def close(self) -> None:
        self.closed = True
        self.data_folder.close()
        if isinstance(self.original, FileSource):
            self.original.release()


def directory_entry(path: str) -> str:
    """One spelling for a name in a folder: links are resolved, but for the last."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def open_document(content: PathOrBytes, message: str, base_dir: StrPath | None = None) -> Document:
    folder = None if base_dir is None else path_text(base_dir)
    source: Source
    if isinstance(content, bytes | bytearray | memoryview):
        document = Document("<bytes>", data_folder=DataFolder(folder))
        source = in_memory(bytes(content)).source
    else:
        path = path_text(content)
        source = FileSource(path, path)
        data_folder = (
            DataFolder(os.path.dirname(path), path) if folder is None else DataFolder(folder)
        )
        document = Document(path, data_folder=data_folder, path=directory_entry(path))
        if source.size <= _SMALL_FILE_BYTES:
            source = in_memory(source.read(0, source.size)).source
    document.original = source
    try:
        skeleton = _parse(document, source, message)
    except OnnxIOError:
        document.close()
        raise
    if not document.deferred:
        document.original = in_memory(skeleton).source
    document.data_folder.hold(likely_locations(skeleton))
    return document


def _parse(document: Document, source: Source, message: str) -> bytes:
    """Fill the document's proto and deferred data, and give the serialized skeleton."""
    fault: Exception | None = None
    try:
        if message == "ModelProto" and source.size > _SMALL_FILE_BYTES:
            reject_other_formats(source)
        skeleton = document.deferred.extract(source, message)
        document.proto = CLASSES[message].FromString(skeleton)
        if message not in _REQUIRED_FIELDS or document.proto.HasField(_REQUIRED_FIELDS[message]):
            return skeleton
    except FramingError as error:
        fault = error
    except (DecodeError, UnicodeDecodeError) as error:
        fault = error
        try:
            check_framing(source, message)
        except FramingError as located:
            fault = located
    raise OnnxIOError(f"{document.name}: {explain(source, message, fault)}")
