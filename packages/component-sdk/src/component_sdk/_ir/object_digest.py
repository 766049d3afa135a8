"""A digest of any object's state, which is the same in the script and in a task's process."""

import copyreg
import hashlib
import sys
import types
from collections.abc import Iterable
from typing import Any

_SCALARS = (type(None), bool, int, float, complex, str)


class Unreducible(Exception):
    """The object cannot be taken apart as `pickle` and `copy` do."""


def reduced(value: Any) -> Any:
    """A global's name, or the five parts that make the object again."""
    try:
        reducer: Any = copyreg.dispatch_table.get(type(value))
        parts = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(parts, str):
            return parts
        make, arguments, state, items, pairs = [*parts] + [None] * (5 - len(parts))
        return make, arguments, state, items and list(items), pairs and list(pairs)
    except Exception:
        raise Unreducible from None


def is_library(module: str | None) -> bool:
    """Whether a module is Python's own or an installed one."""
    top = (module or "builtins").partition(".")[0]
    file = getattr(sys.modules.get(module or top), "__file__", None) or ""
    return top in sys.stdlib_module_names or top == "component_sdk" or "-packages" in file


def is_tensor(value: Any) -> bool:
    """A tensor's pickle holds its address in memory, so it needs a way of its own."""
    torch = sys.modules.get("torch")
    return isinstance(value, getattr(torch, "Tensor", ()))


def object_digest(value: Any) -> str:
    """A library's object that cannot be pickled, such as a client, counts by its type alone."""
    try:
        return _Digester().visit(value, strict=False).hex()
    except RecursionError:
        return type(value).__name__


class _Digester:
    def __init__(self) -> None:
        self._digests: dict[int, bytes] = {}
        self._kept_alive: list[Any] = []  # so that no id is used twice

    def visit(self, value: Any, *, strict: bool) -> bytes:
        kind = type(value)
        if kind in _SCALARS:
            return _hash(hex(value) if kind is int else ascii(value))
        if id(value) not in self._digests:
            self._kept_alive.append(value)
            self._digests[id(value)] = b"cycle"
            try:
                self._digests[id(value)] = _hash(kind.__name__, self._parts(value, strict))
            except Unreducible:
                del self._digests[id(value)]
                if strict:
                    raise
                return _hash(kind.__name__)
        return self._digests[id(value)]

    def _parts(self, value: Any, strict: bool) -> list[bytes]:
        def each(items: Iterable[Any], strict: bool = strict) -> list[bytes]:
            return [self.visit(item, strict=strict) for item in items]

        kind = type(value)
        if kind in (bytes, bytearray):
            return [value]
        if kind in (list, tuple):
            return each(value)
        if kind in (set, frozenset):
            return sorted(each(value))
        if kind is dict:  # one that was filled from a set has another order in each process
            return sorted(each(value.items()))
        if isinstance(value, type | types.ModuleType):
            return each([value.__name__])
        if kind.__module__ == "logging":  # its name and handlers are those of its process
            return []
        if kind is types.FunctionType:
            return each([value.__name__, *([] if is_library(value.__module__) else _bound(value))])
        if is_tensor(value):
            return each([str(value.dtype), tuple(value.shape), _tensor_bytes(value)])
        return each([reduced(value)], strict or is_library(kind.__module__))


def _bound(function: types.FunctionType) -> list[Any]:
    try:
        return [function.__defaults__, *(cell.cell_contents for cell in function.__closure__ or ())]
    except ValueError:  # a cell that is not yet filled
        return []


def _tensor_bytes(tensor: Any) -> bytes:
    try:
        flat = tensor.detach().cpu().contiguous().flatten()
        return bytes(flat.view(sys.modules["torch"].uint8).numpy())
    except (RuntimeError, TypeError, NotImplementedError):
        raise Unreducible from None


def _hash(label: str, parts: Iterable[bytes] = ()) -> bytes:
    digest = hashlib.blake2b(label.encode(), digest_size=16)
    for part in parts:
        digest.update(part)
    return digest.digest()
