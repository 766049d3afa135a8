"""The folder of a prepared corpus.

`corpus.json` lists the columns, their vocabularies' digests, the arrays, and each file's size
and CRC-32. Array number N has its values in `N.values`, and in `N.offsets` where each line's
values start, then their total. `filtered` has a byte for each line, and `vocabs.json` the
vocabularies. All numbers are little-endian.
"""

import hashlib
import json
import mmap
import os
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._arrays import Array, Ragged, runs_of
from .._errors import InputError, format_problem
from .._reading.decoding import chunks_of
from .._reading.text_file import TextFile
from .._tokens.columns import token_columns
from .._vocabs.vocab import digest_of
from .._vocabs.vocabs import Vocabs, parse_json
from .encoding import EncodedRows, vocab_of

FORMAT, VERSION = "nmt-inputters prepared corpus", 1
MANIFEST, _VOCABS, _FILTERED = "corpus.json", "vocabs.json", "filtered"
_ARRAY_FILE = re.compile(r"[0-9]+\.(values|offsets)")
_READ = mmap.ACCESS_READ
_OFFSET = np.dtype("<i8")
# A map is dropped after this many spans, or the pages that it touched would count as memory.
_SPANS_PER_MAP = 128


def write_store(
    folder: Path,
    vocabs: Vocabs,
    columns: Sequence[str],
    types: Mapping[str, str],
    blocks: Iterable[tuple[EncodedRows, int]],
) -> None:
    """Write blocks of rows, each with the size of its text. `types` gives each array's."""
    folder.mkdir()
    files: dict[str, dict[str, int]] = {}
    totals = {"lines": 0, "filtered_lines": 0, "text_bytes": 0}
    with ExitStack() as stack:
        streams: dict[str, IO[bytes]] = {}

        def append(name: str, data: bytes) -> None:
            if name not in streams:
                streams[name] = stack.enter_context(open(folder / name, "wb"))
                files[name] = {"bytes": 0, "crc32": 0}
            streams[name].write(data)
            files[name]["bytes"] += len(data)
            files[name]["crc32"] = zlib.crc32(data, files[name]["crc32"])

        append(_VOCABS, vocabs.to_json().encode())
        append(_FILTERED, b"")
        for number in range(len(types)):
            append(f"{number}.offsets", bytes(_OFFSET.itemsize))
            append(f"{number}.values", b"")
        for rows, size in blocks:
            totals["lines"] += len(rows.filtered)
            totals["filtered_lines"] += int(rows.filtered.sum())
            totals["text_bytes"] += size
            append(_FILTERED, rows.filtered.tobytes())
            for number, (name, dtype) in enumerate(types.items()):
                array = rows.arrays[name]
                written = files[f"{number}.values"]["bytes"] // np.dtype(dtype).itemsize
                ends = np.cumsum(array.lengths) + written
                append(f"{number}.offsets", ends.astype(_OFFSET).tobytes())
                append(f"{number}.values", array.values.astype(dtype).tobytes())
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        **totals,
        "vocabs": {name: digest_of(vocab_of(vocabs, name)) for name in token_columns(columns)},
        "columns": list(columns),
        "arrays": list(types.items()),
        "files": files,
    }
    manifest["digest"] = _digest(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def is_replaceable(folder: Path) -> bool:
    """Whether a folder holds nothing but a prepared corpus, whole or damaged."""
    names = {path.name for path in folder.iterdir()}
    arrays = set(filter(_ARRAY_FILE.fullmatch, names))
    return names <= {*arrays, MANIFEST, _VOCABS, _FILTERED} if arrays else not names


def _digest(manifest: Mapping[str, Any]) -> str:
    content = {key: value for key, value in manifest.items() if key != "digest"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Store:
    def __init__(self, folder: Path) -> None:
        self.name, self._folder = str(folder), folder.expanduser().absolute()
        if not (self._folder / MANIFEST).is_file():
            raise InputError.at(self.name, None, f"not a prepared corpus: there is no {MANIFEST}")
        manifest = parse_json(self._read_whole(MANIFEST), self._shown(MANIFEST))
        if problem := format_problem(manifest, FORMAT, VERSION):
            raise InputError.at(self._shown(MANIFEST), None, problem)
        if manifest.get("digest") != _digest(manifest):
            raise self._damaged(MANIFEST)
        self.digest: str = manifest["digest"]
        self.line_count: int = manifest["lines"]
        self.text_bytes: int = manifest["text_bytes"]
        self.columns: list[str] = manifest["columns"]
        self.vocab_digests: dict[str, str] = manifest["vocabs"]
        self._has_filtered = manifest["filtered_lines"] > 0
        self._arrays = {name: (n, np.dtype(t)) for n, (name, t) in enumerate(manifest["arrays"])}
        self._files = manifest["files"]
        self._verified: dict[str, tuple[int, int] | None] = {}
        for name, expected in self._files.items():
            if (self._file(name).size_and_mtime() or [None])[0] != expected["bytes"]:
                raise self._damaged(name)

    @cached_property
    def vocabs(self) -> Vocabs:
        self._verify(_VOCABS)
        return Vocabs.from_json(self._read_whole(_VOCABS))

    def read(self, lines: Array, names: Iterable[str]) -> EncodedRows:
        starts, stops = runs_of(lines)
        # The offsets of a run end with one more than its lines.
        lasts = np.cumsum(stops - starts + 1) - 1
        firsts = lasts - (stops - starts)
        arrays = {}
        for name in names:
            number, dtype = self._arrays[name]
            offsets = self._read_spans(f"{number}.offsets", _OFFSET, starts, stops + 1)
            values = self._read_spans(f"{number}.values", dtype, offsets[firsts], offsets[lasts])
            arrays[name] = Ragged(values, np.delete(np.diff(offsets), lasts[:-1]))
        if not self._has_filtered:
            return EncodedRows(arrays, np.zeros(len(lines), bool))
        return EncodedRows(arrays, self._read_spans(_FILTERED, np.dtype(bool), starts, stops))

    def view(self, lines: Array, names: Iterable[str], maps: dict[str, Array]) -> EncodedRows:
        """Like `read`, but it looks only at the offsets, and leaves the values in their files.

        `maps` keeps the files mapped from one call to the next.
        """

        def mapped(name: str, dtype: np.dtype[Any]) -> Array:
            if name not in maps:
                with self._file(name).open() as stream:
                    is_empty = not os.fstat(stream.fileno()).st_size
                    content = b"" if is_empty else mmap.mmap(stream.fileno(), 0, access=_READ)
                maps[name] = np.frombuffer(content, np.uint8)
            self._verify(name, maps[name])
            return maps[name].view(dtype)

        arrays = {}
        for name in names:
            number, dtype = self._arrays[name]
            offsets = mapped(f"{number}.offsets", _OFFSET)
            starts, stops = offsets.take(lines), offsets[1:].take(lines)
            arrays[name] = Ragged(mapped(f"{number}.values", dtype), stops - starts, starts)
        if not self._has_filtered:
            return EncodedRows(arrays, np.zeros(len(lines), bool))
        return EncodedRows(arrays, mapped(_FILTERED, np.dtype(bool)).take(lines))

    def _read_spans(self, name: str, dtype: np.dtype[Any], starts: Array, stops: Array) -> Array:
        self._verify(name)
        spans = (np.stack([starts, stops], axis=1)[starts < stops] * dtype.itemsize).tolist()
        parts = []
        with self._file(name).open() as stream:
            for first in range(0, len(spans), _SPANS_PER_MAP):
                with mmap.mmap(stream.fileno(), 0, access=_READ) as mapped:
                    parts += [mapped[a:b] for a, b in spans[first : first + _SPANS_PER_MAP]]
        return np.frombuffer(b"".join(parts), dtype)

    def _verify(self, name: str, mapped: Array | None = None) -> None:
        """Check a file on first use, and again whenever it has been written to."""
        file = self._file(name)
        stamp = file.size_and_mtime()
        if stamp is None or self._verified.get(name) != stamp:
            crc = 0
            with file.open() as stream:
                # After a change, the map may be of a file that has been replaced or cut short.
                is_first = mapped is not None and name not in self._verified
                for chunk in [mapped] if is_first else chunks_of(stream):
                    crc = zlib.crc32(chunk, crc)  # type: ignore[arg-type]
            if crc != self._files[name]["crc32"]:
                raise self._damaged(name)
            self._verified[name] = stamp

    def _file(self, name: str) -> TextFile:
        return TextFile(self._folder / name)

    def _read_whole(self, name: str) -> bytes:
        with self._file(name).open() as stream:
            return stream.read()

    def _shown(self, name: str) -> str:
        return str(Path(self.name, name))

    def _damaged(self, name: str) -> InputError:
        cause = "is missing, cut short or changed since it was written; prepare the corpus again"
        return InputError.at(self._shown(name), None, cause)
