"""Where a traced value would quietly answer otherwise than the Python number that it stands for."""

from typing import Any

from autograph_passes.backends._registry import backend_of
from autograph_passes.operators._regions import THREAD, Site
from autograph_passes.operators._values import both, not_, settled, truth


def _traced_kind(value: object) -> type | None:
    """`bool`, `int` or `float`, for a traced value that may be in the place of one."""
    backend = backend_of(value)
    spec = backend.describe(value) if backend else None
    if spec is None or spec.shape:
        return None
    dtype = str(spec.dtype)
    if "bool" in dtype:
        return bool
    return (float if "float" in dtype else int) if spec.scalar else None


def number_kind(value: object) -> type | None:
    """The type of the Python number that staging has put `value` in the place of, if it has."""
    if id(value) in THREAD.numbers:
        return _traced_kind(value)
    if not any(region.is_loop for region in THREAD.regions):
        return None
    # In a loop being rolled, what is computed from the index counts too.
    kind = _traced_kind(value)
    return None if kind is bool else kind


def isinstance_(*args: Any, **kwargs: Any) -> bool:
    kind = number_kind(args[0]) if len(args) == 2 else None
    return bool(kind and isinstance(kind(), args[1])) or isinstance(*args, **kwargs)


def type_(*args: Any, **kwargs: Any) -> Any:
    return (number_kind(args[0]) if len(args) == 1 else None) or type(*args, **kwargs)


def identified(value: Any) -> Any:
    """`value`, about to be compared with True or False by `is`."""
    if _traced_kind(value) is bool:
        raise Site.of_caller().refusal(
            "a traced value is never `True` or `False` itself. Write `if flag:` or `if not flag:`."
        )
    return value


def matched(subject: Any) -> Any:
    """The subject of a `match` whose patterns ask for a class, True or False."""
    parts = subject if type(subject) in (tuple, list) else [subject]
    if any(_traced_kind(part) is bool or number_kind(part) for part in parts):
        raise Site.of_caller().refusal("`match` cannot test a traced value. Use `if` instead.")
    return subject


def negative_exponent(value: Any) -> Any:
    """In Python `2 ** -i` is a float. The frameworks would keep it an integer."""
    return value * 1.0 if _traced_kind(value) is int else value


def contains(item: Any, container: Any) -> Any:
    """`item in container`."""
    # A set finds an array by identity, and only a Python number by value.
    by_value = type(container) in (tuple, list) or (
        type(container) in (set, frozenset) and _traced_kind(item) in (int, float)
    )
    if backend_of(item) is None or not by_value:
        return item in container
    absent = True
    for member in container:
        equal = settled(truth(member is item or item == member))
        if (absent := both(absent, not_(equal))) is False:
            break
    return not_(absent)
