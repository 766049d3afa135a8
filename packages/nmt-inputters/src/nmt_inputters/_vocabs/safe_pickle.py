"""Opening a pickle or a torch file without running or importing anything that it names."""

import pickle
import re
import zipfile
from typing import IO, Any

_TORCH_MAGIC = 0x1950A86A20F9469CFC6C
_ZIP_MAGIC = b"PK\x03\x04"
# Protocols 0 and 1 have no mark. This is how they begin a dict, a list or an object.
_OLD_PROTOCOL_START = re.compile(rb"\([dl]p[01]\n|[}\]]q[\x00\x01]|ccopy_reg\n")


class Placeholder:
    """Stands for any class or function that a pickle names, and only records what it holds."""

    state: Any
    entries: dict[Any, Any]

    def __new__(cls, *arguments: Any, **keywords: Any) -> "Placeholder":
        self = super().__new__(cls)
        self.state, self.entries = None, {}
        return self

    def __call__(self, *arguments: Any) -> "Placeholder":
        return Placeholder()

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def append(self, element: Any) -> None:
        """A list's subclass is filled this way. No vocabulary is one."""


class _SafeUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[Placeholder]:
        return Placeholder

    def persistent_load(self, pid: Any) -> None:
        return None  # a tensor's storage


def is_pickled(head: bytes) -> bool:
    return head.startswith((_ZIP_MAGIC, b"\x80")) or bool(_OLD_PROTOCOL_START.match(head))


def load_safely(stream: IO[bytes]) -> Any:
    """The stored object, in which only built-in values and containers are real."""
    is_zip = stream.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
    stream.seek(0)
    if is_zip:
        with zipfile.ZipFile(stream) as archive:
            names = [name for name in archive.namelist() if name.split("/")[1:] == ["data.pkl"]]
            if not names:
                raise pickle.UnpicklingError("this zip archive is not from torch.save")
            with archive.open(names[0]) as member:
                return _load_one(member)
    stored = _load_one(stream)
    if isinstance(stored, int) and stored == _TORCH_MAGIC:
        _protocol, _system, stored = (_load_one(stream) for _ in range(3))
    return stored


def _load_one(stream: IO[bytes]) -> Any:
    # Python 2's strings are bytes: tokens in UTF-8, or arrays that nothing here looks at.
    return _SafeUnpickler(stream, encoding="utf-8", errors="surrogateescape").load()
