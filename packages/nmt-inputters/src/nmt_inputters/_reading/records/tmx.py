"""Translation memories in TMX, through expat, which fetches nothing."""

import codecs
import itertools
import re
from collections.abc import Iterator, Sequence
from xml.parsers import expat

from ..._errors import InputError
from ..._messages import log
from ..decoding import DecodeError, as_utf8, chunks_of, decompressed
from ..text_file import TextFile
from .names import NameFinder, listed, match_languages, normalize_name

# These hold the original document's formatting, such as RTF or HTML tags.
_NATIVE_CODES = frozenset({"bpt", "ept", "it", "ph", "ut"})
_DECLARATION = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")


def read_tmx(file: TextFile, names: Sequence[str], encoding: str | None) -> Iterator[list[str]]:
    """The segments of each unit in the named languages. One that it lacks is empty."""
    finder = NameFinder(file.name, names, "language", match_languages)
    parser = _UnitParser(file.name, finder)
    try:
        with file.open() as stream:
            chunks = decompressed(chunks_of(stream), file.name)
            head = next(chunks, b"")
            encoding = encoding or _declared_encoding(head)
            for chunk in as_utf8(itertools.chain([head], chunks), encoding):
                yield from parser.feed(chunk)
        yield from parser.feed(b"", is_last=True)
    except DecodeError as error:
        raise parser.error(str(error)) from error
    except expat.ExpatError as error:
        cause = f"the XML is damaged or cut short ({expat.ErrorString(error.code)})"
        raise InputError.at(file.name, error.lineno, cause) from error
    finder.require_all()
    for name, tags in finder.matched.items():
        if len({normalize_name(tag).replace("_", "-") for tag in tags} - {name.lower()}) > 1:
            log.warning("%s: %r matched %s, which are read as one", file.name, name, listed(tags))


def _declared_encoding(head: bytes) -> str:
    """Expat's own reading of the declaration knows no multi-byte encoding, such as Shift JIS."""
    declared = match[1].decode() if (match := _DECLARATION.match(head)) else "utf-8"
    try:
        # .NET declares UTF-16 in files that it then saves as UTF-8.
        return codecs.lookup(declared).name if "<".encode(declared) == b"<" else "utf-8"
    except (LookupError, UnicodeError):
        raise DecodeError(f"the declared encoding {declared!r} is unknown") from None


class _UnitParser:
    """Collects `<tu><tuv xml:lang="..."><seg>...</seg></tuv>...</tu>` without building a tree."""

    def __init__(self, name: str, finder: NameFinder) -> None:
        self._name, self._finder = name, finder
        self._units: list[list[str]] = []
        self._languages: list[str] = []
        self._segments: list[str] = []
        self._text: list[str] = []
        self._in_segment = False
        self._code_depth = 0
        self._expat = expat.ParserCreate("utf-8")
        self._expat.buffer_text = True
        self._expat.StartElementHandler = self._start_root
        self._expat.EndElementHandler = self._end
        self._expat.EntityDeclHandler = self._expat.SkippedEntityHandler = self._refuse_entity

    def feed(self, chunk: bytes, is_last: bool = False) -> list[list[str]]:
        """The units that end in this chunk."""
        self._expat.Parse(chunk, is_last)
        units, self._units = self._units, []
        return units

    def error(self, cause: str) -> InputError:
        return InputError.at(self._name, self._expat.CurrentLineNumber, cause)

    def _start_root(self, tag: str, attributes: dict[str, str]) -> None:
        if tag != "tmx":
            raise self.error(f"this is not TMX: its root element is <{tag:.40}>")
        self._expat.StartElementHandler = self._start

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "tuv":
            self._languages.append(attributes.get("xml:lang") or attributes.get("lang", ""))
            self._text.clear()
        elif tag == "seg":
            self._in_segment = True
            self._expat.CharacterDataHandler = self._text.append
        elif tag in _NATIVE_CODES:
            self._code_depth += 1
            self._expat.CharacterDataHandler = None

    def _end(self, tag: str) -> None:
        if tag == "seg":
            self._in_segment = False
            self._expat.CharacterDataHandler = None
        elif tag == "tuv":
            self._segments.append("".join(self._text))
        elif tag == "tu":
            places = self._finder.find(tuple(self._languages), self._expat.CurrentLineNumber)
            self._segments.append("")  # for the position -1
            self._units.append([self._segments[place] for place in places])
            self._languages, self._segments = [], []
        elif tag in _NATIVE_CODES:
            self._code_depth -= 1
            if self._in_segment and not self._code_depth:
                self._expat.CharacterDataHandler = self._text.append

    def _refuse_entity(self, entity: str, *details: object) -> None:
        raise self.error(f"the entity {entity!r:.40} is not expanded; write its text in its place")
