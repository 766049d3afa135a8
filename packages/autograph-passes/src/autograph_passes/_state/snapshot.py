"""Everything that code could reach at one moment, so that its writes can be found and undone.

Comparing before and after finds a write wherever it was made: in a callee, through an alias,
or by code that was not converted.
"""

import functools
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from autograph_passes._origins import is_library_function, is_opaque_module
from autograph_passes._source.compiling import nested_codes
from autograph_passes._state.contents import VALUE, Access, Contents, Global, access, label_of
from autograph_passes._state.uncarried import Probe, probe, wrapped_iterators

_ATOMS = frozenset({bool, int, float, complex, str, bytes, type(None), range})

# A place that holds a value: the id of an object in the snapshot, and a key in its contents.
Slot = tuple[int, Any]
# The new contents of each object that changed, by the object's id.
Changes = dict[int, Contents]


@dataclass(slots=True)
class _Reached:
    value: Any
    # Where it was first found: under `key` in `parent`, or as a root with the name `key`.
    parent: "_Reached | None"
    key: Any

    @property
    def label(self) -> str:
        return label_of(self.parent.label, self.key) if self.parent else str(self.key)

    def route(self) -> Iterator["_Reached"]:
        """This object, and those through which it was found."""
        step: _Reached | None = self
        while step is not None:
            yield step
            step = step.parent


@dataclass(frozen=True)
class UncarriedWrite:
    label: str
    kind: str
    undone: bool


class Snapshot:
    def __init__(self) -> None:
        # The user's own classes.
        self.classes: list[type] = []
        self._reached: dict[int, _Reached] = {}
        self._references: Counter[int] = Counter()
        self._contents: dict[int, tuple[Access, Contents]] = {}
        self._probed: list[tuple[_Reached, Probe, object]] = []
        self._globals: set[tuple[int, str]] = set()
        self._codes: set[tuple[int, int, bool]] = set()

    def watch(self, roots: Iterable[tuple[str, object]]) -> None:
        pending = deque(_Reached(value, None, name) for name, value in roots)
        while pending:
            reached = pending.popleft()
            identity = id(reached.value)
            self._references[identity] += 1
            if identity not in self._reached and type(reached.value) not in _ATOMS:
                self._reached[identity] = reached
                pending.extend(self._look_into(reached))

    def watch_globals(self, code: CodeType, namespace: dict[str, Any], *, deep: bool) -> None:
        """Watch the globals that `code` names; with `deep`, those of the functions among them."""
        if (id(code), id(namespace), deep) in self._codes:
            return
        self._codes.add((id(code), id(namespace), deep))
        names = {name for nested in nested_codes(code) for name in nested.co_names}
        for name in sorted(names):
            self._watch_global(namespace, name, name)
            value = namespace.get(name)
            if type(value) is ModuleType and not is_opaque_module(value.__name__):
                for member in sorted(names & vars(value).keys()):
                    self._watch_global(vars(value), member, f"{name}.{member}")
            elif deep and type(value) is FunctionType and not is_library_function(value):
                self.watch_globals(value.__code__, value.__globals__, deep=True)

    def _watch_global(self, namespace: dict[str, Any], name: str, label: str) -> None:
        if (id(namespace), name) not in self._globals:
            self._globals.add((id(namespace), name))
            self.watch([(label, Global(namespace, name))])

    def _look_into(self, reached: _Reached) -> Iterator[_Reached]:
        value = reached.value
        if found := access(value):
            contents = found.read(value)
            self._contents[id(value)] = found, contents
            for key, item in contents.items():
                if type(item) not in _ATOMS:
                    yield _Reached(item, reached, key)
            classes = value.__bases__ if issubclass(type(value), type) else [type(value)]
            yield from (_Reached(cls, None, cls.__name__) for cls in classes)
            if issubclass(type(value), type):
                self.classes.append(value)
                for function in _implicit_methods(value):
                    self.watch_globals(function.__code__, function.__globals__, deep=True)
                    yield _Reached(function, reached, VALUE)
        elif issubclass(type(value), tuple):
            yield from (_Reached(item, reached, index) for index, item in enumerate(value))
        elif type(value) is FunctionType:
            if not is_library_function(value):
                cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
                yield from (_Reached(cell, None, name) for name, cell in cells)
                held = [value.__defaults__, value.__kwdefaults__, vars(value)]
                yield from (_Reached(part, reached, VALUE) for part in held)
            elif wrapped := vars(value).get("__wrapped__"):
                yield _Reached(wrapped, reached, VALUE)
        else:
            yield from (_Reached(part, reached, VALUE) for part in _parts(value))
        if watcher := probe(value):
            self._probed.append((reached, watcher, watcher.read(value)))

    def __contains__(self, value: object) -> bool:
        return id(value) in self._reached

    def __iter__(self) -> Iterator[Any]:
        return (reached.value for reached in self._reached.values())

    def label(self, identity: int) -> str:
        return self._reached[identity].label

    def depth(self, identity: int) -> int:
        return sum(1 for _ in self._reached[identity].route())

    def owner(self, identity: int) -> Any:
        return self._reached[identity].value

    def original(self, identity: int) -> Contents:
        return self._contents[identity][1]

    def is_only_route(self, value: Any) -> bool:
        return self._references[id(value)] == 1

    def is_shared(self, value: Any, slot: Slot, parameters: Collection[str]) -> bool:
        """Whether there is another way to `value` than through `slot`, or a caller may have one."""
        route = list(self._reached[id(value)].route())
        for step in route:
            if self._references[id(step.value)] > 1:
                break
            if step.parent and (id(step.parent.value), step.key) == slot:
                return step.parent is route[-1] and route[-1].key in parameters
        return True

    def has_uncarried_writes(self) -> bool:
        """Whether an object has changed whose state no graph can carry."""
        return any(watcher.read(each.value) != state for each, watcher, state in self._probed)

    def apply(self, changes: Changes) -> None:
        """Make again the changes that `roll_back` has undone."""
        for identity, contents in changes.items():
            self._contents[identity][0].write(self.owner(identity), contents)

    def holds(self, slot: Slot, label: str) -> bool:
        """Whether a slot of another snapshot, of an object with this label, is in this one too."""
        return slot[0] in self._contents and self.label(slot[0]) == label

    def roll_back(self) -> tuple[Changes, list[UncarriedWrite]]:
        """Put everything back as it was, and say what had changed."""
        changes = {}
        for identity, (found, before) in self._contents.items():
            value = self._reached[identity].value
            after = found.read(value)
            if differ(before, after):
                changes[identity] = after
                found.write(value, before)
        uncarried = []
        for reached, watcher, state in self._probed:
            if watcher.read(reached.value) != state:
                kind = type(reached.value).__name__
                uncarried.append(UncarriedWrite(reached.label, kind, bool(watcher.undo)))
                if watcher.undo:
                    watcher.undo(reached.value, state)
        return changes, uncarried


def differ(before: Contents, after: Contents) -> bool:
    if len(before) != len(after):
        return True
    pairs = zip(before.items(), after.items(), strict=True)
    return any(old is not new or (key is not at and key != at) for (key, old), (at, new) in pairs)


def _implicit_methods(cls: type) -> Iterator[FunctionType]:
    """Properties and special methods, which Python calls without converted code seeing it."""
    for name, member in vars(cls).items():
        if type(member) is property:
            functions = [member.fget, member.fset]
        else:
            is_implicit = name.startswith("__") and name not in ("__init__", "__call__")
            functions = [member] if is_implicit else []
        for function in functions:
            if type(function) is FunctionType and not is_library_function(function):
                yield function


def _parts(value: Any) -> list[Any]:
    """What a wrapper that has no state of its own leads to."""
    cls = type(value)
    if cls is MethodType:
        return [value.__self__, value.__func__]
    if cls is BuiltinMethodType:
        return [value.__self__]
    if cls is functools.partial:
        return [value.func, value.args, value.keywords]
    if cls in (staticmethod, classmethod):
        return [value.__func__]
    return wrapped_iterators(value)
