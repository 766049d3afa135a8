"""Builtins that also take traced values. Each calls the real one if all its values are plain."""

import builtins
import collections
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from types import BuiltinMethodType, FunctionType, GeneratorType, MethodType
from typing import Any

from autograph_passes._state.contents import access
from autograph_passes._state.failures import refuse_if_caught, require
from autograph_passes._state.provenance import as_python_number
from autograph_passes._state.trace import THREAD, refusal, threads_with_placeholders
from autograph_passes._state.traced_items import (
    TRACED_LENGTH,
    TracedItems,
    has_traced_length,
    length_of,
    packed_whole,
)
from autograph_passes.backends._registry import PLAIN_TYPES, backend_of
from autograph_passes.operators import _loops_in_python as loops
from autograph_passes.operators._arithmetic import BINARY, number
from autograph_passes.operators._identity import id_, isinstance_, type_
from autograph_passes.operators._list_methods import as_list, as_tuple, staged_method
from autograph_passes.operators._sequences import Cursor, rows, traced_range
from autograph_passes.operators._sorting import sort, sorted_
from autograph_passes.operators._subscripts import dict_get, fixed_length, is_traced_key
from autograph_passes.operators._text import making_text, print_
from autograph_passes.operators._values import both, not_, python_bool, python_kind, select, truth

Function = Callable[..., Any]

# Taken now: torch.export replaces some of them while it traces.
_MIN, _MAX, _POW = builtins.min, builtins.max, math.pow
_NUMBERS = frozenset({bool, int, float})
_LAZY = GeneratorType, Cursor


def _len(value: Any, /) -> Any:
    if type(value) in PLAIN_TYPES:
        is_traced = threads_with_placeholders and has_traced_length(value)
        return length_of(value) if is_traced else len(value)
    sequence = rows(value)
    if sequence is None:
        method = getattr(type(value), "__len__", None) if threads_with_placeholders else None
        # Python's `len` would ask a traced length for its value.
        return method(value) if type(method) is FunctionType else len(value)
    length = sequence.length
    return select(length > 0, length, 0) if sequence is value else length


def _range(*args: Any, **kwargs: Any) -> Any:
    if len(args) == 1 and type(args[0]) is int and not kwargs:
        return range(args[0])
    if backend_of(*args) and len(args) <= 3 and not kwargs:
        return traced_range(*args)
    return range(*args, **kwargs)


def _over_rows(builtin: Function) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        return builtin(*(rows(arg) or arg for arg in args), **kwargs)

    return call


def _enumerate(*args: Any, **kwargs: Any) -> Any:
    start = args[1] if len(args) == 2 else kwargs.get("start")
    sequence = rows(args[0]) if args else None
    if sequence and backend_of(start):
        return zip(traced_range(start, start + sequence.length), sequence, strict=False)
    return enumerate(sequence, *args[1:], **kwargs) if sequence else enumerate(*args, **kwargs)


def _bool(value: Any = False, /) -> Any:
    return python_bool(value)


def _conversion(kind: type) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        is_plain = len(args) != 1 or type(args[0]) in PLAIN_TYPES
        if not is_plain and not kwargs and (backend := backend_of(args[0])):
            return backend.convert(args[0], kind)
        return kind(*args, **kwargs)

    return call


def _round(*args: Any, **kwargs: Any) -> Any:
    backend = backend_of(*args)
    if backend is None or len(args) > 1 or kwargs or not (kind := python_kind(args[0])):
        return round(*args, **kwargs)
    nearest = backend.math("round", args) if kind is float else args[0]
    return round(*args) if nearest is None else as_python_number(backend.convert(nearest, int))


def _divmod(first: Any, second: Any, /) -> Any:
    if backend_of(first, second) and python_kind(first) and python_kind(second):
        return BINARY["floordiv"](first, second), BINARY["mod"](first, second)
    return divmod(first, second)


def _sum(items: Any, /, start: Any = 0) -> Any:
    if type(items) in _LAZY:
        items = as_list(items)
    if has_traced_length(items):
        whole = packed_whole(items)
        if whole.structure.kind is not None or any(
            size is None for size in whole.columns[0].spec.shape
        ):
            raise refusal(TRACED_LENGTH)
        return start + whole.backend.column_sum(whole.columns[0])
    if (sequence := rows(items)) and sequence is not items and backend_of(sequence.length):
        return start + items.sum(0)
    if type(items) in (list, tuple) and not _NUMBERS.issuperset(map(type, items)):
        items = map(number, items)
    return sum(items, start)


def _extreme(builtin: Any, beats: Callable[[Any, Any], Any], method: str) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        if (
            len(args) == 2
            and type(args[0]) in _NUMBERS
            and type(args[1]) in _NUMBERS
            and not kwargs
        ):
            return builtin(*args)
        if not args or not kwargs.keys() <= ({"key", "default"} if len(args) == 1 else {"key"}):
            return builtin(*args, **kwargs)
        key = kwargs.get("key")
        if len(args) == 1 and key is None and backend_of(args[0]) and args[0].ndim == 1:
            return getattr(args[0], method)()
        items = args if len(args) > 1 else as_list(args[0]) if type(args[0]) in _LAZY else args[0]
        if has_traced_length(items):
            if "default" in kwargs:
                raise refusal(TRACED_LENGTH)
            require(truth(items), ValueError, f"{method}() of an empty sequence")
            return loops.run(loops.extreme, beats, key or (lambda item: item), items)
        best: list[Any] = []
        for item in items:
            score = item if key is None else key(item)
            if not best or (wins := truth(beats(score, best[1]))) is True:
                best = [item, score]
            elif wins is not False:
                item = select(wins, item, best[0])
                best = [item, item if key is None else select(wins, score, best[1])]
        return best[0] if best else builtin((), **kwargs)

    return call


def _quantifier(builtin: Any, *, negated: bool) -> Function:
    """`all`, or with `negated`, `any`. After a traced item, the rest are looked at too."""

    def call(items: Any, /) -> Any:
        if backend_of(items) and getattr(items, "ndim", 0) == 1:
            return as_python_number(getattr(items, builtin.__name__)())
        so_far = True
        for item in as_list(items) if type(items) is Cursor else items:
            if type(item) is TracedItems:
                holds = not_(loops.run(loops.has, negated, [item]))
            else:
                holds = not_(item) if negated else item
            if (so_far := both(so_far, holds)) is False:
                break
        return not_(so_far) if negated else python_bool(so_far)

    return call


def _next(*args: Any, **kwargs: Any) -> Any:
    # Not every iterator shows its position, so a snapshot cannot always tell that it moved.
    if args and isinstance(args[0], Iterator) and access(args[0]) is None:
        for region in THREAD.regions:
            if args[0] in region.snapshot:
                label = region.snapshot.label(id(args[0]))
                raise region.cannot_carry(label, type(args[0]).__name__)
    return next(*args, **kwargs)


def _math(name: str) -> Function:
    function = getattr(math, name)

    def call(*args: Any, **kwargs: Any) -> Any:
        backend = backend_of(*args)
        if backend is None or kwargs:
            return function(*args, **kwargs)
        if name in _MAY_FAIL:
            refuse_if_caught(_MAY_FAIL[name])
        operands = [backend.convert(x, float) if backend_of(x) else float(x) for x in args]
        if name == "log" and len(args) == 2:
            return call(args[0]) / call(args[1])
        result = backend.math(name, operands)
        if result is None:
            return function(*args)
        return as_python_number(backend.convert(result, int) if name in _TO_INTEGER else result)

    return call


def _with_fixed_lengths(builtin: Function) -> Function:
    return lambda *args, **kwargs: builtin(*map(fixed_length, args), **kwargs)


def _method(method: Any) -> Function | None:
    """A method of a string, a list, a dict or a set, where an argument or the object is traced."""
    owner, name = method.__self__, method.__name__
    if type(owner) is str:
        return making_text(method) if name == "format" else None
    if name == "sort" and type(owner) is list:
        return functools.partial(sort, owner)
    if has_traced_length(owner):
        return staged_method(owner, name)
    if not (isinstance(owner, dict | set) and name in _BY_KEY):
        return None
    if name == "get":
        return MethodType(dict_get, owner)

    def call(*args: Any, **kwargs: Any) -> Any:
        if not (args and is_traced_key(args[0])):
            return method(*args, **kwargs)
        raise refusal(f"`{name}` cannot take a key that is traced. Use `if` instead.")

    return call


_BY_KEY = frozenset({"get", "pop", "setdefault", "add", "remove", "discard"})
_ITERTOOLS = ("chain", "cycle", "islice", "pairwise", "product", "zip_longest")
_ITEM_BY_ITEM: list[Function] = [iter, set, frozenset, collections.deque]
_ITEM_BY_ITEM += [getattr(itertools, name) for name in _ITERTOOLS]
_TO_INTEGER = ("floor", "ceil", "trunc")
_MAY_FAIL: dict[str, type[Exception]] = {
    **dict.fromkeys(("sqrt", "log", "log2", "log10", "log1p", "pow", "asin", "acos"), ValueError),
    **dict.fromkeys(("exp", "expm1", "sinh", "cosh"), OverflowError),
}
_TOTAL = ("sin", "cos", "tan", "atan", "atan2", "tanh", "fabs", "isnan", "isinf", "isfinite")
_REPLACEMENTS: dict[Any, Function] = {
    len: _len,
    range: _range,
    enumerate: _enumerate,
    zip: _over_rows(zip),
    reversed: _over_rows(reversed),
    list: as_list,
    tuple: as_tuple,
    sorted: sorted_,
    bool: _bool,
    round: _round,
    divmod: _divmod,
    int: _conversion(int),
    float: _conversion(float),
    sum: _sum,
    _MIN: _extreme(_MIN, BINARY["lt"], "min"),
    _MAX: _extreme(_MAX, BINARY["gt"], "max"),
    all: _quantifier(all, negated=False),
    any: _quantifier(any, negated=True),
    print: print_,
    isinstance: isinstance_,
    **{getattr(math, name): _math(name) for name in (*_MAY_FAIL, *_TOTAL, *_TO_INTEGER)},
}
# Needed only under a traced test, or after one.
_STAGED_REPLACEMENTS: dict[Any, Function] = {
    type: type_,
    id: id_,
    next: _next,
    **{builtin: making_text(builtin) for builtin in (str, repr, format, ascii)},
    **{builtin: _with_fixed_lengths(builtin) for builtin in _ITEM_BY_ITEM},
}
# By id, since not every callable can be hashed.
REPLACEMENTS = {id(builtin): function for builtin, function in _REPLACEMENTS.items()}
_STAGED_BY_ID = {id(builtin): function for builtin, function in _STAGED_REPLACEMENTS.items()}
# A builtin function or method with any other name needs nothing, outside staged code.
REPLACED_NAMES = (
    _BY_KEY | {"format", "sort"} | {builtin.__name__ for builtin in _STAGED_REPLACEMENTS}
)


def replacement(function: Any) -> Function | None:
    """What to call in place of a builtin function, type or method; None for the builtin itself."""
    if type(function) is functools.partial and function in (builtins.min, builtins.max, math.pow):
        function = _MIN if function is builtins.min else _MAX if function is builtins.max else _POW
    if found := REPLACEMENTS.get(id(function)):
        return found
    is_staged = THREAD.regions or THREAD.numbers or THREAD.identities or threads_with_placeholders
    if is_staged and (found := _STAGED_BY_ID.get(id(function))):
        return found
    return _method(function) if type(function) is BuiltinMethodType else None


def without(variables: Any, hidden: str) -> Any:
    """What `locals()` or `dir()` gave, less the variables that the passes added."""
    names = hidden.split()
    if type(variables) is list:
        return [name for name in variables if name not in names]
    if type(variables) is dict:
        for name in names:
            variables.pop(name, None)
    return variables
