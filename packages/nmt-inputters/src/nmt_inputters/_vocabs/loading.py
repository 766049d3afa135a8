"""Telling the kinds of vocabulary file apart."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Literal, TypeAlias

from .._errors import InputError
from .._messages import log, option
from .._options import one_of
from .._reading.decoding import (
    DecodeError,
    as_utf8,
    chunks_of,
    compression_of,
    decompressed,
    encoding_of,
)
from .._reading.text_file import PathLike, TextFile, read_pieces, real_suffix
from .._tokens.splitting import Whitespace
from .hugging_face import is_tokenizer, parse_tokenizer, vocab_of_tokenizer
from .id_maps import config_beside, is_id_map, parse_yaml_ids, vocab_of_id_map
from .safe_pickle import is_pickled, load_safely
from .sentencepiece_model import SentencePieceModel
from .text_formats import TokenList, read_token_list
from .toolkit_ids import TEXT_FORMATS, TextFormat, text_vocab
from .toolkit_objects import find_vocabs, is_opennmt_3, old_whitespace
from .vocab import Specials, Vocab
from .vocabs import LONE_NAME, Vocabs, from_document, parse_json

_Kind: TypeAlias = Literal["pickle", "sentencepiece", "json", "yaml", "text"]

_HEAD_BYTES = 512
_STRING = r'\s*"(?:[^"\\\n]|\\.)*"\s*'
_JSON_START = re.compile(rf"\s*(\{{{_STRING}:|\[{_STRING}[,\]])")
_YAML_START = re.compile(r".+: 0\r?\n.+: 1\r?\n")
# A model's first piece, such as <unk>, and the tag of its score.
_SENTENCEPIECE_START = re.compile(rb"\n.\n.[<\[][^\n]{1,30}[>\]]\x15", re.DOTALL)
# Where Marian, fairseq and Hugging Face keep the ids of a model that has SentencePiece's pieces.
_OVERRIDING_FILES = ("vocab.json", "tokenizer.json", "dict.txt")


def load_vocabs(
    path: PathLike, *, text_format: TextFormat | None = None, whitespace: Whitespace | None = None
) -> Vocabs:
    r"""Open saved vocabularies, or another toolkit's with that toolkit's ids.

    It reads the files of OpenNMT-py, Eole, torchtext, Marian, fairseq, SentencePiece and Hugging
    Face, compressed or not. Nothing in a pickle is run.

    Args:
        path: A vocabulary file, a checkpoint, a SentencePiece model or a `tokenizer.json`.
        text_format: The toolkit that numbers a text file's tokens: `"opennmt"` (2 and earlier),
            `"opennmt3"`, `"eole"`, `"fairseq"`, `"sentencepiece"`, `"marian"`, or `"lines"` if each
            id is the line's number. By default it is told from the file, and where toolkits
            disagree there is a warning or an error.
        whitespace: Where loaders split lines, as in `build_vocabs`. By default the toolkit's rule.

    Returns:
        The vocabularies. A lone one is named `"vocab"`, and a loader uses it for both sides.

    Raises:
        InputError: The file is missing, damaged or ambiguous, or holds no vocabulary.

    Examples:
        >>> from nmt_inputters import load_vocabs
        >>> with open("dict.txt", "w") as file:
        ...     print("the 90\ncat 12", file=file)
        >>> load_vocabs("dict.txt")["vocab"].tokens
        ['<s>', '<pad>', '</s>', '<unk>', 'the', 'cat']
    """
    one_of("text_format", text_format, (None, *TEXT_FORMATS))
    file = TextFile(path)
    with _opened(file) as (stream, kind):
        if kind == "pickle":
            vocabs = _from_pickle(stream, file.name, warn=whitespace is None)
        elif kind == "sentencepiece":
            vocabs = _from_sentencepiece(stream, file.name)
        elif kind == "json" and text_format in (None, "marian", "eole"):
            vocabs = _from_json(stream, file.name)
        elif kind == "yaml" and text_format in (None, "marian"):
            ids = parse_yaml_ids(b"".join(read_pieces(stream, file.name)), file.name)
            vocabs = _lone(vocab_of_id_map(ids, file.name), "ascii")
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
            cause = (
                f"this is not a text vocabulary; open it with {option('load_vocabs')}, which keeps "
                "its ids"
            )
            raise InputError.at(file.name, None, cause)
        return read_token_list(_lines(stream, file.name), file.name)


@contextmanager
def _opened(file: TextFile) -> Iterator[tuple[IO[bytes], _Kind]]:
    try:
        with file.open() as opened:
            stream = _uncompressed(opened, file.name)
            head = stream.read(_HEAD_BYTES)
            stream.seek(0)
            yield stream, _kind_of(head, real_suffix(file.name))
    except DecodeError as error:
        raise InputError.at(file.name, None, str(error)) from error


def _kind_of(head: bytes, suffix: str) -> _Kind:
    if is_pickled(head):
        return "pickle"
    if _SENTENCEPIECE_START.match(head) or (suffix in (".spm", ".model") and head[:1] == b"\n"):
        return "sentencepiece"
    bom, codec, _ = encoding_of(head)
    text = head[len(bom) :].decode(codec, "replace")
    if _JSON_START.match(text):
        return "json"
    return "yaml" if suffix in (".yml", ".yaml") or _YAML_START.match(text) else "text"


def _uncompressed(stream: IO[bytes], name: str) -> IO[bytes]:
    """A checkpoint can be gigabytes, so a plain file is not read into memory."""
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    if buffered.seekable() and not compression_of(buffered.peek(_HEAD_BYTES)):
        return buffered
    return io.BytesIO(b"".join(decompressed(chunks_of(buffered), name)))


def _from_pickle(stream: IO[bytes], name: str, warn: bool) -> Vocabs:
    try:
        vocabs = find_vocabs(stored := load_safely(stream))
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = f"cannot be read as a pickle or torch file ({str(error) or type(error).__name__})"
        raise InputError.at(name, None, cause) from error
    if warn and is_opennmt_3(stored):
        log.warning(
            "%s: OpenNMT-py 3.4 splits lines at any whitespace and 3.5 at spaces alone, and the "
            "file does not say which wrote it; give %s for 3.5, or %s",
            name,
            option("whitespace", "space"),
            option("whitespace", vocabs.whitespace),
        )
    return vocabs


def _from_sentencepiece(stream: IO[bytes], name: str) -> Vocabs:
    for other in _OVERRIDING_FILES:
        if os.path.isfile(os.path.join(os.path.dirname(os.path.expanduser(name)), other)):
            log.warning("%s: read with its own ids, but its model may use those of %s", name, other)
    return _lone(SentencePieceModel(stream.read(), name).vocab())


def _from_json(stream: IO[bytes], name: str) -> Vocabs:
    document = parse_json(b"".join(as_utf8(chunks_of(stream))), name)
    if is_id_map(document):
        return _lone(vocab_of_id_map(list(document.items()), name), "ascii")
    if is_tokenizer(document):
        loaded = parse_tokenizer(document, name, config_beside(name))
        return _lone(vocab_of_tokenizer(loaded, Specials(None, None, None, None)), "ascii")
    if isinstance(document, dict) and isinstance(document.get("format"), str):
        return from_document(document, name)
    return find_vocabs(document)


def _from_text(stream: IO[bytes], name: str, text_format: TextFormat | None) -> Vocabs:
    vocab = text_vocab(_lines(stream, name), name, text_format)
    if text_format in ("opennmt3", "eole"):
        return _lone(vocab, "space")
    is_marian = text_format == "marian" or vocab.tokens[:2] == ["</s>", "<unk>"]
    return _lone(vocab, "ascii" if is_marian else None)


def _lines(stream: IO[bytes], name: str) -> list[str]:
    """The lines with any CR at their ends, which may be part of a token."""
    return b"".join(read_pieces(stream, name)).decode().split("\n")[:-1]


def _lone(vocab: Vocab, whitespace: Whitespace | None = None) -> Vocabs:
    return Vocabs({LONE_NAME: vocab}, whitespace=whitespace or old_whitespace([vocab]))
