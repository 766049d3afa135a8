"""External data: the one place where a location from a model becomes an open file."""

import contextlib
import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from google.protobuf.message import DecodeError

from .._errors import OnnxIOError, UnreadableFileError
from .._schema.messages import parse
from .._wire.scanner import LARGE_RECORD_BYTES, FramingError, decode_varint, occurrences
from .._wire.skeleton import DeferredData, is_tensor_data
from .._wire.sources import Span, whole
from . import references
from .diagnosis import GIT_LFS, HTML_PAGE, cut_short, is_model, recognise_text
from .files import FileSource, FileVersion, too_many_open_files
from .paths import is_inside, link_chain, list_folder, location_entry, location_parts

_LOCATION_ENTRY = b"\x0a\x08location\x12"
_MAX_LOCATION_BYTES = 4096
# A file that changed more recently could change again and keep its timestamps.
_TIMESTAMP_RESOLUTION_SECONDS = 2


def likely_locations(skeleton: bytes) -> Iterator[str]:
    """The locations that a search of the bytes finds, far faster than a visit to each node."""
    for index in occurrences(skeleton, _LOCATION_ENTRY):
        with contextlib.suppress(IndexError, UnicodeDecodeError):
            length, start = decode_varint(skeleton, index + len(_LOCATION_ENTRY))
            if length <= _MAX_LOCATION_BYTES and b"\0" not in skeleton[start : start + length]:
                yield skeleton[start : start + length].decode()


def stored_locations(path: str) -> frozenset[str] | None:
    """The locations in the model at a path, or None if there is no model.

    Raises UnreadableFileError if that cannot be found out.
    """
    # Each save asks about every model in its folder, so the answers are cached.
    with contextlib.suppress(OSError):
        status = os.stat(path)
        if time.time() - status.st_ctime > _TIMESTAMP_RESOLUTION_SECONDS:
            return _cached_locations(path, FileVersion.of(status), status.st_ctime_ns)
    return _read_locations(path)


@lru_cache(maxsize=1 << 14)
def _cached_locations(path: str, *version: object) -> frozenset[str] | None:
    return _read_locations(path)


def _read_locations(path: str) -> frozenset[str] | None:
    try:
        file = FileSource(path, path)
        if not is_model(file):
            return None
        skeleton = DeferredData().extract(file, "ModelProto")
        if b"location" in skeleton:
            # Other writers may order an entry's fields differently.
            skeleton = parse("ModelProto", skeleton).SerializeToString()
    except UnreadableFileError:
        raise
    except (OnnxIOError, FramingError, DecodeError, UnicodeDecodeError):
        return None
    return frozenset(likely_locations(skeleton))


def sha1(spans: Iterable[Span]) -> str:
    digest = hashlib.sha1(usedforsecurity=False)
    for span in spans:
        for chunk in span.chunks():
            digest.update(chunk)
    return digest.hexdigest()


def _number(reference: dict[str, str], key: str) -> int:
    value = reference.get(key, "").strip() or "0"
    if not re.fullmatch(r"[0-9]{1,20}", value):
        raise OnnxIOError(f"the external data's {key}, {value[:40]!r}, is not a number of bytes")
    return int(value)


class DataFolder:
    """The external data files of one model.

    `model_path` is the model's file, if it has one. `for_proto` says that the locations come
    from a caller's ModelProto, which may be older than the files.
    """

    def __init__(
        self, folder: str | None, model_path: str | None = None, *, for_proto: bool = False
    ) -> None:
        self.path = None if folder is None else os.path.realpath(folder)
        self.files: dict[str, FileSource] = {}  # by location
        self._shown_folder = folder or ""
        # In the Hugging Face cache, a model and its data are both links into another folder.
        self._model_folder = model_path and os.path.dirname(os.path.realpath(model_path))
        self.for_proto = for_proto
        self._model_files: set[str] = set()  # the locations of files that are ONNX models
        self._digests: dict[str, str] = {}

    def open_all(self, locations: Iterable[str]) -> None:
        """Open files now, before a save can remove them. Their errors wait for a read."""
        for location in dict.fromkeys(locations):
            with contextlib.suppress(OnnxIOError):
                self.file(location)

    def close(self) -> None:
        for file in self.files.values():
            file.release()

    def file(self, location: str) -> FileSource:
        if location not in self.files:
            file = self._open(location)
            # Some exporters write a file for each tensor.
            if self.files and too_many_open_files() and file.is_at(file.path):
                file.release()
            self.files[location] = file
        return self.files[location]

    def holds_model(self, location: str) -> bool:
        """Whether the location names an ONNX model, whose inline weights are the data."""
        self.open_all([location])
        return location in self._model_files

    def directory_entries(self) -> set[str]:
        """Every name on which the opened files depend."""
        entries = (location_entry(self.path or "", location) for location in self.files)
        return set().union(*map(link_chain, entries))

    def span(self, reference: dict[str, str], expected_length: int | None) -> Span:
        """The bytes that a tensor's `external_data` names, all of which exist."""
        offset, length = _number(reference, "offset"), _number(reference, "length")
        location = reference.get("location", "")
        file = self.file(location)
        length = length or (file.size - offset if expected_length is None else expected_length)
        end = max(offset, offset + length)
        if end > file.size:
            cause = recognise_text(file) or cut_short(file.size, end)
            raise OnnxIOError(f"{file.name}: {cause}{'' if file.size else ' (it is empty)'}")
        span = Span(file, offset, length)
        # A tensor of bytes can hold a whole model, and then fills its file.
        if location in self._model_files and length < file.size and not is_tensor_data(span):
            raise OnnxIOError(
                f"{file.name}: is a model with no tensor of {length} bytes at byte {offset}: "
                "it has changed since the reference was made, or base_dir is wrong"
            )
        return span

    def verify_checksum(self, reference: dict[str, str]) -> None:
        if expected := reference.get("checksum"):
            file = self.file(location := reference.get("location", ""))
            if location not in self._digests:
                self._digests[location] = sha1([whole(file)])
            if self._digests[location] != expected.lower():
                raise OnnxIOError(
                    f"{file.name}: its SHA-1 checksum is {self._digests[location]}, "
                    f"and the model expects {expected[:40]}"
                )

    def _open(self, location: str) -> FileSource:
        if not location or "\0" in location or len(location) > _MAX_LOCATION_BYTES:
            raise OnnxIOError(f"the external data's location, {location[:100]!r}, is no file name")
        outside = OnnxIOError(f"external data {location!r} is outside the folder of the model")
        if re.match(r"([A-Za-z]:)?[/\\]", location) or ".." in location_parts(location):
            raise outside
        if self.path is None:
            raise OnnxIOError(
                f"external data {location!r} is missing: pass base_dir=, the folder that holds it"
            )
        path = os.path.realpath(location_entry(self.path, location))
        if not self._may_read(path):
            raise outside
        file = FileSource(path, f"external data {os.path.join(self._shown_folder, location)}")
        # A link may have been put in the way between the check and the opening.
        if os.path.realpath(path) != path or not file.is_at(path):
            raise outside
        if self.for_proto:
            file = references.resolve(self.path, location, file)
        # A failed download can be long enough to pass for a tensor.
        if (cause := recognise_text(file)) in (GIT_LFS, HTML_PAGE):
            raise OnnxIOError(f"{file.name}: {cause}")
        # A few bytes of data could pass for a model by chance.
        if file.size > LARGE_RECORD_BYTES and is_model(file):
            self._model_files.add(location)
        return file

    def _may_read(self, path: str) -> bool:
        if self.path and is_inside(path, self.path):
            return True
        if self._model_folder:
            return is_inside(path, self._model_folder)
        return path in self._files_of_linked_models

    @cached_property
    def _files_of_linked_models(self) -> set[str]:
        """A proto or bytes may read what a model that is linked into the folder would read."""
        files = set()
        for link in filter(os.DirEntry.is_symlink, list_folder(self.path or "")):
            with contextlib.suppress(UnreadableFileError):
                if (locations := stored_locations(link.path)) is not None:
                    files.add(model := os.path.realpath(link.path))
                    data = (location_entry(self.path or "", each) for each in locations)
                    resolved = map(os.path.realpath, data)
                    files.update(p for p in resolved if is_inside(p, os.path.dirname(model)))
        return files
