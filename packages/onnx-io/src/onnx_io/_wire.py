"""Protobuf's framing: finding the records of a message without reading what they hold."""

import sys
from collections.abc import Iterator

from ._sources import Source

VARINT, FIXED64, DELIMITED, GROUP_START, GROUP_END, FIXED32 = range(6)

# The first length that takes three bytes to write.
LARGE_RECORD_BYTES = 1 << 14

_MAX_HEADER_BYTES = 20  # a tag, then a length or a value
_FIRST_READ_BYTES = 512
_MAX_READ_BYTES = 1 << 20


class FramingError(Exception):
    """The bytes are not a protobuf message."""


class Overrun(FramingError):
    """A record runs past the end of the message that holds it."""

    def __init__(self, record_end: int, message_end: int) -> None:
        super().__init__(f"a record runs to byte {record_end}, past its parent's {message_end}")
        self.record_end = record_end
        self.message_end = message_end


def encode_varint(value: int) -> bytes:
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

    def _window(self, position: int) -> tuple[bytes, int, int]:
        """Bytes, their offset, and the offset below which they hold any header whole."""
        if not self._start <= position < self._stop:
            nearby = 0 <= position - self._stop < LARGE_RECORD_BYTES
            wanted = min(2 * len(self._data), _MAX_READ_BYTES) if nearby else 0
            length = min(max(wanted, _FIRST_READ_BYTES), self._source.size - position)
            self._data = self._source.read(position, length)
            if position + length == self._source.size:
                self._data += bytes(_MAX_HEADER_BYTES)
            self._start, self._stop = position, position + len(self._data) - _MAX_HEADER_BYTES
        return self._data, self._start, self._stop

    def records(
        self, position: int, end: int, *, large_only: bool = False, patience: int = sys.maxsize
    ) -> Iterator[tuple[int, int, int, int]]:
        """Each record's tag, and the offsets after its tag, of its body and after its body.

        The scan stops early after `patience` records that are neither yielded nor small and
        delimited: a list of a million numbers is better left to protobuf.
        """
        open_groups = 0
        while position < end and patience:
            data, base, stop = self._window(position)
            index, limit = position - base, min(stop, end) - base
            if large_only:
                # The hot loop: a one-byte tag, then a length of one or two bytes.
                while index < limit and data[index] & 0x87 == DELIMITED:
                    length = data[index + 1]
                    if length < 0x80:
                        index += length + 2
                    elif data[index + 2] < 0x80:
                        index += length + (data[index + 2] << 7) - 125
                    else:
                        break
                position = base + index
                if index >= limit:
                    continue
            tag, after_tag, body, length = _header(data, index, position)
            position = base + body + length
            if position > end:
                break
            wire_type = tag & 7
            if wire_type in (GROUP_START, GROUP_END):
                open_groups += 1 if wire_type == GROUP_START else -1
                if open_groups < 0:
                    raise FramingError(f"byte {position - 1} ends a group that was not begun")
            if open_groups or (large_only and length < LARGE_RECORD_BYTES):
                patience -= 1
            else:
                yield tag, base + after_tag, base + body, position
        if position > end:
            raise Overrun(position, end)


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
