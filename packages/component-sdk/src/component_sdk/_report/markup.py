"""Builds HTML so that text is escaped unless it came from here."""

import html
from collections.abc import Iterable


class Markup(str):
    __slots__ = ()


Content = str | Iterable["Content"]


def tag(name: str, *content: Content, **attributes: object) -> Markup:
    """An attribute's underscores become hyphens, a last one aside; False leaves it out."""
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(str(value))}"'
        for key, value in attributes.items()
        if value is not False
    )
    return Markup(f"<{name}{listed}>{join(content)}</{name}>")


def join(content: Content) -> Markup:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else Markup(_escaped(content))
    return Markup("".join(map(join, content)))


def _escaped(text: str) -> str:
    # A file name that is not UTF-8 leaves lone surrogates in a string.
    return html.escape(text.encode("utf-8", "backslashreplace").decode())
