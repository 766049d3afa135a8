"""One file of text, wherever it lies, as checked UTF-8 lines that each end in LF."""

import codecs
import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, TypeAlias

import numpy as np

from .._arrays import Array
from .._errors import InputError, OptionError
from .._messages import log, option
from .decoding import ARCHIVE_SUFFIXES, DecodeError, as_utf8, chunks_of, decompressed

MAX_LINE_BYTES = 16 << 20
LINE_TOO_LONG = f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
LF = ord("\n")
CR_ENDINGS = "the lines end in CR alone; save the file with LF or CRLF line endings"

PathLike: TypeAlias = str | os.PathLike[str]
Text: TypeAlias = PathLike | Iterable[str]


class TextFile:
    """A path, or lines in memory. `encoding` is None where the user has no way to choose one."""

    def __init__(self, text: Text, role: str = "lines", encoding: str | None = None) -> None:
        self.encoding = encoding
        self.path: str | None = None
        self._content = b""
        if isinstance(text, str | os.PathLike):
            self.name = os.fspath(text)
            self.path = os.path.abspath(os.path.expanduser(text))
        else:
            self.name = f"<{role}>"
            self._content = _encode_lines(text, role)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.path is None:
            yield io.BytesIO(self._content)
            return
        try:
            with open(self.path, "rb", buffering=0) as stream:
                yield stream
        except OSError as error:
            raise InputError.at(self.name, None, error.strerror or str(error)) from error

    def size_and_mtime(self) -> tuple[int, int] | None:
        """The size and time of a regular file, which change when it is written."""
        if self.path is None or not os.path.isfile(self.path):
            return None
        status = os.stat(self.path)
        return status.st_size, status.st_mtime_ns

    def chunks(self) -> Iterator[bytes]:
        """The content, decompressed and in UTF-8, but not yet checked or cut at lines."""
        with self.open() as stream:
            yield from as_utf8(decompressed(chunks_of(stream), self.name), self.encoding)

    def read(self) -> bytes:
        """All of `chunks`."""
        try:
            return b"".join(self.chunks())
        except DecodeError as error:
            raise InputError.at(self.name, None, str(error)) from error

    def pieces(self, allow_cr_endings: bool = False) -> Iterator[bytes]:
        """The content as checked UTF-8, a number of whole lines at a time."""
        chunks = _with_lf_endings(self.chunks()) if allow_cr_endings else self.chunks()
        return _checked_lines(chunks, self.name, self.encoding is not None)


def real_suffix(name: str) -> str:
    """A file's suffix in lower case, before that of any compression."""
    stem, suffix = os.path.splitext(name.lower())
    return os.path.splitext(stem)[1] if suffix in ARCHIVE_SUFFIXES else suffix


def read_lines(file: PathLike | IO[bytes]) -> Iterator[str]:
    r"""Read the lines of a file or a stream as a corpus's are read, each as soon as it arrives.

    Lines end at LF or CRLF only. Compression, a byte order mark and UTF-16 are undone.

    Args:
        file: A path, or an open binary stream such as `sys.stdin.buffer`.

    Returns:
        An iterator of the lines, without their endings.

    Raises:
        InputError: While iterating, the file is missing, damaged or not valid text.

    Examples:
        >>> import gzip, io
        >>> from nmt_inputters import read_lines
        >>> list(read_lines(io.BytesIO(gzip.compress(b"one\r\ntwo"))))
        ['one', 'two']
    """
    if isinstance(file, str | os.PathLike):
        pieces = TextFile(file).pieces()
    elif isinstance(file, io.TextIOBase):
        raise OptionError("read_lines takes a path or a binary stream, such as sys.stdin.buffer")
    else:
        pieces = read_pieces(file, str(getattr(file, "name", "<stream>")))
    return lines_of(pieces)


def lines_of(pieces: Iterable[bytes]) -> Iterator[str]:
    for piece in pieces:
        yield from piece.replace(b"\r\n", b"\n").decode().split("\n")[:-1]


def read_pieces(stream: IO[bytes], name: str) -> Iterator[bytes]:
    """`TextFile.pieces` for an open stream."""
    return _checked_lines(as_utf8(decompressed(chunks_of(stream), name)), name)


def _checked_lines(
    chunks: Iterator[bytes], name: str, takes_encoding: bool = False
) -> Iterator[bytes]:
    lines_read, has_nul = 0, False
    try:
        for piece in _whole_lines(chunks):
            if not piece.isascii():
                piece.decode()
            if not has_nul and (has_nul := b"\0" in piece):
                line = lines_read + piece.count(LF, 0, piece.index(0)) + 1
                log.warning(
                    "%s, line %d: NUL is read as text; if the file is UTF-16, save it as UTF-8",
                    name,
                    line,
                )
            lines_read += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == LF))
            yield piece
    except UnicodeDecodeError as error:
        raise not_utf8(name, error, lines_read, takes_encoding) from error
    except DecodeError as error:
        raise InputError.at(name, lines_read + 1, str(error)) from error


def not_utf8(
    name: str, error: UnicodeDecodeError, lines_before: int = 0, takes_encoding: bool = False
) -> InputError:
    line = lines_before + error.object.count(LF, 0, error.start) + 1
    cause = f"byte {error.object[error.start]:#04x} is not valid UTF-8; save the file as UTF-8"
    hint = f", or name its encoding, as in {option('encoding', 'cp1252')}" if takes_encoding else ""
    return InputError.at(name, line, cause + hint)


def line_ends(text: bytes, unit: str = "u1") -> Array:
    """The offset just past each LF."""
    units = np.frombuffer(text, unit)
    return (np.flatnonzero(units == LF) + 1) * units.itemsize


def cut_lines(text: bytes, start: int, stop: int) -> bytes:
    ends = line_ends(text)
    return text[ends[start - 1] if start else 0 : ends[stop - 1]]


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    unfinished = bytearray()
    has_lf = False
    for chunk in chunks:
        end = chunk.rfind(LF) + 1
        if len(unfinished) + (chunk.find(LF) if end else len(chunk)) > MAX_LINE_BYTES:
            if not has_lf:
                _refuse_cr_endings(unfinished)
            raise DecodeError(LINE_TOO_LONG)
        if end:
            has_lf = True
            yield b"".join([unfinished, memoryview(chunk)[:end]])
            unfinished.clear()
        unfinished += chunk[end:]
    if not has_lf:
        _refuse_cr_endings(unfinished)
    if unfinished:
        yield bytes(unfinished) + b"\n"


def _with_lf_endings(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Excel's "CSV (Macintosh)" ends its lines in CR alone, the first one included."""
    head = next(chunks, b"")
    ends_in_cr = re.match(rb"[^\r\n]*+\r++[^\n]", head)
    for chunk in itertools.chain([head], chunks):
        yield chunk.replace(b"\r", b"\n") if ends_in_cr else chunk


def _refuse_cr_endings(first_line: bytearray) -> None:
    if first_line.count(b"\r") > 1:
        raise DecodeError(CR_ENDINGS)


def _encode_lines(lines: Iterable[str], role: str) -> bytes:
    if isinstance(lines, bytes) or not isinstance(lines, Iterable):
        raise OptionError(f"{role} must be a path or a list of lines, not {lines!r}")
    # With a mark in front, no text can be taken for an archive.
    content = bytearray(codecs.BOM_UTF8)
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise OptionError(f"{role} must be a path or a list of strings, but holds {line!r}")
        line = line.removeprefix("\ufeff") if number == 1 else line
        # A lone surrogate becomes bad UTF-8, which reading reports with its line.
        content += line.replace("\n", " ").encode(errors="surrogatepass") + b"\n"
    return bytes(content)
