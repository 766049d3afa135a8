"""External data: the one place where a location from a model becomes an open file."""

import contextlib
import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from .._errors import OnnxIOError
from .._wire.scanner import decode_varint, occurrences
from .._wire.sources import FileSource, Span, whole
from .diagnosis import GIT_LFS, HTML_PAGE, cut_short, recognise_text

_LOCATION_ENTRY = b"\x0a\x08location\x12"
_MAX_LOCATION_BYTES = 4096


def _max_held_files() -> int:
    """Some exporters write a file for each tensor. A mapped file takes two descriptors."""
    if sys.platform == "win32":
        return 128
    import resource

    soft_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return 1024 if soft_limit == resource.RLIM_INFINITY else soft_limit // 4


def likely_locations(skeleton: bytes) -> Iterator[str]:
    """The locations that a search of the bytes finds, far faster than a visit to each node."""
    for index in occurrences(skeleton, _LOCATION_ENTRY):
        with contextlib.suppress(IndexError, UnicodeDecodeError):
            length, start = decode_varint(skeleton, index + len(_LOCATION_ENTRY))
            if length <= _MAX_LOCATION_BYTES:
                yield skeleton[start : start + length].decode()


def location_parts(location: str) -> list[str]:
    """Windows' separator counts on every system, so that all read a location alike."""
    return [part for part in re.split(r"[/\\]", location) if part not in ("", ".")]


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
    """The external data files of one model."""

    def __init__(self, folder: str | None, model_path: str | None = None) -> None:
        self._shown_folder = folder or ""
        self._roots = [] if folder is None else [os.path.realpath(folder)]
        if model_path is not None:
            # In the Hugging Face cache, a model and its data are both links into another folder.
            self._roots.append(os.path.dirname(os.path.realpath(model_path)))
        self._files: dict[str, FileSource] = {}
        self._digests: dict[FileSource, str] = {}

    def hold(self, locations: Iterable[str]) -> None:
        """Open files now, before a save can remove them. Their faults wait for a read."""
        for location in dict.fromkeys(locations):
            with contextlib.suppress(OnnxIOError):
                self.file(location)

    def close(self) -> None:
        for file in self._files.values():
            file.release()

    def refuse_replacing(self, path: str) -> None:
        target = os.path.realpath(path)
        if any(file.is_at(target) for file in self._files.values()):
            raise OnnxIOError(f"{path}: is unwritable: it holds the model's external data")

    def file(self, location: str) -> FileSource:
        if location not in self._files:
            file = self._open(location)
            if len(self._files) >= _max_held_files():
                file.release()
            self._files[location] = file
        return self._files[location]

    def span(self, reference: dict[str, str], expected_length: int | None) -> Span:
        """The bytes that a tensor's `external_data` names, all of which exist."""
        offset, length = _number(reference, "offset"), _number(reference, "length")
        file = self.file(reference.get("location", ""))
        length = length or (file.size - offset if expected_length is None else expected_length)
        end = max(offset, offset + length)
        if end > file.size:
            cause = recognise_text(file) or cut_short(file.size, end)
            raise OnnxIOError(f"{file.name}: {cause}{'' if file.size else ' (it is empty)'}")
        return Span(file, offset, length)

    def verify_checksum(self, reference: dict[str, str]) -> None:
        if expected := reference.get("checksum"):
            file = self.file(reference.get("location", ""))
            if file not in self._digests:
                self._digests[file] = sha1([whole(file)])
            if self._digests[file] != expected.lower():
                raise OnnxIOError(
                    f"{file.name}: its SHA-1 checksum is {self._digests[file]}, "
                    f"and the model expects {expected[:40]}"
                )

    def _open(self, location: str) -> FileSource:
        if not location or "\0" in location or len(location) > _MAX_LOCATION_BYTES:
            raise OnnxIOError(f"the external data's location, {location[:100]!r}, is no file name")
        parts = location_parts(location)
        outside = OnnxIOError(f"external data {location!r} is outside the folder of the model")
        if re.match(r"([A-Za-z]:)?[/\\]", location) or ".." in parts:
            raise outside
        if not self._roots:
            raise OnnxIOError(
                f"external data {location!r} is missing: pass base_dir=, the folder that holds it"
            )
        path = os.path.realpath(os.path.join(self._roots[0], *parts))
        if not any(Path(path).is_relative_to(root) for root in self._roots):
            raise outside
        file = FileSource(path, f"external data {os.path.join(self._shown_folder, location)}")
        # A link may have been put in the way between the check and the opening.
        if os.path.realpath(path) != path or not file.is_at(path):
            raise outside
        # A failed download can be long enough to pass for a tensor.
        if (cause := recognise_text(file)) in (GIT_LFS, HTML_PAGE):
            raise OnnxIOError(f"{file.name}: {cause}")
        return file
