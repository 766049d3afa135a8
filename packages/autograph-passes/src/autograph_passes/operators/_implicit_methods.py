"""Convert the properties and special methods that would misread a placeholder.

Python calls them without converted code seeing it. Unconverted, `len(self.tokens)` would count a
traced number of items as one, and `self.state is None` would always be false. So once a trace has
a placeholder, they are replaced in the user's classes until it ends.
"""

import copy
import functools
from collections import UserList
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

from autograph_passes._conversion import convert_function
from autograph_passes._origins import OPTED_OUT, is_library_function
from autograph_passes._state.trace import THREAD

# Converted code sees the first two called, and the others run while a snapshot is taken or undone.
_LEFT_ALONE = frozenset(
    f"__{name}__"
    for name in ("init", "call", "getattribute", "getattr", "setattr", "delattr", "del", "hash")
)
_USER_LIST_LENGTH = UserList.__len__


def convert_implicit_methods(classes: Iterable[type]) -> None:
    """Replace them in these classes."""
    for cls in [*classes, UserList] if THREAD.entries else ():
        if getattr(cls, OPTED_OUT, False):
            continue
        for name, member in list(vars(cls).items()):
            if (replacement := _replacement(name, member)) is not None:
                type.__setattr__(cls, name, replacement)
                THREAD.on_exit.callback(type.__setattr__, cls, name, member)


def _replacement(name: str, member: Any) -> object:
    if type(member) is property:
        getter, setter = _converted(member.fget), _converted(member.fset)
        if getter or setter:
            return property(getter or member.fget, setter or member.fset, member.fdel)
    elif type(member) is functools.cached_property and (getter := _converted(member.func)):
        cached = copy.copy(member)
        cached.func = getter
        return cached
    elif name.startswith("__") and name not in _LEFT_ALONE:
        return _converted(member)
    return None


def _converted(function: object) -> Callable[..., Any] | None:
    if type(function) is not FunctionType:
        return None
    # A `UserList` is the one class of a library whose items lie in a plain list.
    if is_library_function(function) and function is not _USER_LIST_LENGTH:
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
