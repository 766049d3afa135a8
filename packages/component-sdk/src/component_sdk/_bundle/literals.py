"""Writes a live object as code that makes an equal one."""

import enum
import math
import pathlib
import re
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any

from component_sdk._ir.object_digest import Unreducible, is_tensor, reduced

_PLAIN_TYPES = (bool, int, float, complex, str, bytes, range)


class NoLiteral(Exception):
    """The value cannot be written as code."""


class Writer:
    """Takes objects apart as `pickle` does, so no constructor or `__post_init__` runs twice."""

    def __init__(
        self, name_of_own: Callable[[Any], str | None] | None = None, limit: float = math.inf
    ) -> None:
        """`name_of_own` names a class of the user's file; without it, only plain data goes."""
        self._name_of_own, self._characters_left = name_of_own, limit
        self.mutables: dict[int, Any] = {}
        self.has_shared_parts = False
        """Whether a mutable object is in the value twice, which the code would make two of."""

    def write(self, value: Any) -> str:
        try:
            return self._code(value)
        except (Unreducible, RecursionError, ValueError):
            raise NoLiteral from None

    def _code(self, value: Any) -> str:
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or kind in _PLAIN_TYPES:
            self._spend(len(value) if kind in (str, bytes) else 4)
            return repr(value)
        self._spend(2)
        if _is_mutable(value):
            self.has_shared_parts |= id(value) in self.mutables
            self.mutables[id(value)] = value
        if kind is list:
            return f"[{self._listed(value)}]"
        if kind is tuple:
            return f"({self._listed(value)}{',' * (len(value) == 1)})"
        if kind in (set, frozenset):
            return f"{kind.__name__}([{', '.join(sorted(map(self._code, value)))}])"
        if kind is dict:
            return "{" + ", ".join(": ".join(map(self._code, pair)) for pair in value.items()) + "}"
        if self._name_of_own is None:
            raise NoLiteral
        return self._portable(value) or self._object(value)

    def _portable(self, value: Any) -> str | None:
        """Types whose pickles use private names, which another release may lack."""
        kind = type(value)
        if isinstance(value, pathlib.Path) and kind.__module__.startswith("pathlib"):
            return f"{_module('pathlib')}.Path({value.as_posix()!r})"
        if kind is re.Pattern:
            return f"{_module('re')}.compile({self._listed([value.pattern, int(value.flags)])})"
        if (
            kind.__module__ == "numpy"
            and getattr(getattr(value, "dtype", ""), "kind", "O") in "biufU"
        ):
            self._spend(value.size)
            data = f"{self._code(value.ravel().tolist())}, {value.dtype.str!r}"
            scalar = "" if kind.__name__ == "ndarray" else "[()]"
            return f"{_module('numpy')}.array({data}).reshape({value.shape}){scalar}"
        if is_tensor(value):
            raise NoLiteral
        return None

    def _object(self, value: Any) -> str:
        if isinstance(value, types.ModuleType):
            return _module(value.__name__)
        if isinstance(value, type | types.FunctionType):
            return self._global(value, value.__qualname__)
        if isinstance(value, enum.Enum):
            return f"{self._code(type(value))}({self._code(value.value)})"
        # A copy would lose a logger's settings, and a sentinel's identity.
        if type(value) is object or type(value).__module__ == "logging":
            raise NoLiteral
        parts = reduced(value)
        if isinstance(parts, str):
            return self._global(value, parts)
        if all(part is None for part in parts[2:]):
            return f"{self._code(parts[0])}({self._listed(parts[1])})"
        return f"{_module('copy')}._reconstruct(None, None, {self._listed(parts)})"

    def _global(self, value: Any, name: str) -> str:
        assert self._name_of_own is not None
        if own := self._name_of_own(value):
            return own
        module = getattr(value, "__module__", None) or type(value).__module__
        # The shortest public path, for `pathlib._local.Path` exists only in some versions.
        for home in (module.partition(".")[0], module):
            found: Any = sys.modules.get(home)
            for attribute in name.split("."):
                found = getattr(found, "__dict__", {}).get(attribute)
            if found is value:
                return f"{_module(home)}.{name}"
        raise NoLiteral

    def _listed(self, values: Iterable[Any]) -> str:
        return ", ".join(map(self._code, values))

    def _spend(self, characters: int) -> None:
        self._characters_left -= characters
        if self._characters_left < 0:
            raise NoLiteral


def plain_literal(value: Any) -> str | None:
    """Code for a value that is made of Python's own types alone."""
    try:
        return Writer().write(value)
    except NoLiteral:
        return None


def _module(name: str) -> str:
    return ".".join([f"__import__({name!r})", *name.split(".")[1:]])


def _is_mutable(value: Any) -> bool:
    if isinstance(value, enum.Enum | type | types.FunctionType | types.ModuleType):
        return False
    hashing: object = type(value).__hash__
    has_state = hashing is object.__hash__ and getattr(value, "__dict__", None)
    return hashing is None or bool(has_state)
