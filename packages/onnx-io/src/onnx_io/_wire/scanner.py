"""Protobuf's framing: finding the records of a message without reading what they hold."""

import sys
from collections.abc import Iterator
from typing import TypeAlias

from .sources import Source, Span

Piece: TypeAlias = bytes | Span

VARINT, FIXED64, DELIMITED, GROUP_START, GROUP_END, FIXED32 = range(6)

# The first length that takes three bytes to write.
LARGE_RECORD_BYTES = 1 << 14

_MAX_HEADER_BYTES = 20  # a tag, then a length or a value
_FIRST_READ_BYTES = 512
_MAX_READ_BYTES = 1 << 20
_NEARBY_BYTES = 1 << 13


class FramingError(Exception):
    """The bytes are not a protobuf message."""


class RecordOverrun(FramingError):
    """A record runs past the end of the message that holds it."""

    def __init__(self, record_end: int, message_end: int) -> None:
        super().__init__(f"a record runs to byte {record_end}, past its parent's {message_end}")
        self.record_end = record_end
        self.message_end = message_end


def encode_varint(value: int) -> bytes:
    if value < 0x80:
        return value.to_bytes()
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def decode_varint(data: bytes, index: int) -> tuple[int, int]:
    """The value, and the index after it. IndexError if it has no end within ten bytes."""
    value = shift = 0
    while shift < 70:
        byte = data[index]
        index += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, index
        shift += 7
    raise IndexError(index)


def occurrences(data: bytes, wanted: bytes) -> Iterator[int]:
    index = -1
    while (index := data.find(wanted, index + 1)) >= 0:
        yield index


class Scanner:
    """Reads a source through a window that is small after a jump and grows on a straight run.

    It does not map the file: each header touched would make megabytes around it resident.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._data = b""
        self._start = self._stop = 0

    def piece(self, start: int, end: int) -> Piece:
        """A range's bytes if they are in the window, and otherwise where to read them."""
        if self._start <= start and end <= self._stop:
            return self._data[start - self._start : end - self._start]
        return Span(self._source, start, end - start)

    def _move_window(self, position: int) -> None:
        length = _FIRST_READ_BYTES
        if 0 <= position - self._stop < _NEARBY_BYTES:
            length = min(2 * len(self._data) + length, _MAX_READ_BYTES)
        remaining = self._source.size - position
        if length < remaining:
            self._data = self._source.peek(position, length)
        else:
            self._data = self._source.peek(position, remaining) + bytes(_MAX_HEADER_BYTES)
        # A header that begins before `_stop` lies whole in the window.
        self._start, self._stop = position, position + len(self._data) - _MAX_HEADER_BYTES

    def records(
        self, position: int, end: int, large_only: bool = False, max_scalars: int = sys.maxsize
    ) -> Iterator[tuple[int, int, int, int]]:
        """Each record's tag, and the offsets after its tag, of its body and after its body.

        The scan stops early once it has passed over `max_scalars` records of one number each:
        a list of a million is better left to protobuf's C parser.
        """
        open_groups = 0
        while position < end and max_scalars > 0:
            if not self._start <= position < self._stop:
                self._move_window(position)
            data, base = self._data, self._start
            index, limit = position - base, (end if end < self._stop else self._stop) - base
            if large_only:
                # The hot loop: a one-byte tag, then a length or a number of one or two bytes.
                while index < limit:
                    kind, low = data[index] & 0x87, data[index + 1]
                    if kind == DELIMITED and low < 0x80:
                        index += 2 + low
                    elif low >= 0x80 and data[index + 2] >= 0x80:
                        break
                    elif kind == DELIMITED:
                        index += 3 + (low & 0x7F) + (data[index + 2] << 7)
                    elif kind == VARINT and data[index] and max_scalars:
                        index += 2 if low < 0x80 else 3
                        max_scalars -= 1
                    else:
                        break
                position = base + index
                if index >= limit:
                    continue
            tag, after_tag, body, length = _header(data, index, position)
            position = base + body + length
            if position > end:
                break
            if GROUP_START <= tag & 7 <= GROUP_END:
                open_groups += 1 if tag & 7 == GROUP_START else -1
                if open_groups < 0:
                    raise FramingError(f"byte {position - 1} ends a group that was not begun")
            if open_groups or (large_only and length < LARGE_RECORD_BYTES):
                max_scalars -= 1
            else:
                yield tag, base + after_tag, base + body, position
        if position > end:
            raise RecordOverrun(position, end)


def _header(data: bytes, index: int, position: int) -> tuple[int, int, int, int]:
    """A record's tag, the indices after the tag and of the body, and the body's length."""
    try:
        tag = data[index]
        tag, after_tag = (tag, index + 1) if tag < 0x80 else decode_varint(data, index)
        wire_type = tag & 7
        if not 8 <= tag < 2**32 or wire_type > FIXED32:
            raise FramingError(f"byte {position} does not begin a record")
        if wire_type == DELIMITED:
            length, body = decode_varint(data, after_tag)
            return tag, after_tag, body, length
        if wire_type == VARINT:
            return tag, after_tag, after_tag, decode_varint(data, after_tag)[1] - after_tag
    except IndexError:
        raise FramingError(f"the number after byte {position} has no end") from None
    return tag, after_tag, after_tag, {FIXED64: 8, FIXED32: 4}.get(wire_type, 0)
