"""Builtins that also take traced values. Each calls the real one if all its values are plain."""

import builtins
import functools
import operator
from collections.abc import Callable, Iterator
from types import BuiltinMethodType
from typing import Any

from autograph_passes._state.contents import access
from autograph_passes.backends._registry import backend_of
from autograph_passes.operators._numbers import isinstance_, type_
from autograph_passes.operators._regions import THREAD
from autograph_passes.operators._sequences import rows, traced_range
from autograph_passes.operators._text import making_text, print_
from autograph_passes.operators._values import both, not_, select, truth

# Taken now: torch.export replaces some of them while it traces.
_MIN, _MAX = builtins.min, builtins.max


def _len(*args: Any, **kwargs: Any) -> Any:
    sequence = rows(args[0]) if len(args) == 1 and not kwargs else None
    if sequence is None:
        return len(*args, **kwargs)
    length = sequence.length
    return select(length > 0, length, 0) if sequence is args[0] else length


def _range(*args: Any, **kwargs: Any) -> Any:
    if backend_of(*args) and len(args) <= 3 and not kwargs:
        return traced_range(*args)
    return range(*args, **kwargs)


def _over_rows(builtin: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return builtin(*(rows(arg) or arg for arg in args), **kwargs)

    return call


def _enumerate(*args: Any, **kwargs: Any) -> Any:
    start = args[1] if len(args) == 2 else kwargs.get("start")
    sequence = rows(args[0]) if args else None
    if sequence and backend_of(start):
        return zip(traced_range(start, start + sequence.length), sequence, strict=False)
    return enumerate(sequence, *args[1:], **kwargs) if sequence else enumerate(*args, **kwargs)


def _conversion(kind: type) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs and (backend := backend_of(args[0])):
            return backend.convert(args[0], kind)
        return kind(*args, **kwargs)

    return call


def _extreme(builtin: Any, beats: Callable[[Any, Any], Any], method: str) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if not args or not kwargs.keys() <= ({"key", "default"} if len(args) == 1 else {"key"}):
            return builtin(*args, **kwargs)
        key = kwargs.get("key")
        if len(args) == 1 and key is None and backend_of(args[0]) and args[0].ndim == 1:
            return getattr(args[0], method)()
        best: list[Any] = []
        for item in args if len(args) > 1 else args[0]:
            score = item if key is None else key(item)
            if not best or (wins := truth(beats(score, best[1]))) is True:
                best = [item, score]
            elif wins is not False:
                item = select(wins, item, best[0])
                best = [item, item if key is None else select(wins, score, best[1])]
        return best[0] if best else builtin((), **kwargs)

    return call


def _quantifier(builtin: Any, *, negated: bool) -> Callable[..., Any]:
    """`all`, or with `negated`, `any`. After a traced item, the rest are looked at too."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) != 1 or kwargs:
            return builtin(*args, **kwargs)
        if backend_of(args[0]) and getattr(args[0], "ndim", 0) == 1:
            return getattr(args[0], builtin.__name__)()
        so_far = True
        for item in args[0]:
            if (so_far := both(so_far, not_(item) if negated else item)) is False:
                break
        return not_(so_far) if negated else so_far

    return call


def _next(*args: Any, **kwargs: Any) -> Any:
    """Not every iterator shows its position, so a snapshot cannot always tell that it moved."""
    if args and isinstance(args[0], Iterator) and access(args[0]) is None:
        for region in THREAD.regions:
            if args[0] in region.snapshot:
                label = region.snapshot.label(id(args[0]))
                raise region.cannot_carry(label, type(args[0]).__name__)
    return next(*args, **kwargs)


_REPLACEMENTS: dict[int, Callable[..., Any]] = {
    id(len): _len,
    id(range): _range,
    id(enumerate): _enumerate,
    id(zip): _over_rows(zip),
    id(reversed): _over_rows(reversed),
    id(bool): _conversion(bool),
    id(int): _conversion(int),
    id(float): _conversion(float),
    id(_MIN): _extreme(_MIN, operator.lt, "min"),
    id(_MAX): _extreme(_MAX, operator.gt, "max"),
    id(all): _quantifier(all, negated=False),
    id(any): _quantifier(any, negated=True),
    id(print): print_,
}
# Needed only under a traced test, or after one.
_STAGED_REPLACEMENTS: dict[int, Callable[..., Any]] = {
    id(isinstance): isinstance_,
    id(type): type_,
    id(next): _next,
    **{id(builtin): making_text(builtin) for builtin in (str, repr, format, ascii)},
}


def replacement(function: object) -> Callable[..., Any] | None:
    if type(function) is functools.partial and function in (builtins.min, builtins.max):
        function = _MIN if function is builtins.min else _MAX
    if THREAD.regions or THREAD.numbers:
        if type(function) is BuiltinMethodType and function.__qualname__ == "str.format":
            return making_text(function)
        if id(function) in _STAGED_REPLACEMENTS:
            return _STAGED_REPLACEMENTS[id(function)]
    return _REPLACEMENTS.get(id(function))


def without(variables: Any, hidden: str) -> Any:
    """What `locals()` or `dir()` gave, less the variables that the passes added."""
    names = hidden.split()
    if type(variables) is list:
        return [name for name in variables if name not in names]
    if type(variables) is dict:
        for name in names:
            variables.pop(name, None)
    return variables
