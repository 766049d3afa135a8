"""Checking and writing the fields of a ModelProto that a `Model` lets its caller change."""

import numbers
from typing import Any

from .._errors import OnnxIOError
from .._schema.messages import Proto, text
from .._tensors.arrays import utf8


def checked_value(value: object, kind: type, where: str) -> int | bytes:
    """The value as protobuf takes it for a field of that kind, `str` or `int`."""
    if kind is str and isinstance(value, str):
        return utf8(value, where)
    if kind is int and isinstance(value, numbers.Integral) and not isinstance(value, bool):
        if not 0 <= int(value) < 2**63:
            raise OnnxIOError(f"{where}: {value} is not a version, from 0 to 2**63 - 1")
        return int(value)
    raise OnnxIOError(f"{where}: expected {kind.__name__}, not {type(value).__name__}")


def read_opsets(model: Proto) -> dict[str, int]:
    return {text(opset.domain): opset.version for opset in model.opset_import}


def write_opsets(model: Proto, opsets: dict[str, int], name: str) -> None:
    _write_pairs(model.opset_import, ("domain", "version"), opsets, int, f"{name}: opset")


def write_metadata(model: Proto, metadata: dict[str, str], name: str) -> None:
    _write_pairs(model.metadata_props, ("key", "value"), metadata, str, f"{name}: metadata")


def _write_pairs(
    pairs: Proto, fields: tuple[str, str], wanted: dict[str, Any], kind: type, subject: str
) -> None:
    """Make a list of key-value messages agree with a dict. Unchanged ones keep their bytes."""
    key_field, value_field = fields
    by_key: dict[str, list[Proto]] = {}
    for index in reversed(range(len(pairs))):
        if (key := text(getattr(pairs[index], key_field))) in wanted:
            by_key.setdefault(key, []).append(pairs[index])
        else:
            del pairs[index]
    for key, value in wanted.items():
        where = f"{subject} {key!r}"
        same_key = by_key.get(key, [])
        stored = getattr(same_key[0], value_field) if same_key else None  # the last one counts
        if stored is None or value != (text(stored) if kind is str else stored):
            checked = checked_value(value, kind, where)
            for pair in same_key or [pairs.add(**{key_field: checked_value(key, str, where)})]:
                setattr(pair, value_field, checked)
