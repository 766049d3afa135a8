"""The differences between two models. Where and how the weights are stored is not one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .._model.model import Model, current_skeleton
from .._model.value_types import read_type
from .._schema.element_types import BY_NAME
from .._schema.messages import Proto, copy_of, text
from .._storage.external_data import sha1
from .._tensors.arrays import clear_data
from .._tensors.tensor import Tensor, raw_data
from .._tensors.traversal import function_label, node_label, tensors_in
from .compare import measure_deviation

_SHOWN_CHARACTERS = 80
_TENSOR_PREFIX = "tensor "
_ORDERED_FIELDS = ("node", "input", "output")


@dataclass(frozen=True)
class Difference:
    place: str
    change: str
    largest_difference: float | None = None


def compare_models(first: Model, second: Model, atol: float) -> list[Difference]:
    differences = list(_compare_messages("", _structure(first), _structure(second)))
    others = second.tensors()
    for place, tensor in first.tensors().items():
        if place in others:
            differences += _compare_tensors(_TENSOR_PREFIX + place, tensor, others[place], atol)
    return differences


def summarize(differences: list[Difference]) -> dict[str, Any]:
    """The numbers of differences in the structure and in the tensors, and the largest."""
    tensors = [each for each in differences if each.place.startswith(_TENSOR_PREFIX)]
    measured = [each for each in tensors if each.largest_difference is not None]
    worst = max(measured, key=lambda each: each.largest_difference or 0.0, default=None)
    return {
        "structure": len(differences) - len(tensors),
        "tensors": len(tensors),
        "largest_difference": worst and worst.largest_difference,
        "largest_in": worst and worst.place.removeprefix(_TENSOR_PREFIX),
    }


def _compare_tensors(place: str, first: Tensor, second: Tensor, atol: float) -> list[Difference]:
    changes, largest = [], None
    if (first.element_type, first.shape) != (second.element_type, second.shape):
        changes.append(" -> ".join(f"{t.element_type}{list(t.shape)}" for t in (first, second)))
    if not {first.element_type, second.element_type} <= BY_NAME.keys():
        # A type from a later ONNX has no values to measure.
        if not changes and sha1([raw_data(first)]) != sha1([raw_data(second)]):
            changes.append("the bytes differ")
    elif first.shape == second.shape:
        largest, outside = measure_deviation(first, second, atol=atol)
        if outside or changes:
            changes.append(f"largest difference {largest:g} ({outside} of {first.size} differ)")
    return [Difference(place, "; ".join(changes), largest)] if changes else []


def _structure(model: Model) -> Proto:
    """The skeleton without what `_compare_tensors` looks at, and without the layout."""
    skeleton = current_skeleton(model)
    for entry in tensors_in(skeleton):
        clear_data(entry.proto)
        for field in ("dims", "data_type", "external_data", "data_location"):
            entry.proto.ClearField(field)
    return skeleton


def _compare_messages(path: str, first: Proto, second: Proto) -> Iterator[Difference]:
    if first.SerializeToString() == second.SerializeToString():
        return
    if first.DESCRIPTOR.name == "TypeProto" and read_type(first) != read_type(second):
        yield Difference(path, f"{read_type(first)} -> {read_type(second)}")
        return
    fields = dict.fromkeys(field for proto in (first, second) for field, _ in proto.ListFields())
    for field in fields:
        place = f"{path}.{field.name}".lstrip(".")
        left, right = getattr(first, field.name), getattr(second, field.name)
        if field.message_type is None:
            if repr(left) != repr(right):  # under which NaN equals NaN
                yield Difference(place, _change(repr(left), repr(right)))
        elif hasattr(left, "ListFields"):
            yield from _compare_messages(place, left, right)
        else:
            yield from _compare_lists(place, left, right, field.name in _ORDERED_FIELDS)
    if _unknown_fields(first) != _unknown_fields(second):
        yield Difference(path or "model", "fields that onnx-io does not know differ")


def _compare_lists(path: str, first: Proto, second: Proto, ordered: bool) -> Iterator[Difference]:
    left, right = _by_label(first), _by_label(second)
    for label, item in (left | right).items():
        place = f"{path}[{label}]"
        if label in left and label in right:
            yield from _compare_messages(place, left[label], right[label])
        else:
            detail = f" ({text(item.op_type)})" if item.DESCRIPTOR.name == "NodeProto" else ""
            yield Difference(place, ("removed" if label in left else "added") + detail)
    if ordered and [name for name in left if name in right] != [n for n in right if n in left]:
        yield Difference(path, "the order differs")


def _by_label(items: Proto) -> dict[str, Proto]:
    found: dict[str, Proto] = {}
    for index, item in enumerate(items):
        label = _label(item) or str(index)
        found[f"{label}#{index}" if label in found else label] = item
    return found


def _label(item: Proto) -> str:
    match item.DESCRIPTOR.name:
        case "NodeProto":
            return node_label(item)
        case "FunctionProto":
            return function_label(item.domain, item.name, item.overload)
        case "OperatorSetIdProto":
            return text(item.domain) or "ai.onnx"
        case "SparseTensorProto":
            return text(item.values.name)
        case "StringStringEntryProto":
            return text(item.key)
    return text(getattr(item, "name", ""))


def _unknown_fields(proto: Proto) -> bytes:
    rest = copy_of(proto)
    for field, _ in rest.ListFields():
        rest.ClearField(field.name)
    return bytes(rest.SerializeToString())


def _change(old: str, new: str) -> str:
    """Long values are shown from a little before the place where they part."""
    shared = next((n for n, char in enumerate(old) if char != new[n : n + 1]), len(old))
    start = shared - _SHOWN_CHARACTERS // 4 if shared > _SHOWN_CHARACTERS * 3 // 4 else 0
    stop = start + _SHOWN_CHARACTERS
    return " -> ".join(
        "..." * (start > 0) + value[start:stop] + "..." * (len(value) > stop)
        for value in (old, new)
    )
