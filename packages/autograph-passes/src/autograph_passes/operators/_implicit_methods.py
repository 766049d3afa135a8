"""Convert the properties and special methods that would misread a placeholder.

Python calls them without converted code seeing it. Unconverted, `len(self.tokens)` would count a
traced number of items as one, and `self.state is None` would always be false. So once a trace has
a placeholder, they are replaced in the user's classes until it ends.
"""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from autograph_passes._conversion import convert_function
from autograph_passes._origins import OPTED_OUT, is_library_function
from autograph_passes._state.snapshot import Snapshot
from autograph_passes._state.trace import THREAD

_SPECIAL = ("len", "bool", "getitem", "setitem", "iter", "contains", "add", "iadd", "eq", "lt")
_NAMES = frozenset(f"__{name}__" for name in _SPECIAL)


def convert_implicit_methods(snapshot: Snapshot) -> None:
    """Replace them in the classes that `snapshot` has reached."""
    for cls in snapshot.classes if THREAD.entries else ():
        if getattr(cls, OPTED_OUT, False):
            continue
        for name, member in list(vars(cls).items()):
            if type(member) is property and (getter := _converted(member.fget)):
                _replace(cls, name, member, member.getter(getter))
            elif name in _NAMES and (method := _converted(member)):
                _replace(cls, name, member, method)


def _converted(function: object) -> Callable[..., Any] | None:
    if type(function) is not FunctionType or is_library_function(function):
        return None
    if OPTED_OUT in vars(function):
        return None

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        # Other threads see the replacement too.
        is_tracing = THREAD.entries > 0
        chosen = convert_function(function, recursive=True, asked=False) if is_tracing else function
        return chosen(*args, **kwargs)

    return call


def _replace(cls: type, name: str, original: object, replacement: object) -> None:
    type.__setattr__(cls, name, replacement)
    THREAD.on_exit.callback(type.__setattr__, cls, name, original)
