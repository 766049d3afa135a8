"""Telling whether a file is an ONNX model, and saying what it is if not."""

import itertools
import json
import re

from .._schema.messages import CLASSES
from .._wire.scanner import DELIMITED, VARINT, FramingError, RecordOverrun, Scanner
from .._wire.skeleton import LimitExceeded
from .._wire.sources import Source

_HEAD_BYTES = 1024
_SHOWN_BYTES = 100
_RECORDS_SAMPLED = 100

GIT_LFS = "is a Git LFS pointer, not the file that it stands for; fetch that with `git lfs pull`"
HTML_PAGE = "is an HTML page; download the file itself, not the page about it"
_TEXT_MODEL = "is a text-format model; convert it to binary with onnx.load and onnx.save"
_ARCHIVE = "; unpack it first"
_OTHER_FORMAT = ", not ONNX"

_BINARY_FORMATS = {
    rb"PK\x03\x04.*data\.pkl": "is a PyTorch checkpoint (a zip archive); export it to ONNX first",
    rb"PK(\x03\x04|\x05\x06)": "is a zip archive or a PyTorch checkpoint" + _OTHER_FORMAT,
    rb"\x80[\x02-\x05]": "is a pickle, such as an old PyTorch checkpoint" + _OTHER_FORMAT,
    rb"\x1f\x8b": "is compressed with gzip" + _ARCHIVE,
    rb"\x28\xb5\x2f\xfd": "is compressed with zstd" + _ARCHIVE,
    rb"\xfd7zXZ": "is compressed with xz" + _ARCHIVE,
    rb"BZh\d1AY": "is compressed with bzip2" + _ARCHIVE,
    rb".{257}ustar": "is a tar archive" + _ARCHIVE,
    rb'.{4}\0{4}\{"': "is a safetensors file" + _OTHER_FORMAT,
    rb".{4}ORTM": "is in onnxruntime's own ORT format" + _OTHER_FORMAT,
    rb".{4}TFL3": "is a TensorFlow Lite model" + _OTHER_FORMAT,
    rb"GGUF": "is a GGUF file" + _OTHER_FORMAT,
    rb"\x89HDF": "is an HDF5 file" + _OTHER_FORMAT,
    rb"\x93NUMPY": "is a NumPy array" + _OTHER_FORMAT,
    rb"(\xef\xbb\xbf|\xff\xfe)\x08": "was damaged by being saved as text: it begins with a BOM",
}
# Each must match from the start of the file, and no control code of a binary may come first.
_TEXT_FORMATS = {
    r"version https://(git-lfs|hawser)": GIT_LFS,
    r"(?i)(<[^\0-\b]*?)?<(!doctype html|html|head|body)\b": HTML_PAGE,
    r'(?i)[^\0-\b]*?\b((ir_?version|opset_?import|op_?type)"?\s*:|graph"?:?\s*\{)': _TEXT_MODEL,
}

_GRAPH_TAG = CLASSES["ModelProto"].GRAPH_FIELD_NUMBER << 3 | DELIMITED
_MODEL_TAGS = {
    field.number << 3 | (VARINT if field.type == field.TYPE_INT64 else DELIMITED)
    for field in CLASSES["ModelProto"].DESCRIPTOR.fields
}
# How writers begin a file: a model with its IR version, a tensor with its dims or its type.
_FIRST_BYTES = {"ModelProto": rb"\x08([\x01-\x40]|\Z)", "TensorProto": rb"[\x08\x10]"}


def _head(source: Source) -> bytes:
    return source.read(0, min(source.size, _HEAD_BYTES))


def recognise_text(source: Source) -> str | None:
    """The cause, if the file is one of the texts that downloads leave in a binary's place."""
    head = _head(source)
    text = head.decode(json.detect_encoding(head), "replace").lstrip()
    matches = (cause for pattern, cause in _TEXT_FORMATS.items() if re.match(pattern, text))
    return next(matches, None)


def is_model(source: Source) -> bool:
    """Whether the top-level records are those of a model. Nothing inside them is read."""
    try:
        return _first_tags(source).count(_GRAPH_TAG) in (1, 2)  # protobuf merges a second
    except FramingError:
        return False


def begins_like_model(source: Source) -> bool:
    """True of a model that is damaged or cut short, too."""
    return is_model(source) or _has_expected_header(source, "ModelProto")


def _first_tags(source: Source) -> list[int]:
    records = Scanner(source).records(0, source.size, max_scalars=_RECORDS_SAMPLED)
    return [tag for tag, *_ in itertools.islice(records, _RECORDS_SAMPLED)]


def _has_expected_header(source: Source, message: str) -> bool:
    if not re.match(_FIRST_BYTES.get(message, rb"[\x0a\x10]"), _head(source)):
        return False
    try:
        records = Scanner(source).records(0, min(source.size, _HEAD_BYTES))
        return message != "ModelProto" or all(record[0] in _MODEL_TAGS for record in records)
    except FramingError as error:
        return isinstance(error, RecordOverrun)


def reject_other_formats(source: Source) -> None:
    """Refuse, before it is read to its end, a file that is a message only by chance.

    Text can be one: a run of one letter reads as that many unknown fields.
    """
    if _MODEL_TAGS.isdisjoint(_first_tags(source)):
        raise FramingError("it begins with none of a model's fields")


def explain(source: Source, message: str, error: Exception | None) -> str:
    """Why a file is not the message. With no error, it parsed but lacks what it must have."""
    if not source.size:
        return "the file is empty"
    head = _head(source)
    for pattern, cause in _BINARY_FORMATS.items():
        if re.match(pattern, head, re.DOTALL):
            return cause
    if text_cause := recognise_text(source):
        return text_cause
    if isinstance(error, LimitExceeded):
        return str(error)
    if _has_expected_header(source, message):
        if isinstance(error, RecordOverrun) and error.message_end == source.size:
            return cut_short(source.size, error.record_end)
        if error:
            return f"the file is damaged: {error}; {_beginning(head)}"
        if message == "ModelProto":
            return f"the model has no graph: it may be cut short; {_beginning(head)}"
    return f"is not an ONNX {message.removesuffix('Proto').lower()}; {_beginning(head)}"


def _beginning(head: bytes) -> str:
    return f"it begins {head[:_SHOWN_BYTES]!r}"


def cut_short(size: int, needed: int) -> str:
    return f"the file is cut short: it has {size} bytes, and should have at least {needed}"
