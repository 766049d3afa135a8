"""The server's answers, read by attribute as kfp's models are."""

import contextlib
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from component_sdk._errors import ClientError

# These hold the user's own keys, and stay dicts.
_FREE_FORM = frozenset({"pipeline_spec", "parameters", "tags"})


class Record:
    """A run, an experiment, a pipeline or a part of one. A field that is not set is None."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _wrapped(name, self._fields.get(name))

    def to_dict(self) -> dict[str, Any]:
        """The JSON that the server sent."""
        return self._fields

    def __repr__(self) -> str:
        shown = {key: value for key, value in self._fields.items() if key != "pipeline_spec"}
        return f"{type(self).__name__}({shown})"


def _wrapped(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_wrapped(name, item) for item in value]
    if isinstance(value, dict) and name not in _FREE_FORM:
        return Record(value)
    if isinstance(value, str) and name.endswith(("_at", "_time")):
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat(value)
    return value


class Listing(Record):
    """A page of a list. Iterating over it goes on through the later pages."""

    def __init__(
        self, fields: dict[str, Any], key: str, fetch: Callable[[str], dict[str, Any]]
    ) -> None:
        super().__init__(fields)
        self._key = key
        self._fetch = fetch

    def __iter__(self) -> Iterator[Record]:
        page, seen = self._fields, set()
        while True:
            yield from map(Record, page.get(self._key) or ())
            token = page.get("next_page_token")
            if not token:
                return
            if token in seen:
                raise ClientError(f"the server gives the same page of {self._key} again and again")
            seen.add(token)
            page = self._fetch(token)

    def _whole(self) -> "Listing":
        items = [record.to_dict() for record in self]
        fields = {**self._fields, self._key: items or None, "next_page_token": None}
        return Listing(fields, self._key, self._fetch)
