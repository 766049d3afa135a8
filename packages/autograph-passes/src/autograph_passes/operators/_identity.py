"""`is`, `isinstance`, `type` and `match`, which look at an object and not at its value."""

from typing import Any

from autograph_passes._state.optional import MAY_BE_NONE, MaybeNone, narrowed
from autograph_passes._state.provenance import as_python_number, identities
from autograph_passes._state.trace import THREAD, refusal
from autograph_passes._state.traced_items import TRACED_LENGTH, TracedItems, has_traced_length
from autograph_passes.backends._registry import PLAIN_TYPES, backend_of
from autograph_passes.operators._values import not_, python_kind, select, staged_kind, traced_kind

_SINGLETONS = frozenset({type(None), str, type(...)})


def is_(first: Any, second: Any) -> Any:
    """`first is second`."""
    if first is second:
        return True
    if type(first) is MaybeNone or type(second) is MaybeNone:
        return _is_optional(narrowed(first), narrowed(second))
    if type(first) in _SINGLETONS or type(second) in _SINGLETONS:
        return False
    kinds = [bool if type(each) is bool else traced_kind(each) for each in (first, second)]
    if kinds == [bool, bool] and backend_of(first, second):
        if python_kind(first) and python_kind(second):
            return as_python_number(select(first, second, not_(second)))
        if python_kind(first) or python_kind(second):
            raise refusal(
                "a traced value is never `True` or `False` itself. Write `if flag:` or "
                "`if not flag:`."
            )
    if (
        backend_of(first, second)
        and python_kind(first)
        and python_kind(first) is python_kind(second)
    ):
        raise refusal("`is` cannot compare a traced number. Use `==`.")
    if id(first) in THREAD.identities or id(second) in THREAD.identities:
        _refuse_if_ever_same(first, second)
    return False


def is_not(first: Any, second: Any) -> Any:
    """`first is not second`."""
    if second is None and type(first) is not MaybeNone:
        return first is not None
    return not_(is_(first, second))


def _is_optional(first: Any, second: Any) -> Any:
    maybe, other = (first, second) if type(first) is MaybeNone else (second, first)
    if type(maybe) is not MaybeNone:
        return is_(first, second)
    if other is not None:
        raise refusal(MAY_BE_NONE)
    return as_python_number(maybe._is_none)


def _refuse_if_ever_same(first: Any, second: Any) -> None:
    one, other = identities(first), identities(second)
    if one is None or other is None:
        backend = backend_of(first, second)
        are_arrays = backend and backend.describe(first) and backend.describe(second)
        may_be_same = bool(are_arrays) or type(first) is type(second)
    else:
        may_be_same = not one.keys().isdisjoint(other)
    if may_be_same:
        raise refusal(
            "whether these are the same object depends on a traced value, and a graph holds only "
            "values. Set a flag where the variable is assigned, and test that."
        )


def id_(value: Any, /) -> int:
    """`id(value)`."""
    if id(value) in THREAD.identities:
        raise refusal("which object this is depends on a traced value, so it has no one id().")
    return id(value)


def _number_type(value: object) -> type | None:
    backend = backend_of(value)
    if backend is None:
        return None
    return python_kind(value) if isinstance(value, backend.number_types) else staged_kind(value)


def isinstance_(value: Any, kinds: Any, /) -> bool:
    """`isinstance`, to which a traced Python number is also that number."""
    if isinstance(value, kinds):
        return True
    if type(value) in PLAIN_TYPES:
        return False
    if type(value) is TracedItems:
        raise refusal(TRACED_LENGTH)
    kind = _number_type(value)
    return bool(kind and isinstance(kind(), kinds))


def type_(*args: Any, **kwargs: Any) -> Any:
    """`type`, to which a traced Python number is that number."""
    return (_number_type(args[0]) if len(args) == 1 else None) or type(*args, **kwargs)


def matched(subject: Any, by_type: bool = False) -> Any:
    """The subject of a `match`. With `by_type`, its patterns ask for a class, True or False."""
    parts = subject if type(subject) in (tuple, list) else [subject]
    if has_traced_length(subject) or any(
        type(part) is MaybeNone or (by_type and (traced_kind(part) is bool or staged_kind(part)))
        for part in parts
    ):
        raise refusal("`match` cannot test a traced value. Use `if` instead.")
    return subject
