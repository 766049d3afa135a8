"""A corpus stored as ids."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._reading.line_index import CorpusSummary, run_length
from .._reading.text_file import PathLike
from .._tokens.columns import ALIGN, token_columns, wanted_columns
from .._tokens.splitting import Whitespace, with_ascii_spaces
from .._transforms.example import Transform
from .._vocabs.vocab import Vocab, digest_of
from .._vocabs.vocabs import Vocabs, as_vocabs
from .._writing import replacing
from .encoding import EncodedRows, encode, restore_words, unknown_words, vocab_of
from .source import AnyCorpus, open_corpus
from .store import Store, is_replaceable, write_store
from .text_block import TextBlock
from .transforming import read_once


class PreparedCorpus(AnyCorpus):
    """A corpus that `prepare` stored as ids. It is accepted wherever a `Corpus` is.

    Args:
        folder: The folder that `prepare` wrote.
        weight: Its share when it is mixed with other corpora.
        transforms: Transforms that run wherever the corpus is used. Those that it was prepared
            with have been applied already.

    Attributes:
        line_count: The number of lines, skipped ones included.

    Raises:
        InputError: The folder is no prepared corpus, or is damaged.
    """

    def __init__(
        self, folder: PathLike, *, weight: float = 1, transforms: Iterable[Transform] = ()
    ) -> None:
        super().__init__(weight, transforms)
        self._store = Store(Path(folder))
        self.line_count = self._store.line_count

    @property
    def vocabs(self) -> Vocabs:
        """The vocabularies that it was prepared with."""
        return self._store.vocabs

    def __repr__(self) -> str:
        return f"<PreparedCorpus in {self._store.name}>"

    def _open(self, whitespace: Whitespace, source_only: bool) -> "PreparedSource":
        return PreparedSource(self._store, whitespace, source_only)


def prepare(
    corpus: AnyCorpus,
    vocabs: Mapping[str, Vocab],
    folder: PathLike,
    *,
    transforms: Iterable[Transform] = (),
    progress: Callable[[int], object] | None = None,
) -> PreparedCorpus:
    """Check, transform and encode a corpus once, and store its ids in a folder.

    Args:
        corpus: The corpus.
        vocabs: The vocabularies to encode it with. They are stored with it.
        folder: A new or empty folder, or an earlier prepared corpus, which is replaced once the new
            one is whole.
        transforms: Run after the corpus's own.
        progress: Called now and then with the number of lines read since the last call.

    Returns:
        The stored corpus, with the weight of `corpus`.

    Raises:
        InputError: The corpus is damaged, or the folder holds other files or cannot be written.

    Examples:
        >>> from nmt_inputters import Corpus, Loader, build_vocabs, prepare
        >>> corpus = Corpus(["the cat"], ["die Katze"])
        >>> stored = prepare(corpus, build_vocabs(corpus), "train-ids")
        >>> [batch.src.tolist() for batch in Loader(stored, stored.vocabs)]
        [[[3, 2]]]
    """
    vocabs = as_vocabs(vocabs)
    source = open_corpus(corpus, vocabs.whitespace)
    types = {ALIGN: "<i4"} if ALIGN in source.columns else {}
    for column in token_columns(source.columns):
        types[column] = "<u2" if len(vocab_of(vocabs, column)) <= 1 << 16 else "<i4"
        types[unknown_words(column)] = "u1"

    def blocks() -> Iterator[tuple[EncodedRows, int]]:
        for pairs in read_once(corpus, source, transforms):
            texts = {column: tokens.as_text() for column, tokens in pairs.tokens.items()}
            text_bytes = sum(map(len, (pairs.block.columns | texts).values()))
            yield encode(pairs, vocabs, keep_unknown=source.columns), text_bytes
            if progress:
                progress(len(pairs.usable))

    target = Path(folder).expanduser()
    with replacing(target) as temporary:
        if target.exists() and not is_replaceable(target):
            cause = "holds other files than a prepared corpus; name a new or empty folder"
            raise InputError.at(os.fspath(folder), None, cause)
        write_store(temporary, vocabs, source.columns, types, blocks())
    return PreparedCorpus(folder, weight=corpus.weight)


class PreparedSource:
    """Gives its ids as they are, or its text for the jobs that need words."""

    def __init__(self, store: Store, whitespace: Whitespace, source_only: bool) -> None:
        self.name, self.columns = store.name, wanted_columns(store.columns, source_only)
        self._store, self._whitespace, self._source_only = store, whitespace, source_only

    def require_vocabs(self, vocabs: Vocabs) -> None:
        for column in token_columns(self.columns):
            if digest_of(vocab_of(vocabs, column)) != self._store.vocab_digests[column]:
                cause = f"was prepared with another vocabulary for {column}; prepare it again"
                raise InputError.at(self.name, None, cause)

    def summarize(self, shortest_run: int) -> CorpusSummary:
        store = self._store
        run = run_length(shortest_run, store.line_count)
        return CorpusSummary(store.line_count, store.text_bytes, store.digest, run)

    def read_rows(
        self, lines: Array, keep_unknown: Iterable[str], maps: dict[str, Array] | None = None
    ) -> EncodedRows:
        """Copies of the rows or, given `maps` as in `Store.view`, their places in the files."""
        store, names = self._store, [*self.columns, *map(unknown_words, keep_unknown)]
        rows = store.read(lines, names) if maps is None else store.view(lines, names, maps)
        return rows._replace(filtered=np.zeros(len(lines), bool)) if self._source_only else rows

    def blocks(self) -> Iterator[TextBlock]:
        count, step = self._store.line_count, self.summarize(1).block_lines
        for start in range(0, count, step):
            yield self._read_text(np.arange(start, min(start + step, count)))

    def reader(self) -> Callable[[Array], Iterator[TextBlock]]:
        return lambda lines: map(self._read_text, self.summarize(1).in_blocks(lines))

    def _read_text(self, lines: Array) -> TextBlock:
        rows = self.read_rows(lines, token_columns(self.columns))
        texts, vocabs = {}, self._store.vocabs
        for column in self.columns:
            array = rows.arrays[column]
            if column == ALIGN:
                links = array.values.reshape(-1, 2).tolist()
                words, lengths = [f"{src}-{tgt}" for src, tgt in links], array.lengths // 2
            else:
                unknown = rows.arrays[unknown_words(column)].values
                vocab, rule = vocab_of(vocabs, column), vocabs.whitespace
                words = restore_words(vocab, array.values, unknown, rule)
                lengths = array.lengths
            spans = zip(np.cumsum(lengths).tolist(), lengths.tolist(), strict=True)
            text = "".join(" ".join(words[end - length : end]) + "\n" for end, length in spans)
            texts[column] = with_ascii_spaces(text.encode(), self._whitespace)
        origins = dict.fromkeys(texts, self.name)
        return TextBlock(lines, texts, origins, rows.filtered, self._whitespace)
