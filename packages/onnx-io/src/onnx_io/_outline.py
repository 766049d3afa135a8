"""Cutting large tensor data out of a serialized message, and splicing it back.

What remains, the outline, is a valid message for protobuf's own parser, with a marker in place
of each cut. A marker is 32 ASCII characters: those are also valid as floats, doubles and varints,
and are serialized back unchanged, so a marker stands in the very field that it was cut from.
"""

import bisect
import os
import sys
from collections.abc import Callable

from ._schema import CLASSES, MAX_MESSAGE_DEPTH
from ._sources import Source, Span, in_memory
from ._wire import DELIMITED, FramingError, Scanner, encode_varint, occurrences

MARKER_BYTES = 32
DATA_FIELDS = ("raw_data", "float_data", "double_data", "int32_data", "int64_data", "uint64_data")

_DATA = "data"
# These can hold millions of bare numbers, and then hold no tensor data to cut.
_PATIENCE = {"AttributeProto": 256, "TensorProto": 256, "MapProto": 256, "ModelProto": 100_000}

_Edit = tuple[int, int, Span]  # the range of the source that the span replaces


class TooDeep(FramingError):
    def __init__(self) -> None:
        super().__init__(
            f"its nesting is past the limit of {MAX_MESSAGE_DEPTH} nested messages "
            "(30 nested subgraphs always fit)"
        )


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


def _rewrite(
    source: Source,
    message: str,
    edit_data: Callable[[int, int], list[_Edit]],
    wanted: Callable[[int, int], bool] | None = None,
) -> list[Span]:
    """The source with its tensor data edited, and the lengths around the edits corrected.

    Only the records that are `wanted` are entered: by default, the large ones.
    """
    scanner = Scanner(source)
    edits: list[_Edit] = []

    def enter(message: str, start: int, end: int, depth: int) -> int:
        """Collect the edits inside a record, and give the bytes that they add to it."""
        if message == _DATA:
            found = edit_data(start, end)
            edits.extend(found)
            return sum([span.length - (stop - first) for first, stop, span in found])
        if depth > MAX_MESSAGE_DEPTH:
            raise TooDeep
        routes, growth = _ROUTES[message], 0
        records = scanner.records(
            start, end, large_only=not wanted, patience=_PATIENCE.get(message, sys.maxsize)
        )
        for tag, length_at, body, stop in records:
            if tag in routes and (not wanted or wanted(body, stop)):
                count = len(edits)
                inner_growth = enter(routes[tag], body, stop, depth + 1)
                if len(edits) > count:
                    length = encode_varint(stop - body + inner_growth)
                    edits.insert(count, (length_at, body, in_memory(length)))
                    growth += inner_growth + len(length) - (body - length_at)
        return growth

    enter(message, 0, source.size, 0)
    spans, position = [], 0
    for start, end, replacement in edits:
        if start > position:
            spans.append(Span(source, position, start - position))
        spans.append(replacement)
        position = end
    return [*spans, Span(source, position, source.size - position)]


def check_framing(source: Source, message: str) -> None:
    """Enter every record, to raise the FramingError that says where protobuf gave up."""
    _rewrite(source, message, lambda start, end: [], lambda start, end: True)


class Cuts:
    """The data that the markers of one outline stand for."""

    def __init__(self) -> None:
        # Random, so that no file can hold a marker of its own.
        self._prefix = os.urandom(12).hex().encode()
        self._spans: dict[bytes, Span] = {}

    def __bool__(self) -> bool:
        return bool(self._spans)

    def mark(self, span: Span) -> bytes:
        marker = b"%s%08x" % (self._prefix, len(self._spans))
        self._spans[marker] = span
        return marker

    def get(self, data: bytes) -> Span | None:
        return self._spans.get(data) if len(data) == MARKER_BYTES else None

    def cut(self, source: Source, message: str) -> list[Span]:
        """The outline of a serialized message."""

        def mark_range(start: int, end: int) -> list[_Edit]:
            return [(start, end, in_memory(self.mark(Span(source, start, end - start))))]

        return _rewrite(source, message, mark_range)

    def splice(self, outline: bytes, message: str) -> list[Span]:
        """A serialized outline with its data back in place."""
        markers = list(occurrences(outline, self._prefix))
        if not markers:
            return [in_memory(outline)]

        def markers_in(start: int, end: int) -> list[int]:
            return markers[bisect.bisect_left(markers, start) : bisect.bisect_left(markers, end)]

        def restore(start: int, end: int) -> list[_Edit]:
            return [
                (at, at + MARKER_BYTES, self._spans[outline[at : at + MARKER_BYTES]])
                for at in markers_in(start, end)
            ]

        source = in_memory(outline).source
        return _rewrite(source, message, restore, lambda start, end: bool(markers_in(start, end)))
