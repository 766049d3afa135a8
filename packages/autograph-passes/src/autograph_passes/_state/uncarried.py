"""Objects whose state no graph can carry. A change to one is noticed, so that it is refused."""

import array
import contextlib
import gc
import itertools
import operator
import pickle
import random
import sys
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

# Larger arrays are not watched: each traced statement would have to copy them.
LARGEST_WATCHED_ARRAY = 1 << 24


@dataclass(frozen=True)
class Probe:
    read: Callable[[Any], object]
    # None if a change cannot be taken back.
    undo: Callable[[Any, Any], None] | None = None


def probe(value: Any) -> Probe | None:
    cls = type(value)
    if issubclass(cls, set):
        return Probe(set, _refill_set)
    if issubclass(cls, (bytearray, array.array)):
        return Probe(lambda items: items[:], lambda items, old: items.__setitem__(slice(None), old))
    if cls is random.Random:
        return Probe(random.Random.getstate, random.Random.setstate)
    if cls is types.GeneratorType:
        return None if value.gi_running else Probe(_generator_position)
    is_ours = str(cls.__module__).startswith("autograph_passes")
    if (is_ours or cls.__module__ in ("builtins", "itertools")) and issubclass(cls, Iterator):
        return Probe(_iterator_position)
    numpy = sys.modules.get("numpy")
    if numpy and issubclass(cls, numpy.ndarray) and _is_watched_array(value):
        return Probe(numpy.ndarray.tobytes, _refill_array)
    generators = sys.modules.get("numpy.random")
    if generators and cls is generators.RandomState:
        return Probe(lambda rng: pickle.dumps(rng.get_state(legacy=False)), _reseed)
    if generators and cls is generators.Generator:
        return Probe(lambda rng: pickle.dumps(rng.bit_generator.state), _reseed)
    return None


def global_generators() -> Iterator[tuple[str, object]]:
    """The generators behind `random.random()` and `numpy.random.random()`, with their names."""
    for name in ("random", "numpy.random"):
        if module := sys.modules.get(name):
            yield name, module.random.__self__


def wrapped_iterators(iterator: object) -> list[Any]:
    """The iterators that an `enumerate`, `zip`, `map`, `filter` or one of `itertools` draws on."""
    if type(iterator).__module__ == "itertools":
        return [part for part in gc.get_referents(iterator) if isinstance(part, Iterator)]
    if type(iterator) not in (enumerate, zip, map, filter):
        return []
    return [part for part in iterator.__reduce__()[1] if isinstance(part, Iterator)]


def _is_watched_array(value: Any) -> bool:
    changeable = value.flags.writeable and not value.dtype.hasobject
    return bool(changeable and value.nbytes <= LARGEST_WATCHED_ARRAY)


def _refill_set(items: set[Any], old: set[Any]) -> None:
    items.clear()
    items.update(old)


def _refill_array(values: Any, old: bytes) -> None:
    values[...] = sys.modules["numpy"].frombuffer(old, values.dtype).reshape(values.shape)


def _reseed(rng: Any, old: bytes) -> None:
    if hasattr(rng, "set_state"):
        rng.set_state(pickle.loads(old))
    else:
        rng.bit_generator.state = pickle.loads(old)


def _generator_position(generator: Any) -> object:
    frame = generator.gi_frame
    return frame and (frame.f_lasti, [_Same(value) for value in frame.f_locals.values()])


def _iterator_position(iterator: Any) -> object:
    if type(iterator) is itertools.count:
        return repr(iterator)
    with contextlib.suppress(Exception):
        return operator.length_hint(iterator)
    return None


@dataclass(eq=False)
class _Same:
    """Compares by identity, and keeps the object alive so that its address is not reused."""

    value: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and self.value is other.value
