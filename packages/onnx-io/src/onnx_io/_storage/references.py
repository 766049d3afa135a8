"""Remembering which version of a file the references in a caller's ModelProto were made for.

`to_proto(weights=False)` hands out (location, offset, length) references. If the file is then
replaced, the same offsets hold other bytes, and `save` must not copy those. A reference has no
field for a version that onnx, onnx-ir and onnxruntime would all keep, so the spelling of the
location serves as one: this process calls the first version of a file `model.onnx`, and later
ones `./model.onnx`, `././model.onnx` and so on, which every reader takes for the same path.
"""

import itertools
from typing import NamedTuple

from .._errors import OnnxIOError
from .files import FileSource, FileVersion


class _Target(NamedTuple):
    location: str  # without the prefix that tells versions apart
    version: FileVersion


# By resolved folder, then by the location as it was handed out.
_targets: dict[str, dict[str, _Target]] = {}
# The model file that a proto was last saved over, kept open so that it can be saved again.
_last_replaced: FileSource | None = None


def issue(folder: str, location: str, file: FileSource) -> str:
    """The spelling of `location` that stands for this version of the file."""
    targets, target = _targets.setdefault(folder, {}), _Target(location, file.version)
    spellings = (_prefix(number) + location for number in itertools.count())
    return next(each for each in spellings if targets.setdefault(each, target) == target)


def _prefix(number: int) -> str:
    """The number in binary, so that the prefix stays short."""
    return "".join("./" if digit == "1" else ".//" for digit in f"{number:b}".lstrip("0"))


def was_issued(folder: str, location: str) -> bool:
    return location in _targets.get(folder, {})


def without_prefix(folder: str, location: str) -> str:
    return _targets[folder][location].location if was_issued(folder, location) else location


def resolve(folder: str, location: str, current: FileSource) -> FileSource:
    """The version that a proto's location stands for, given the file that is there now."""
    target = _targets.get(folder, {}).get(location)
    if target is None or target.version == current.version:
        return current
    current.release()
    if (replaced := _last_replaced) and replaced.version == target.version:
        return replaced.duplicate()
    raise OnnxIOError(
        f"{current.name}: the file has changed since to_proto(weights=False) referred to it; "
        "load the model and call that again"
    )


def before_replacing(folder: str, location: str, file: FileSource) -> None:
    """Note that a proto is about to be saved over the model file that it refers into."""
    global _last_replaced
    if was_issued(folder, location):
        _last_replaced = file.duplicate()
    else:
        # The proto came from another process, and so may the next. Its version is not known.
        _targets.setdefault(folder, {})[location] = _Target(location, file.version)


def after_appending(folder: str, old: FileVersion, new: FileVersion) -> None:
    """Note that a file was replaced by one that begins with the same bytes."""
    targets = _targets.get(folder, {})
    for location, target in list(targets.items()):
        if target.version == old:
            targets[location] = target._replace(version=new)
