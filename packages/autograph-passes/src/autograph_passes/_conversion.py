"""From a function to its converted twin, cached by code object."""

import contextlib
import importlib
import sys
import warnings
import weakref
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType
from typing import Generic, TypeVar

from autograph_passes._errors import AutographWarning, ConversionError
from autograph_passes._source.compiling import (
    compile_like,
    enclosing_class,
    matches_source,
    nested_codes,
)
from autograph_passes._source.nodes import copy_tree
from autograph_passes._source.reading import Definition, read_definition
from autograph_passes._transformers import CONVERTED_MODULES, remove_shortcuts
from autograph_passes.passes import ALL, Pass
from autograph_passes.passes._pipeline import Rewritten, rewrite

V = TypeVar("V")

# The passes recurse over the syntax tree, and may be reached deep in the user's own recursion.
_EXTRA_FRAMES = 10_000


class _ByCode(Generic[V]):
    """A weak table by identity: equal code objects may come from different files."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[weakref.ref[CodeType], V]] = {}

    def get(self, code: CodeType) -> V | None:
        entry = self._entries.get(id(code))
        return entry[1] if entry else None

    def set(self, code: CodeType, value: V) -> None:
        entries, identity = self._entries, id(code)
        entries[identity] = weakref.ref(code, lambda _: entries.pop(identity, None)), value


# The converted code, or why there is none; one table for each value of `recursive`.
_conversions: dict[bool, _ByCode[CodeType | str]] = {True: _ByCode(), False: _ByCode()}
_outputs: _ByCode[bool] = _ByCode()


class StaleSource(ConversionError):
    """The file no longer holds the function that was loaded from it."""


def convert_function(function: FunctionType, *, recursive: bool, asked: bool) -> FunctionType:
    """The converted function, or `function` if it cannot be. That warns if it was `asked` for."""
    code = function.__code__
    if _outputs.get(code):
        return function
    converted = _conversions[recursive].get(code)
    if converted is None:
        try:
            converted = _convert_code(function, recursive)
        except ConversionError as error:
            converted = str(error)
            if asked or isinstance(error, StaleSource):
                message = f"{error} It runs as it is, and cannot branch on a traced value."
                warnings.warn(message, AutographWarning, stacklevel=4)
        _conversions[recursive].set(code, converted)
    if isinstance(converted, str):
        return function
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    closure = [cells.get(name) or _operators_cell() for name in converted.co_freevars]
    return with_code(function, converted, closure)


def is_converted(code: CodeType) -> bool:
    """Whether the passes have made this code."""
    return bool(_outputs.get(code))


def with_code(function: FunctionType, code: CodeType, closure: list[CellType]) -> FunctionType:
    """A copy of `function` that runs other code."""
    twin = FunctionType(
        code, function.__globals__, function.__name__, function.__defaults__, tuple(closure)
    )
    twin.__kwdefaults__, twin.__qualname__ = function.__kwdefaults__, function.__qualname__
    return twin


def _operators_cell() -> CellType:
    # The operators convert callees through this module, so they cannot be imported above.
    return CellType(importlib.import_module("autograph_passes.operators"))


def _convert_code(function: FunctionType, recursive: bool) -> CodeType:
    code = function.__code__
    with room_to_recurse():
        rewritten = rewrite_function(function, list(ALL), recursive)
        extra = [rewritten.operators] if rewritten.operators else []
        try:
            converted = compile_like(rewritten.tree, code, extra)
        except SyntaxError as error:
            raise StaleSource(f"{_place(code)} cannot be converted: {error.msg}.") from None
    for nested in nested_codes(converted):
        _outputs.set(nested, True)
    return converted


def rewrite_function(function: FunctionType, passes: list[Pass], recursive: bool) -> Rewritten:
    code = function.__code__
    definition = read_definition(code, function.__globals__)
    if not _outputs.get(code) and not _is_current(code, definition):
        raise StaleSource(
            f"{_place(code)} differs from its source. If the file was edited, import it again."
        )
    if (module := function.__globals__.get("__name__")) in CONVERTED_MODULES:
        definition = copy_tree(definition)
        remove_shortcuts(module, code.co_qualname, definition)
    return rewrite(definition, enclosing_class(code), passes, recursive)


def _is_current(code: CodeType, definition: Definition) -> bool:
    try:
        return matches_source(code, definition)
    except SyntaxError:
        return False


def _place(code: CodeType) -> str:
    return f"{code.co_filename}:{code.co_firstlineno}: `{code.co_name}`"


@contextlib.contextmanager
def room_to_recurse() -> Iterator[None]:
    """Also silences the warnings that Python gave when it first compiled the file."""
    sys.setrecursionlimit(sys.getrecursionlimit() + _EXTRA_FRAMES)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        sys.setrecursionlimit(sys.getrecursionlimit() - _EXTRA_FRAMES)
