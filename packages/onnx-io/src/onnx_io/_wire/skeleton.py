"""Taking large tensor data out of a serialized message, and splicing it back.

What remains is the *skeleton*: a small, valid message for protobuf's own parser, in which a
placeholder stands for each piece of data. A placeholder is 32 ASCII characters. Those are also
valid as packed floats, doubles and varints, so it can stand in any field that holds tensor data.
"""

import bisect
import copy
import os
import sys
from collections.abc import Callable

from .._schema.messages import CLASSES, MAX_MESSAGE_BYTES, MAX_MESSAGE_DEPTH
from .scanner import DELIMITED, FramingError, Piece, Scanner, encode_varint, occurrences
from .sources import MemorySource, Source, Span, in_memory

PLACEHOLDER_BYTES = 32
DATA_FIELDS = ("raw_data", "float_data", "double_data", "int32_data", "int64_data", "uint64_data")

_DATA = "data"
# Where to give up scanning a message that lists millions of numbers, one to a record.
_MAX_SCALARS_SCANNED = {
    "AttributeProto": 256,
    "TensorProto": 256,
    "MapProto": 256,
    "ModelProto": 100_000,
}

TOO_DEEP = (
    f"its nesting is past the limit of {MAX_MESSAGE_DEPTH} nested messages "
    "(30 nested subgraphs always fit)"
)


class LimitExceeded(FramingError):
    """The bytes may be a message, but not one that protobuf would parse."""


def _routes() -> dict[str, dict[int, str]]:
    """For each message, what the records that can be entered hold, by tag."""
    routes = {
        name: {
            field.number << 3 | DELIMITED: field.message_type.name
            for field in message.DESCRIPTOR.fields
            if field.message_type
        }
        for name, message in CLASSES.items()
    }
    fields = CLASSES["TensorProto"].DESCRIPTOR.fields_by_name
    routes["TensorProto"] |= {fields[name].number << 3 | DELIMITED: _DATA for name in DATA_FIELDS}
    return routes


_ROUTES = _routes()


class _Rewriter:
    """Copies a serialized message with its tensor data replaced, and corrects the lengths.

    `replace_data` appends what stands for a range to the pieces, and gives its length. Only the
    records that are `wanted` are entered: by default, the large ones.
    """

    def __init__(
        self,
        source: Source,
        replace_data: Callable[[int, int, list[Piece]], int],
        wanted: Callable[[int, int], bool] | None = None,
    ) -> None:
        self._size, self._scanner = source.size, Scanner(source)
        self._replace_data, self._wanted = replace_data, wanted

    def rewrite(self, message: str) -> list[Piece]:
        pieces: list[Piece] = []
        self._enter(message, 0, self._size, 0, pieces)
        return pieces

    def _enter(self, message: str, position: int, end: int, depth: int, pieces: list[Piece]) -> int:
        """Append the pieces of one message, and give its new length."""
        if depth > MAX_MESSAGE_DEPTH:
            raise LimitExceeded(TOO_DEEP)
        scanner, wanted = self._scanner, self._wanted
        routes, new_length = _ROUTES[message], end - position
        records = scanner.records(
            position, end, not wanted, _MAX_SCALARS_SCANNED.get(message, sys.maxsize)
        )
        for tag, length_at, body, stop in records:
            if tag in routes and (not wanted or wanted(body, stop)):
                pieces.append(scanner.piece(position, length_at))
                slot = len(pieces)
                pieces.append(b"")
                if routes[tag] is _DATA:
                    length = self._replace_data(body, stop, pieces)
                else:
                    length = self._enter(routes[tag], body, stop, depth + 1, pieces)
                if length == stop - body:
                    pieces[slot] = scanner.piece(length_at, body)
                else:
                    pieces[slot] = prefix = encode_varint(length)
                    new_length += len(prefix) + length - (stop - length_at)
                position = stop
        if position < end:
            pieces.append(scanner.piece(position, end))
        return new_length


def check_framing(source: Source, message: str) -> None:
    """Enter every record, to raise the FramingError that says where protobuf gave up."""
    _Rewriter(source, lambda start, end, _: end - start, lambda start, end: True).rewrite(message)


def is_tensor_data(span: Span) -> bool:
    """Whether a span of a serialized model is preceded by the header of a data field its size."""
    length = encode_varint(span.length)
    start = span.offset - 1 - len(length)
    if start < 0:
        return False
    header = span.source.read(start, 1 + len(length))
    return _ROUTES["TensorProto"].get(header[0]) is _DATA and header[1:] == length


class DeferredData:
    """The spans of tensor data that the placeholders of one skeleton stand for."""

    def __init__(self) -> None:
        # Random, so that no file can hold a placeholder of its own.
        self._prefix = os.urandom(12).hex().encode()
        self._count = 0
        self._spans: dict[bytes, Span] = {}

    def __bool__(self) -> bool:
        return bool(self._spans)

    def copy(self) -> "DeferredData":
        """The same placeholders, in a table of its own."""
        other = copy.copy(self)
        other._spans = dict(self._spans)
        return other

    def add(self, span: Span) -> bytes:
        """Give the placeholder that stands for the span from now on."""
        self._count += 1
        placeholder = b"%s%08x" % (self._prefix, self._count)
        self._spans[placeholder] = span
        return placeholder

    def get(self, data: bytes) -> Span | None:
        return self._spans.get(data) if len(data) == PLACEHOLDER_BYTES else None

    def discard(self, data: bytes) -> None:
        self._spans.pop(data, None)

    def extract(self, source: Source, message: str) -> bytes:
        """The skeleton of a serialized message."""

        def defer(start: int, end: int, pieces: list[Piece]) -> int:
            pieces.append(self.add(Span(source, start, end - start)))
            return PLACEHOLDER_BYTES

        pieces = _Rewriter(source, defer).rewrite(message)
        if sum([piece.length for piece in pieces if isinstance(piece, Span)]) > MAX_MESSAGE_BYTES:
            raise LimitExceeded("its size is past the limit of 2 GiB, tensor data aside")
        return b"".join(
            [source.peek(p.offset, p.length) if isinstance(p, Span) else p for p in pieces]
        )

    def splice(self, skeleton: bytes, message: str) -> list[Span]:
        """A serialized skeleton with its data back in place."""
        placeholders = list(occurrences(skeleton, self._prefix))
        if not placeholders:
            return [in_memory(skeleton)]

        def placeholders_in(start: int, end: int) -> list[int]:
            return placeholders[
                bisect.bisect_left(placeholders, start) : bisect.bisect_left(placeholders, end)
            ]

        def restore(start: int, end: int, pieces: list[Piece]) -> int:
            # Protobuf joins the chunks of a packed field, so a placeholder may not be alone.
            length = end - start
            for placeholder in placeholders_in(start, end):
                span = self._spans[skeleton[placeholder : placeholder + PLACEHOLDER_BYTES]]
                pieces += skeleton[start:placeholder], span
                start, length = (
                    placeholder + PLACEHOLDER_BYTES,
                    length + span.length - PLACEHOLDER_BYTES,
                )
            pieces.append(skeleton[start:end])
            return length

        source = MemorySource.of(skeleton)
        rewriter = _Rewriter(source, restore, lambda start, end: bool(placeholders_in(start, end)))
        pieces = rewriter.rewrite(message)
        return [piece if isinstance(piece, Span) else in_memory(piece) for piece in pieces if piece]
