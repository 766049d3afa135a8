"""Cutting a line into what a model can take, and joining the translations again."""

import re
from collections.abc import Iterable, Iterator

import sentencex  # type: ignore[import-untyped]

from translator._text.codec import Encoded, TextCodec

# Where a sentence that is too long is cut, from the best kind of place to the worst.
CUTS = [re.compile(pattern) for pattern in (r"[,;:]\s|[、，；：]", r"\s", r".")]
# Chinese and Japanese characters and punctuation, after which no space is written.
UNSPACED_END = re.compile("[\u3001-\u30ff\u3400-\u9fff\uff01-\uff65][”’]?$")


def sentences_of(line: str, language: str | None) -> list[str]:
    sentences: list[str] = []
    for segment in sentencex.segment(re.split("[-_]", language or "en")[0].lower(), line):
        # A closing quotation mark, or its HTML entity, is no sentence to translate alone.
        has_words = re.search(r"\w", re.sub(r"&#?\w+;", "", segment))
        if sentences and not has_words:
            sentences[-1] += segment
        else:
            sentences.append(segment)
    return sentences


def halves(text: str) -> tuple[str, str]:
    """Cut at the best kind of place that the middle half of the text has."""
    quarter, middle = len(text) // 4, len(text) // 2
    for pattern in CUTS:
        ends = [cut.end() for cut in pattern.finditer(text, quarter, len(text) - quarter - 1)]
        if ends:
            middle = min(ends, key=lambda end: abs(end - len(text) // 2))
            break
    return text[:middle], text[middle:]


def fitting_parts(text: str, codec: TextCodec) -> Iterator[Encoded]:
    text = text.strip()
    encoded = codec.encode(text)
    if len(encoded.ids) > codec.settings.max_source_tokens and len(text) > 1:
        for half in halves(text):
            yield from fitting_parts(half, codec)
    elif text and encoded.ids:
        yield encoded


def encode_line(line: str, codec: TextCodec, split_sentences: bool) -> list[Encoded]:
    """The model's inputs for a line: none if it is blank."""
    line, settings = " ".join(line.splitlines()), codec.settings
    split = split_sentences and settings.has_sentences
    sentences = sentences_of(line, settings.source_language) if split else [line]
    return [part for sentence in sentences for part in fitting_parts(sentence, codec)]


def join_sentences(sentences: Iterable[str]) -> str:
    line = ""
    for sentence in filter(None, sentences):
        line += sentence if not line or UNSPACED_END.search(line[-2:]) else f" {sentence}"
    return line
