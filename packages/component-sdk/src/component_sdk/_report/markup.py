"""Builds HTML so that text is escaped unless it came from here."""

import html
import json
from collections.abc import Iterable
from typing import Any

LONGEST_VALUE = 2000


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


def section(title: str, content: Content, heading: str = "h2") -> Content:
    return tag("section", tag(heading, title), content) if content else ""


def table(header: list[str], rows: list[list[Content]]) -> Content:
    if not rows:
        return ""
    lines = [tag("tr", (tag("th", name) for name in header))] if header else []
    lines += [tag("tr", tag("th", row[0]), (tag("td", cell) for cell in row[1:])) for row in rows]
    return tag("div", tag("table", lines), class_="scroll")


def code(value: Any) -> Markup:
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > LONGEST_VALUE:
        text = f"{text[:LONGEST_VALUE]}… ({len(text):,} characters)"
    return tag("code", text)
