"""Read and write what an object holds, as one dict."""

import collections
import contextlib
import copy
import functools
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from autograph_passes._origins import is_opaque_module
from autograph_passes.backends import UNSET
from autograph_passes.backends._registry import backends

Contents = dict[Any, Any]
T = TypeVar("T")

# Classes from the standard library or a framework that hold the user's own attributes.
_OPEN_CLASSES = {
    ("argparse", "Namespace"),
    ("collections", "ChainMap"),
    ("collections", "UserDict"),
    ("collections", "UserList"),
    ("queue", "Queue"),
    ("types", "SimpleNamespace"),
    ("torch.nn.modules.module", "Module"),
}


@dataclass(frozen=True, eq=False)
class Attribute:
    """The key of an attribute, which no item's key equals."""

    name: str


attribute = functools.cache(Attribute)
# The key of the one value in a cell or a `Global`.
VALUE = Attribute("")


@dataclass(frozen=True, eq=False)
class Global:
    """One name in a module, as an object that holds its value."""

    namespace: dict[str, Any]
    name: str


@dataclass(frozen=True)
class Access:
    read: Callable[[Any], Contents]
    write: Callable[[Any, Contents], None]
    registered: bool = False


_registered: dict[type, Access] = {}


def register_state(
    cls: type[T],
    read: Callable[[T], Mapping[str, Any]],
    write: Callable[[T, dict[str, Any]], None],
) -> None:
    """Say what instances of `cls` and its subclasses hold, in place of their attributes.

    Use it when the state is out of sight, as in an extension type, or when some attributes are
    bookkeeping that should not be carried through branches and loops.

    Args:
        cls: The class.
        read: `read(instance)` returns the state, by name.
        write: `write(instance, state)` puts such a state back.

    Raises:
        TypeError: If `cls` is no class, or one of the functions is not callable.

    Example:
        >>> import autograph_passes
        >>> class Counter:
        ...     def __init__(self):
        ...         self.count, self.log = 0, []
        >>> autograph_passes.register_state(
        ...     Counter,
        ...     read=lambda counter: {"count": counter.count},
        ...     write=lambda counter, state: vars(counter).update(state),
        ... )
    """
    if not isinstance(cls, type) or not callable(read) or not callable(write):
        raise TypeError("register_state() takes a class, a function that reads and one that writes")
    _registered[cls] = Access(
        lambda instance: {attribute(name): value for name, value in read(instance).items()},
        lambda instance, state: write(instance, {key.name: value for key, value in state.items()}),
        registered=True,
    )
    _instance_access.cache_clear()


def access(value: object) -> Access | None:
    """How to reach the changeable contents of `value`, if it has any."""
    if issubclass(type(value), type):
        return None if is_opaque_module(str(value.__module__)) else _CLASS
    cls: type = type(value)
    return _instance_access(cls)


def with_contents(prototype: Any, contents: Contents) -> Any:
    """A new object like `prototype` that holds `contents`."""
    if isinstance(prototype, tuple):
        return getattr(prototype, "_make", type(prototype))(tuple(contents.values()))
    duplicate = copy.copy(prototype)
    write(duplicate, contents)
    return duplicate


def write(value: object, contents: Contents) -> None:
    found = access(value)
    assert found is not None
    found.write(value, contents)


def label_of(parent: str, key: object) -> str:
    if isinstance(key, Attribute):
        return f"{parent}.{key.name}" if key.name else parent
    return f"{parent}[{key!r}]"


@functools.lru_cache(maxsize=4096)
def _instance_access(cls: type) -> Access | None:
    for base in cls.__mro__:
        if base in _registered:
            return _registered[base]
    if cls in _HOLDERS:
        return _HOLDERS[cls]
    container = next((base for base in cls.__mro__ if base in _CONTAINERS), None)
    is_open = not is_opaque_module(str(cls.__module__)) or any(
        (base.__module__, base.__name__) in _OPEN_CLASSES for base in cls.__mro__
    )
    slots = _slots(cls)
    has_attributes = is_open and bool(cls.__dictoffset__ or slots)
    arrays = (kind for backend in backends() for kind in backend.array_types)
    if issubclass(cls, (*_NEVER_OPENED, *arrays)) or not (container or has_attributes):
        return None

    def read(instance: Any) -> Contents:
        contents = _CONTAINERS[container].read(instance) if container else {}
        if has_attributes:
            contents.update(_read_attributes(instance, slots))
        return contents

    def write(instance: Any, contents: Contents) -> None:
        if container:
            items = {key: item for key, item in contents.items() if type(key) is not Attribute}
            _CONTAINERS[container].write(instance, items)
        if has_attributes:
            _write_attributes(instance, slots, contents)

    return Access(read, write)


def _slots(cls: type) -> dict[str, Any]:
    return {
        name: member
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    }


def own_dict(instance: object) -> dict[str, Any]:
    try:
        found: dict[str, Any] = object.__getattribute__(instance, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return found


def _read_attributes(instance: object, slots: dict[str, Any]) -> Contents:
    contents = {attribute(name): value for name, value in own_dict(instance).items()}
    for name, member in slots.items():
        with contextlib.suppress(AttributeError):
            contents[attribute(name)] = member.__get__(instance)
    return contents


def _write_attributes(instance: object, slots: dict[str, Any], contents: Contents) -> None:
    values = {key.name: value for key, value in contents.items() if type(key) is Attribute}
    for name, member in slots.items():
        if name in values:
            member.__set__(instance, values.pop(name))
        else:
            with contextlib.suppress(AttributeError):
                member.__delete__(instance)
    own_dict(instance).clear()
    own_dict(instance).update(values)


def _sequence(base: Any) -> Access:
    def write(sequence: Any, contents: Contents) -> None:
        base.clear(sequence)
        base.extend(sequence, contents.values())

    return Access(lambda sequence: dict(enumerate(base.__iter__(sequence))), write)


def _mapping(base: Any) -> Access:
    def write(mapping: Any, contents: Contents) -> None:
        base.clear(mapping)
        for key, value in contents.items():
            base.__setitem__(mapping, key, value)

    return Access(lambda mapping: dict(base.items(mapping)), write)


def cell_value(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return UNSET


def set_cell(cell: types.CellType, value: object) -> None:
    if value is UNSET:
        del cell.cell_contents
    else:
        cell.cell_contents = value


def _write_global(place: Global, contents: Contents) -> None:
    if contents.get(VALUE, UNSET) is UNSET:
        place.namespace.pop(place.name, None)
    else:
        place.namespace[place.name] = contents[VALUE]


def _read_class(cls: type) -> Contents:
    return {
        attribute(name): value
        for name, value in vars(cls).items()
        if not name.startswith("__") and type(value) is not property
    }


def _write_class(cls: type, contents: Contents) -> None:
    before = _read_class(cls)
    for key in before.keys() - contents.keys():
        type.__delattr__(cls, key.name)
    for key, value in contents.items():
        if before.get(key, UNSET) is not value:
            type.__setattr__(cls, key.name, value)


_CLASS = Access(_read_class, _write_class)
_NEVER_OPENED = (tuple, str, bytes, int, float, types.ModuleType)
_CONTAINERS: dict[type, Access] = {
    list: _sequence(list),
    collections.deque: _sequence(collections.deque),
    dict: _mapping(dict),
    collections.OrderedDict: _mapping(collections.OrderedDict),
}
_HOLDERS: dict[type, Access] = {
    **_CONTAINERS,
    types.CellType: Access(
        lambda cell: {VALUE: cell_value(cell)},
        lambda cell, contents: set_cell(cell, contents.get(VALUE, UNSET)),
    ),
    Global: Access(lambda place: {VALUE: place.namespace.get(place.name, UNSET)}, _write_global),
}
