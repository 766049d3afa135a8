"""Undoing compression and encodings, which are known by a file's first bytes, not by its name."""

import codecs
import gzip
import importlib
import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from .._errors import MissingExtraError, import_extra

CHUNK_BYTES = 1 << 18
# zstandard has no limit on one call's output, so the input of a call is kept small.
_ZSTD_INPUT_BYTES = 1 << 10

ARCHIVE_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd")
_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ\x00": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",  # the skippable frame that pzstd writes first
    **{b"BZh%d%s" % (n, mark): "bz2" for n in range(1, 10) for mark in (b"1AY", b"\x17rE")},
}


class DecodeError(Exception):
    """What is wrong with the bytes. The reader of lines adds the file and the line."""


class Encoding(NamedTuple):
    bom: bytes
    codec: str
    unit: str  # the NumPy type of one code unit


# UTF-32 comes first because its little-endian mark begins with that of UTF-16.
_ENCODINGS = (
    Encoding(codecs.BOM_UTF32_LE, "utf-32-le", "<u4"),
    Encoding(codecs.BOM_UTF32_BE, "utf-32-be", ">u4"),
    Encoding(codecs.BOM_UTF16_LE, "utf-16-le", "<u2"),
    Encoding(codecs.BOM_UTF16_BE, "utf-16-be", ">u2"),
    Encoding(codecs.BOM_UTF8, "utf-8", "u1"),
    Encoding(b"", "utf-8", "u1"),
)


def compression_of(head: bytes) -> str | None:
    return next((name for magic, name in _COMPRESSIONS.items() if head.startswith(magic)), None)


def encoding_of(head: bytes) -> Encoding:
    return next(encoding for encoding in _ENCODINGS if head.startswith(encoding.bom))


def chunks_of(stream: Any) -> Iterator[bytes]:
    """Bytes as they arrive: a pipe's first line is not held back until a chunk is full."""
    return iter(partial(getattr(stream, "read1", stream.read), CHUNK_BYTES), b"")


def decompressed(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    head = _read_head(chunks, _COMPRESSIONS)
    chunks = itertools.chain([head], chunks)
    compression = compression_of(head)
    if compression is None:
        if name.lower().endswith(ARCHIVE_SUFFIXES) and _may_grow_into(head, _COMPRESSIONS):
            raise DecodeError("the archive is cut short")
        yield from chunks
        return
    try:
        yield from _DECOMPRESSORS[compression](chunks)
    except EOFError as error:
        raise DecodeError(f"the {compression} archive is cut short") from error
    except MissingExtraError:
        raise
    except Exception as error:  # each library has classes of its own
        raise DecodeError(f"the {compression} archive is damaged ({error})") from error


def as_utf8(chunks: Iterator[bytes], encoding: str | None = None) -> Iterator[bytes]:
    """The text without its byte order mark. UTF-8 passes through unchecked.

    `encoding` is for text that has no such mark.
    """
    head = _read_head(chunks, [encoding.bom for encoding in _ENCODINGS])
    bom, codec, _ = encoding_of(head)
    if not bom:
        refuse_other_formats(head)
        codec = encoding or codec
    chunks = itertools.chain([head[len(bom) :]], chunks)
    if codec == "utf-8":
        yield from chunks
        return
    try:
        yield from map(str.encode, codecs.iterdecode(chunks, codec))
    except UnicodeDecodeError as error:
        yield error.object[: error.start].decode(codec, "replace").encode()
        raise DecodeError(f"the text is not valid {codec.upper()} ({error.reason})") from error
    except UnicodeError as error:
        raise DecodeError(f"the text is not valid {codec.upper()} ({error})") from error


def refuse_other_formats(head: bytes) -> None:
    """Name the files that are often given in place of the data."""
    if head.startswith(b"PK\x03\x04") or head[257:263] in (b"ustar\0", b"ustar "):
        raise DecodeError(
            "this is a zip or tar archive, or a workbook; take the text out of it first"
        )
    if head.startswith(b"version https://git-lfs.github.com/spec/"):
        raise DecodeError("this is a Git LFS pointer, not the text; fetch that with `git lfs pull`")


def _read_head(chunks: Iterator[bytes], magics: Iterable[bytes]) -> bytes:
    """Read no further than it takes to tell the magics apart."""
    head = b""
    for chunk in chunks:
        head += chunk
        if not _may_grow_into(head, magics):
            break
    return head


def _may_grow_into(head: bytes, magics: Iterable[bytes]) -> bool:
    return any(magic != head and magic.startswith(head) for magic in magics)


class _ChunkStream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def _through_gzip(chunks: Iterator[bytes]) -> Iterator[bytes]:
    with gzip.open(io.BufferedReader(_ChunkStream(chunks))) as stream:
        yield from chunks_of(stream)


def _through_streams(module: str, name: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Stream by stream, since bz2's and lzma's files take a damaged later one for the end."""
    # Imported on use, because Python can be built without them.
    new_stream = getattr(importlib.import_module(module), name)
    stream = new_stream()
    for data in chunks:
        while data or not (stream.eof or stream.needs_input):
            if stream.eof:
                if not (data := data.lstrip(b"\0")):  # padding
                    break
                stream = new_stream()
            yield stream.decompress(data, CHUNK_BYTES)
            data = stream.unused_data
    if not stream.eof:
        raise EOFError


def _through_zstd(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Frame by frame, since zstandard's own stream takes a cut file for a whole one."""
    decompressor = import_extra("zstandard", "zstd", "Reading zstd").ZstdDecompressor(
        max_window_size=1 << 31
    )
    stream = _ChunkStream(chunks)
    frame = decompressor.decompressobj()
    while data := frame.unused_data or stream.read(_ZSTD_INPUT_BYTES):
        if frame.eof:
            frame = decompressor.decompressobj()
        yield frame.decompress(data)
    if not frame.eof:
        raise EOFError


_DECOMPRESSORS: dict[str, Callable[[Iterator[bytes]], Iterator[bytes]]] = {
    "gzip": _through_gzip,
    "bz2": partial(_through_streams, "bz2", "BZ2Decompressor"),
    "xz": partial(_through_streams, "lzma", "LZMADecompressor"),
    "zstd": _through_zstd,
}
