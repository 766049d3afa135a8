"""Objects and containers that refuse an edit, because a save would not write it."""

from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from .._errors import ReadOnlyError

_Item = TypeVar("_Item")


def refuse_edit(subject: str) -> NoReturn:
    raise ReadOnlyError(
        f"{subject} cannot be changed here: assign an array to model.initializers[name], "
        "or edit model.to_proto(weights=False) and save that"
    )


class ReadOnlyAttributes:
    """Of the public attributes, only a property with a setter can be assigned."""

    if not TYPE_CHECKING:  # or type checkers would accept any attribute

        def __setattr__(self, name: str, value: object) -> None:
            if name[:1] != "_" and not getattr(getattr(type(self), name, None), "fset", None):
                refuse_edit(f"{type(self).__name__}.{name}")
            object.__setattr__(self, name, value)


def _refuse(self: object, *arguments: Any, **options: Any) -> NoReturn:
    kind = "list" if isinstance(self, list) else "dict"
    refuse_edit(f"this {kind} (whose .copy() is writable)")


class ReadOnlyList(list[_Item]):
    """A real list, so that it compares, concatenates and serializes as one."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class ReadOnlyDict(dict[str, _Item]):
    """A real dict, so that it compares, merges and serializes as one."""

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
