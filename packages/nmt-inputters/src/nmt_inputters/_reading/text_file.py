"""One file of text, wherever it lies, as checked UTF-8 lines that each end in LF."""

import codecs
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, TypeAlias

import numpy as np

from .._arrays import Array
from .._errors import InputError, OptionError
from .decoding import Damaged, as_utf8, chunks_of, decompressed

MAX_LINE_BYTES = 16 << 20
LF = ord("\n")
CR_ENDINGS = "the lines end in CR alone; save the file with LF or CRLF line endings"

PathLike: TypeAlias = str | os.PathLike[str]
Text: TypeAlias = PathLike | Iterable[str]


class TextFile:
    """A path, or lines in memory."""

    def __init__(self, text: Text, role: str = "lines") -> None:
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

    def stamp(self) -> tuple[int, int] | None:
        """The size and time of a regular file, which change when it is written."""
        if self.path is None or not os.path.isfile(self.path):
            return None
        status = os.stat(self.path)
        return status.st_size, status.st_mtime_ns

    def pieces(self) -> Iterator[bytes]:
        with self.open() as stream:
            yield from read_pieces(stream, self.name)


def read_lines(file: PathLike | IO[bytes]) -> Iterator[str]:
    """Every line of a file or an open binary stream, without its line ending.

    Lines end at LF only. Compression, a byte order mark and UTF-16 are undone.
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
    lines_read = 0
    try:
        for piece in _whole_lines(as_utf8(decompressed(chunks_of(stream), name))):
            if not piece.isascii():
                piece.decode()
            # Windows PowerShell's >> appends UTF-16, without a mark, to a file of any encoding.
            if b"\0" in piece and (place := piece.find(b"\r\0\n")) >= 0:
                lines_read += piece.count(LF, 0, place)
                raise Damaged("the text turns into UTF-16 here; save the whole file as UTF-8")
            lines_read += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == LF))
            yield piece
    except UnicodeDecodeError as error:
        raise not_utf8(name, error, lines_read) from error
    except Damaged as error:
        raise InputError.at(name, lines_read + 1, str(error)) from error


def not_utf8(name: str, error: UnicodeDecodeError, lines_before: int = 0) -> InputError:
    line = lines_before + error.object.count(LF, 0, error.start) + 1
    cause = f"byte {error.object[error.start]:#04x} is not valid UTF-8; save the file as UTF-8"
    return InputError.at(name, line, cause)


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
            raise Damaged(f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
        if end:
            has_lf = True
            yield b"".join([unfinished, memoryview(chunk)[:end]])
            unfinished.clear()
        unfinished += chunk[end:]
    if not has_lf:
        _refuse_cr_endings(unfinished)
    if unfinished:
        yield bytes(unfinished) + b"\n"


def _refuse_cr_endings(first_line: bytearray) -> None:
    if first_line.count(b"\r") > 1:
        raise Damaged(CR_ENDINGS)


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
