"""A Python component as it travels in a command: one line of JSON, then its source."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any
from urllib.parse import unquote

FORMAT = 1
HEADER = "# component-sdk "
# A backend replaces {{...}} and Kubernetes $(...) in every argument, so neither may appear.
_UNSAFE = re.compile(r"%(?=[0-9A-Fa-f]{2})|\$|(?<=\{)\{")


@dataclass(frozen=True)
class Program:
    function: str
    module: str
    package: str = ""
    source: str | None = None  # None: the function is imported from `module`
    # For each piece of the source: its length in lines, and its line and file at the author's.
    layout: tuple[tuple[int, int, str], ...] = ()
    file: str = ""
    postponed: bool = False  # from __future__ import annotations
    packages: tuple[str, ...] = ()
    index_urls: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()
    asset: str = ""  # a zip archive in base64
    asset_file: str = ""  # its only member, if a file was embedded and not a folder
    checkpoint_ignores: tuple[str, ...] = ()  # inputs that the checkpoint folder outlasts

    def pieces(self) -> Iterator[tuple[str, int, str]]:
        """Each piece's text, line and file; an empty file name means the component's own."""
        lines = (self.source or "").split("\n")
        start = 0
        for length, line, file in self.layout:
            yield "\n".join(lines[start : start + length]), line, file
            start += length

    # feature: authoring
    def encode(self) -> str:
        header = {
            field.name: getattr(self, field.name)
            for field in fields(self)
            if field.name != "source" and getattr(self, field.name) != field.default
        }
        text = HEADER + json.dumps({"format": FORMAT, **header})
        if self.source is not None:
            text += "\n" + self.source
        return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", text)

    @classmethod
    def decode(cls, text: str) -> Program:
        first, newline, source = unquote(text).partition("\n")
        header = json.loads(first[len(HEADER) :])
        if header.pop("format") > FORMAT:
            raise ValueError("it was compiled by a newer component-sdk")
        settings = {name: _frozen(value) for name, value in header.items()}
        return cls(source=source if newline else None, **settings)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
