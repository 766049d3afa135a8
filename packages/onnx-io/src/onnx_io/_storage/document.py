"""One opened protobuf file: its parsed skeleton, and the places where its tensor data lies."""

import io
import os
from dataclasses import dataclass, field, replace
from typing import IO, Any, TypeAlias

from google.protobuf.message import DecodeError

from .._errors import OnnxIOError
from .._schema.messages import Proto, copy_of, parse
from .._wire.scanner import FramingError
from .._wire.skeleton import DeferredData, check_framing
from .._wire.sources import MemorySource, Source
from .diagnosis import explain, reject_other_formats
from .external_data import DataFolder, likely_locations
from .files import FileSource
from .paths import StrPath, directory_entry, path_text

Readable: TypeAlias = StrPath | bytes | bytearray | memoryview | IO[bytes]

# A file this small is read whole, so that it holds no descriptor.
SMALL_FILE_BYTES = 1 << 20
_REQUIRED_FIELDS = {"ModelProto": "graph", "TensorProto": "data_type"}
_MAX_LOAD_ATTEMPTS = 20


@dataclass(eq=False)
class Document:
    name: str  # for messages
    proto: Proto = None  # the skeleton
    deferred: DeferredData = field(default_factory=DeferredData)
    data_folder: DataFolder = field(default_factory=lambda: DataFolder(None))
    original: Source | None = None  # the bytes that were parsed
    file: FileSource | None = None  # the file that they came from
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
        if self.file:
            self.file.release()

    def __getstate__(self) -> dict[str, Any]:
        # The file of a small model was read whole, and may be gone by now.
        has_file = self.file and (self.file is self.original or self.file.is_at(self.file.path))
        return vars(self) | {"file": self.file if has_file else None}


def open_document(content: Readable, message: str, base_dir: StrPath | None = None) -> Document:
    folder = None if base_dir is None else path_text(base_dir)
    if isinstance(content, bytes | bytearray | memoryview):
        return _open_bytes("<bytes>", bytes(content), message, folder)
    if isinstance(content, str | os.PathLike) or not hasattr(content, "read"):
        return _open_path(path_text(content), message, folder)
    name = stream_name(content)
    try:
        if _is_unread_file(content):
            return _open_path(name, message, folder)
        data = "" if isinstance(content, io.TextIOBase) else content.read()
    except (OSError, ValueError, EOFError) as error:
        raise OnnxIOError(f"{name}: the file is unreadable: {error}") from error
    if not isinstance(data, bytes | bytearray):
        raise OnnxIOError(f"{name}: is open as text; open it with the mode 'rb'")
    if not data:
        raise OnnxIOError(f"{name}: is empty or at its end; call seek(0), or pass its path")
    return _open_bytes(name, bytes(data), message, folder)


def stream_name(stream: object) -> str:
    name = getattr(stream, "name", None)
    return os.fsdecode(name) if name and isinstance(name, str | os.PathLike) else "<file object>"


def _is_unread_file(stream: Any) -> bool:
    """Whether the stream is what `open(path, "rb")` gives, so that the path can be read lazily."""
    if not isinstance(getattr(stream, "raw", stream), io.FileIO) or stream.writable():
        return False
    name = stream_name(stream)
    return (
        os.path.isfile(name)
        and os.path.samestat(os.stat(name), os.fstat(stream.fileno()))
        and stream.tell() == 0
    )


def _open_bytes(name: str, data: bytes, message: str, folder: str | None) -> Document:
    document = Document(name, data_folder=DataFolder(folder))
    document.data_folder.open_all(_parse(document, MemorySource.of(data), message))
    return document


def _open_path(path: str, message: str, folder: str | None) -> Document:
    for _ in range(_MAX_LOAD_ATTEMPTS):
        file = FileSource(path and directory_entry(path), path)
        data_folder = DataFolder(os.path.dirname(path) if folder is None else folder, path)
        document = Document(path, data_folder=data_folder, file=file)
        try:
            small = file.size <= SMALL_FILE_BYTES
            source = MemorySource.of(file.read(0, file.size)) if small else file
            data_folder.open_all(locations := _parse(document, source, message))
        except OnnxIOError:
            document.close()
            raise
        # If a save has replaced the model meanwhile, the data files may not be this graph's.
        if not locations or file.is_at(file.path):
            if document.original is not file:
                file.release()
            return document
        document.close()
    raise OnnxIOError(f"{path}: the file keeps being replaced while it is loaded")


def _parse(document: Document, source: Source, message: str) -> list[str]:
    """Fill in the document from its bytes, and give its external-data locations."""
    fault: Exception | None = None
    try:
        if message == "ModelProto" and source.size > SMALL_FILE_BYTES:
            reject_other_formats(source)
        skeleton = document.deferred.extract(source, message)
        document.proto = parse(message, skeleton)
        if message not in _REQUIRED_FIELDS or document.proto.HasField(_REQUIRED_FIELDS[message]):
            document.original = source if document.deferred else MemorySource.of(skeleton)
            return list(likely_locations(skeleton))
    except FramingError as error:
        fault = error
    except (DecodeError, UnicodeDecodeError) as error:
        fault = error
        try:
            check_framing(source, message)
        except FramingError as located:
            fault = located
    raise OnnxIOError(f"{document.name}: {explain(source, message, fault)}")
