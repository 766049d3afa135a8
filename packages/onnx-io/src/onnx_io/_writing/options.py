"""The layout options of `save`, checked."""

import numbers
import os
import re
from dataclasses import dataclass

from .._errors import OnnxIOError
from .._storage.paths import path_text
from .._tensors.inline import MIN_EXTERNAL_BYTES


@dataclass(frozen=True)
class SaveOptions:
    external: bool | None  # None leaves each weight where it is
    data_name: str | None
    shard_size: float | None
    size_threshold: float


def check_options(
    name: str, external_data: object, shard_size: float | None, size_threshold: float | None
) -> SaveOptions:
    """`name` is the destination's, for messages."""
    data_name = None
    if isinstance(external_data, str | os.PathLike):
        data_name, external_data = _checked_data_name(name, path_text(external_data)), True
    if external_data not in (None, True, False):
        raise OnnxIOError(
            f"{name}: external_data is True, False, None or a file name, not {external_data!r}"
        )
    sizes = {"shard_size": (shard_size, 1), "size_threshold": (size_threshold, 0)}
    for option, (size, least) in sizes.items():
        if size is None:
            continue
        if not (isinstance(size, numbers.Real) and size >= least):
            raise OnnxIOError(f"{name}: {option} is a number of bytes, not {size!r}")
        if external_data is not None and not external_data:
            raise OnnxIOError(
                f"{name}: shards and size_threshold are for external data; drop external_data=False"
            )
        external_data = True
    if data_name and shard_size:
        raise OnnxIOError(f"{name}: a fixed name is for one data file; drop it or the shard size")
    # An empty tensor stays inline: to onnx, a length of 0 means the rest of the file.
    threshold = MIN_EXTERNAL_BYTES if size_threshold is None else max(size_threshold, 1)
    external = None if external_data is None else bool(external_data)
    return SaveOptions(external, data_name, shard_size, threshold)


def _checked_data_name(name: str, data_name: str) -> str:
    # A location is UTF-8, so it cannot hold the surrogates that stand for other bytes.
    match = re.fullmatch(r"(?:\./)?([^/\\\ud800-\udfff]+)", data_name)
    if not match or match[1] in (".", ".."):
        raise OnnxIOError(
            f"{name}: external_data is the name of a file beside the model, such as "
            f"'weights.bin', not {data_name!r}"
        )
    return match[1]
