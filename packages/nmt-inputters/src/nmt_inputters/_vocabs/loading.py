"""Telling the kinds of vocabulary file apart."""

import io
import re
from typing import IO

from .._errors import InputError
from .._options import one_of
from .._reading.decoding import Damaged, as_utf8, chunks_of, compression_of, decompressed
from .._reading.text_file import PathLike, TextFile, read_pieces
from .._tokens.splitting import Whitespace
from .foreign import find_vocabs, old_whitespace
from .inert_pickle import is_pickled, load_inert
from .text_formats import TEXT_FORMATS, TextFormat, TokenList, read_token_list, with_native_ids
from .vocabs import LONE_NAME, Vocabs, from_document, parse_json

_HEAD_BYTES = 512
_JSON_START = re.compile(rb'\s*\{\s*"[^"\n]*"\s*:')


def load_vocabs(
    path: PathLike, *, text_format: TextFormat | None = None, whitespace: Whitespace | None = None
) -> Vocabs:
    """Open saved vocabularies, or those of OpenNMT-py, Eole, torchtext, fairseq or SentencePiece.

    Ids stay as they were, and nothing in a pickle is run. A lone vocabulary is named "vocab".
    """
    one_of("text_format", text_format, (None, *TEXT_FORMATS))
    file = TextFile(path)
    try:
        with file.open() as opened:
            stream = _uncompressed(opened, file.name)
            head = stream.read(_HEAD_BYTES)
            stream.seek(0)
            if is_pickled(head):
                vocabs = _from_pickle(stream, file.name)
            else:
                vocabs = _from_text(stream, file.name, text_format)
    except Damaged as error:
        raise InputError.at(file.name, None, str(error)) from error
    if not vocabs:
        raise InputError.at(file.name, None, "holds no vocabulary")
    return Vocabs(
        vocabs, whitespace=whitespace or vocabs.whitespace, language_model=vocabs.language_model
    )


def read_text_vocab(file: TextFile) -> TokenList:
    if file.stamp():
        with file.open() as stream:
            head = stream.read(_HEAD_BYTES)
        if is_pickled(head) or _JSON_START.match(head):
            cause = "this is not a text vocabulary; open it with load_vocabs, which keeps its ids"
            raise InputError.at(file.name, None, cause)
    return read_token_list(file.pieces(), file.name)


def _uncompressed(stream: IO[bytes], name: str) -> IO[bytes]:
    """A checkpoint can be gigabytes, so a plain file is not read into memory."""
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    if buffered.seekable() and not compression_of(buffered.peek(_HEAD_BYTES)):
        return buffered
    return io.BytesIO(b"".join(decompressed(chunks_of(buffered), name)))


def _from_pickle(stream: IO[bytes], name: str) -> Vocabs:
    try:
        return find_vocabs(load_inert(stream))
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = f"cannot be read as a pickle or torch file ({str(error) or type(error).__name__})"
        raise InputError.at(name, None, cause) from error


def _from_text(stream: IO[bytes], name: str, text_format: TextFormat | None) -> Vocabs:
    chunks = as_utf8(chunks_of(stream))
    head = next(chunks, b"")
    if not text_format and _JSON_START.match(head):
        document = parse_json(head + b"".join(chunks), name)
        return from_document(document, name) if "format" in document else find_vocabs(document)
    stream.seek(0)
    listed = read_token_list(read_pieces(stream, name), name)
    vocab = with_native_ids(listed, text_format or listed.format)
    return Vocabs({LONE_NAME: vocab}, whitespace=old_whitespace([vocab]))
