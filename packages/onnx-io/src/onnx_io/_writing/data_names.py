"""The names that a save gives to a model's data files."""

import os
import re
import zlib

# Ours, those of version 0.1 ("model.onnx.1.data"), and Hugging Face's ("model.onnx_data").
_SUFFIX = r"(\.(?P<version>[0-9a-f]{12})|\.\d+)?(-\d{5,}-of-\d{5,})?\.data|_data(_\d+)?"


class DataNames:
    """The data files that are named after one model file."""

    def __init__(self, model_name: str) -> None:
        # A location is UTF-8, and a backslash in it is a separator.
        self._stem = model_name.encode(errors="replace").decode().replace("\\", "_")
        self._pattern = re.compile(f"{re.escape(self._stem)}(?:{_SUFFIX})")

    def __contains__(self, name: str) -> bool:
        return bool(self._pattern.fullmatch(name))

    def plain(self, count: int) -> list[str]:
        """`model.onnx.data`, or `model.onnx-00001-of-00003.data` and so on."""
        return _shard_names(self._stem, count)

    def versioned(self, count: int) -> list[str]:
        """Names that were never used before, such as `model.onnx.3fa94c01b2d7.data`."""
        return _shard_names(f"{self._stem}.{_with_check_digits(os.urandom(4).hex())}", count)

    def is_versioned(self, name: str) -> bool:
        """Whether `versioned` made the name. A user's date or commit in that place fails."""
        match = self._pattern.fullmatch(name)
        version = match and match["version"]
        return bool(version and version == _with_check_digits(version[:8]))


def _with_check_digits(digits: str) -> str:
    return f"{digits}{zlib.crc32(digits.encode()) & 0xFFFF:04x}"


def _shard_names(stem: str, count: int) -> list[str]:
    if count == 1:
        return [f"{stem}.data"]
    return [f"{stem}-{index + 1:05}-of-{count:05}.data" for index in range(count)]
