"""Traced numbers in text: `print` shows them when the graph runs, and other uses are refused."""

import itertools
import re
from collections.abc import Callable
from typing import Any

from autograph_passes._state.trace import THREAD
from autograph_passes.backends._registry import PLAIN_TYPES, backend_of, tracing_backend
from autograph_passes.operators._values import staged_kind

_MARK = re.compile("\0(\\d+)\0")
_marks = itertools.count()
# The fields of the f-strings on their way to `print`: a value, and how to format it.
_fields: dict[str, tuple[Any, Callable[[Any], str]]] = {}


def in_text(value: Any) -> Any:
    """`value`, about to become part of a string that the program may go on to use."""
    if type(value) in PLAIN_TYPES and type(value) is not tuple:
        return value
    if any(map(staged_kind, value if type(value) is tuple else [value])):
        raise TypeError("a traced number has no text yet, so it cannot be made into a string")
    return value


def making_text(function: Callable[..., str]) -> Callable[..., str]:
    def call(*args: Any, **kwargs: Any) -> str:
        in_text((*args, *kwargs.values()))
        return function(*args, **kwargs)

    return call


class _Field:
    """Leaves a mark in an f-string, which `print_` replaces."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def mark(self, show: Callable[[Any], str]) -> str:
        mark = str(next(_marks))
        _fields[mark] = self._value, show
        return f"\0{mark}\0"

    def __format__(self, spec: str) -> str:
        return self.mark(lambda value: format(value, spec))

    def __repr__(self) -> str:
        return self.mark(str)


def _is_traced(value: Any) -> bool:
    return backend_of(*(value if type(value) is list else [value])) is not None


def printed(value: Any) -> Any:
    """`value`, in an f-string that is an argument of `print`."""
    return _Field(value) if backend_of(value) else value


def printed_with(template: Callable[..., str], /, *args: Any, **kwargs: Any) -> str:
    """`template(...)`, a `format` or a `%` that is an argument of `print`."""
    is_tuple = len(args) == 1 and type(args[0]) is tuple
    values = [*(args[0] if is_tuple else args), *kwargs.values()]
    if not backend_of(*values):
        return template(*args, **kwargs)

    def show(known: list[Any]) -> str:
        count = len(known) - len(kwargs)
        positional = [tuple(known[:count])] if is_tuple else known[:count]
        return template(*positional, **dict(zip(kwargs, known[count:], strict=True)))

    return _Field(values).mark(show)


def print_(*values: Any, **options: Any) -> None:
    backend = THREAD.regions[-1].backend if THREAD.regions else tracing_backend()
    if backend is None:
        return print(*values, **options)
    marks = [mark for text in values if type(text) is str for mark in _MARK.findall(text)]
    fields = {mark: _fields.pop(mark) for mark in marks if mark in _fields}
    count, formats = len(values), {mark: how for mark, (_, how) in fields.items()}

    def show(*known: Any) -> None:
        texts = {
            mark: str(value) if _is_traced(value) else formats[mark](value)
            for mark, value in zip(formats, known[count:], strict=True)
        }

        def fill(text: Any) -> Any:
            if type(text) is not str or not texts:
                return text
            return _MARK.sub(lambda found: texts.get(found[1], found[0]), text)

        print(*map(fill, known[:count]), **options)

    return backend.show(show, [*values, *(value for value, _ in fields.values())])
