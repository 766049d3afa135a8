"""Telling the kinds of vocabulary file apart."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Literal, TypeAlias

from .._errors import InputError
from .._options import one_of
from .._reading.decoding import (
    DecodeError,
    as_utf8,
    chunks_of,
    compression_of,
    decompressed,
    encoding_of,
)
from .._reading.text_file import PathLike, TextFile, read_pieces
from .._tokens.splitting import Whitespace
from .safe_pickle import is_pickled, load_safely
from .text_formats import TEXT_FORMATS, TextFormat, TokenList, read_token_list, with_native_ids
from .toolkit_objects import find_vocabs, old_whitespace
from .vocabs import LONE_NAME, Vocabs, from_document, parse_json

_Kind: TypeAlias = Literal["pickle", "json", "text"]

_HEAD_BYTES = 512
_STRING = rb'\s*"(?:[^"\\\n]|\\.)*"\s*'
_JSON_START = re.compile(rb"\s*(\{%s:|\[%s[,\]])" % (_STRING, _STRING))
# A model's first piece, such as <unk>, and the tag of its score.
_SENTENCEPIECE_START = re.compile(rb"\n.\n.[<\[][^\n]{1,30}[>\]]\x15", re.DOTALL)


def load_vocabs(
    path: PathLike, *, text_format: TextFormat | None = None, whitespace: Whitespace | None = None
) -> Vocabs:
    """Open saved vocabularies, or those of OpenNMT-py, Eole, torchtext, fairseq or SentencePiece.

    Ids stay as they were, and nothing in a pickle is run. A lone vocabulary is named "vocab".
    """
    one_of("text_format", text_format, (None, *TEXT_FORMATS))
    file = TextFile(path)
    with _opened(file) as (stream, kind):
        if kind == "pickle":
            vocabs = _from_pickle(stream, file.name)
        elif kind == "json" and not text_format:
            vocabs = _from_json(stream, file.name)
        else:
            vocabs = _from_text(stream, file.name, text_format)
    if not vocabs:
        raise InputError.at(file.name, None, "holds no vocabulary")
    return Vocabs(
        vocabs, whitespace=whitespace or vocabs.whitespace, language_model=vocabs.language_model
    )


def read_text_vocab(file: TextFile) -> TokenList:
    with _opened(file) as (stream, kind):
        if kind != "text":
            cause = "this is not a text vocabulary; open it with load_vocabs, which keeps its ids"
            raise InputError.at(file.name, None, cause)
        return read_token_list(read_pieces(stream, file.name), file.name)


@contextmanager
def _opened(file: TextFile) -> Iterator[tuple[IO[bytes], _Kind]]:
    try:
        with file.open() as opened:
            stream = _uncompressed(opened, file.name)
            head = stream.read(_HEAD_BYTES)
            stream.seek(0)
            yield stream, _kind_of(head)
    except DecodeError as error:
        raise InputError.at(file.name, None, str(error)) from error


def _kind_of(head: bytes) -> _Kind:
    if is_pickled(head):
        return "pickle"
    if _SENTENCEPIECE_START.match(head):
        raise DecodeError("this is a SentencePiece model; give the .vocab file that came with it")
    bom, codec, _ = encoding_of(head)
    text = head[len(bom) :].decode(codec, "replace")
    return "json" if _JSON_START.match(text.encode()) else "text"


def _uncompressed(stream: IO[bytes], name: str) -> IO[bytes]:
    """A checkpoint can be gigabytes, so a plain file is not read into memory."""
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    if buffered.seekable() and not compression_of(buffered.peek(_HEAD_BYTES)):
        return buffered
    return io.BytesIO(b"".join(decompressed(chunks_of(buffered), name)))


def _from_pickle(stream: IO[bytes], name: str) -> Vocabs:
    try:
        return find_vocabs(load_safely(stream))
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = f"cannot be read as a pickle or torch file ({str(error) or type(error).__name__})"
        raise InputError.at(name, None, cause) from error


def _from_json(stream: IO[bytes], name: str) -> Vocabs:
    document = parse_json(b"".join(as_utf8(chunks_of(stream))), name)
    if isinstance(document, dict) and isinstance(document.get("format"), str):
        return from_document(document, name)
    return find_vocabs(document)


def _from_text(stream: IO[bytes], name: str, text_format: TextFormat | None) -> Vocabs:
    listed = read_token_list(read_pieces(stream, name), name)
    vocab = with_native_ids(listed, text_format or listed.format)
    return Vocabs({LONE_NAME: vocab}, whitespace=old_whitespace([vocab]))
