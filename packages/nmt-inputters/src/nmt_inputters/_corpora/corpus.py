"""A corpus in text files."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from .._arrays import Array
from .._errors import OptionError
from .._messages import option
from .._options import single_tokens
from .._reading.blocks import Block, read_blocks
from .._reading.line_index import CorpusSummary, LineIndex
from .._reading.records.record_file import RecordFile, RecordFormat
from .._reading.text_file import PathLike, Text, TextFile
from .._tokens.columns import ALIGN, SIDES, feature_column, side_of, vocab_name, wanted_columns
from .._tokens.splitting import Whitespace, with_ascii_spaces
from .._transforms.example import Transform
from .inline_features import split_inline
from .record_source import RecordSource, warn_of_records
from .source import AnyCorpus, Source
from .text_block import TextBlock
from .tsv import split_cells, warn_of_header


class _Part(NamedTuple):
    file: TextFile
    columns: tuple[str | None, ...]
    is_tsv: bool = False


class Corpus(AnyCorpus):
    """A corpus in plain text, with one sentence on each line. No file is read until it is used.

    Each part is a path or a list of lines. Files may be compressed. For CSV, JSON Lines, Parquet
    and TMX, use `Corpus.from_file`.

    Args:
        src: The source text.
        tgt: The target text. Without one, this is a language model's corpus.
        src_features: For each source feature's name, a text with one value for each word.
        tgt_features: The same for the target.
        align: Word alignments in Pharaoh format: zero-based links such as `0-2 1-0`.
        tsv: A tab-separated text with no header row, in place of `src` and `tgt`.
        columns: What each column of `tsv` holds: `"src"`, `"tgt"`, `"align"`, or None to ignore it.
        quoted: Whether `tsv` has a spreadsheet's quoting. By default, a cell that looks so is an
            error.
        src_inline: The names of the features in a source that is written as `word￨feature`.
        tgt_inline: The same for the target.
        weight: Its share when it is mixed with other corpora.
        transforms: Transforms that run wherever the corpus is used.

    Raises:
        OptionError: The parts do not make a corpus.

    Examples:
        >>> from nmt_inputters import Corpus, read_examples
        >>> corpus = Corpus(["the cat"], ["die Katze"], src_features={"pos": ["DET NOUN"]})
        >>> next(read_examples(corpus)).src_features
        {'pos': ['DET', 'NOUN']}
    """

    # Set by `from_file`: the file, and the name of each side in it.
    _records: tuple[RecordFile, dict[str, str]] | None = None

    def __init__(
        self,
        src: Text | None = None,
        tgt: Text | None = None,
        *,
        src_features: Mapping[str, Text] | None = None,
        tgt_features: Mapping[str, Text] | None = None,
        align: Text | None = None,
        tsv: Text | None = None,
        columns: Sequence[str | None] = SIDES,
        quoted: bool | None = None,
        src_inline: Sequence[str] = (),
        tgt_inline: Sequence[str] = (),
        weight: float = 1,
        transforms: Iterable[Transform] = (),
    ) -> None:
        super().__init__(weight, transforms)
        texts = {"src": src, "tgt": tgt}
        texts |= _feature_texts("src", src_features) | _feature_texts("tgt", tgt_features)
        texts[ALIGN] = align
        self._parts = [
            _Part(TextFile(text, column), (column,))
            for column, text in texts.items()
            if text is not None
        ]
        if tsv is not None:
            if isinstance(columns, str) or not set(columns) <= {*SIDES, ALIGN, None}:
                example = option("columns", [*SIDES, ALIGN, None])
                raise OptionError(
                    f"{option('columns')} must list parts, as in {example}, not {columns!r}"
                )
            self._parts.insert(0, _Part(TextFile(tsv, "tsv"), tuple(columns), is_tsv=True))
        self._quoted = quoted
        self._inline = {
            side: [feature_column(side, name) for name in single_tokens(f"{side}_inline", names)]
            for side, names in (("src", src_inline), ("tgt", tgt_inline))
        }
        in_files = [column for part in self._parts for column in part.columns if column]
        self._columns = (*in_files, *self._inline["src"], *self._inline["tgt"])
        _check_columns(self._columns)

    def __repr__(self) -> str:
        if self._records:
            return f"<Corpus of {self._records[0].name}>"
        return f"<Corpus of {', '.join(part.file.name for part in self._parts)}>"

    @classmethod
    def from_file(
        cls,
        path: PathLike,
        *,
        src: str,
        tgt: str | None = None,
        format: RecordFormat | None = None,
        encoding: str | None = None,
        quoted: bool | None = None,
        weight: float = 1,
        transforms: Iterable[Transform] = (),
    ) -> Self:
        r"""A corpus in one CSV, TSV, JSON Lines, Parquet or TMX file, compressed or not.

        It gives the batches that the same text gives in two plain files. A line break inside a
        cell is a space, and a record that lacks a side counts as a pair with an empty side.

        Args:
            path: The file. Its suffix says the format. It is not read until the corpus is used.
            src: The source's column, key or language, in any letter case. In TMX, `en` also
                matches `en-US`.
            tgt: The target's. Without one, this is a language model's corpus.
            format: `"csv"`, `"tsv"`, `"jsonl"`, `"parquet"` or `"tmx"`, in place of the suffix.
            encoding: The encoding of a file with no byte order mark, such as `"cp1252"`. By
                default UTF-8, or what a TMX file declares.
            quoted: Whether quotes around a CSV or TSV cell are syntax (True) or text (False). By
                default they are syntax in CSV, and a TSV file is judged by how it uses them.
            weight: Its share when it is mixed with other corpora.
            transforms: Transforms that run wherever the corpus is used.

        Returns:
            The corpus. Using it raises `InputError` if the file is damaged, or if a name is
                missing or ambiguous.

        Raises:
            OptionError: The suffix is unknown, or an argument cannot work.

        Examples:
            >>> from nmt_inputters import Corpus, read_examples
            >>> with open("train.csv", "w") as file:
            ...     print("id;EN;DE\n1;the cat;die Katze", file=file)
            >>> corpus = Corpus.from_file("train.csv", src="en", tgt="de")
            >>> [(example.src, example.tgt) for example in read_examples(corpus)]
            [(['the', 'cat'], ['die', 'Katze'])]
        """
        names = {"src": src} if tgt is None else {"src": src, "tgt": tgt}
        for side, name in names.items():
            if not isinstance(name, str) or not name.strip():
                raise OptionError(f"{option(side)} must name a column, a key or a language")
        corpus = cls.__new__(cls)
        AnyCorpus.__init__(corpus, weight, transforms)
        corpus._records = RecordFile(path, format, encoding, quoted), names
        return corpus

    def _open(self, whitespace: Whitespace, source_only: bool) -> Source:
        if self._records:
            return RecordSource(*self._records, whitespace, source_only)
        return _TextSource(self, whitespace, source_only)


def _feature_texts(side: str, features: Mapping[str, Text] | None) -> dict[str, Text]:
    if features is None:
        return {}
    if not isinstance(features, Mapping):
        raise OptionError(f"{side}_features must map names to files, not {features!r}")
    names = single_tokens(f"{side}_features", features)
    return {feature_column(side, name): features[name] for name in names}


def _check_columns(columns: Sequence[str]) -> None:
    if "src" not in columns:
        raise OptionError(f"a corpus needs a source: give {option('src')} or {option('tsv')}")
    for column, count in Counter(columns).items():
        if count > 1:
            raise OptionError(f"the corpus is given {column} twice")
        if side_of(column) != "src" and "tgt" not in columns:
            raise OptionError(f"the corpus has {column}, which needs a target")
        if column not in SIDES and vocab_name(column) in SIDES:
            raise OptionError(f"a feature cannot be named {vocab_name(column)!r}")


class _TextSource:
    def __init__(self, corpus: Corpus, whitespace: Whitespace, source_only: bool) -> None:
        self.columns = wanted_columns(corpus._columns, source_only)
        self._parts = [part for part in corpus._parts if set(part.columns) & set(self.columns)]
        self._files = [part.file for part in self._parts]
        self.name = self._files[0].name
        self._inline, self._quoted = corpus._inline, corpus._quoted
        self._whitespace, self._source_only = whitespace, source_only
        self._has_warned = False

    def blocks(self) -> Iterator[TextBlock]:
        return map(self._split, self._read_all())

    def summarize(self, shortest_run: int) -> CorpusSummary:
        self._index = LineIndex(self._files, self._read_all, shortest_run)
        return self._index.summary

    def reader(self) -> Callable[[Array], Iterator[TextBlock]]:
        read = self._index.reader()
        return lambda lines: map(self._split, read(lines))

    def _read_all(self) -> Iterator[Block]:
        for block in read_blocks(self._files, keep_blank_end=self._source_only):
            if not self._has_warned:
                self._has_warned = True
                for part, text in zip(self._parts, block.texts, strict=True):
                    warn_of_records(text, part.file.name)
                    if part.is_tsv:
                        warn_of_header(text, part.file.name)
            yield block

    def _split(self, block: Block) -> TextBlock:
        columns: dict[str, bytes] = {}
        origins: dict[str, str] = {}
        for part, raw in zip(self._parts, block.texts, strict=True):
            name, cells = part.file.name, [with_ascii_spaces(raw, self._whitespace)]
            if part.is_tsv:
                cells = split_cells(cells[0], len(part.columns), self._quoted, name, block.lines)
            for column, text in zip(part.columns, cells, strict=True):
                if column is None or column not in self.columns:
                    continue
                inline = self._inline.get(column, [])
                texts = split_inline(text, len(inline), name, block.lines) if inline else [text]
                columns.update(zip([column, *inline], texts, strict=True))
                origins.update(dict.fromkeys([column, *inline], name))
        filtered = np.zeros(len(block.lines), bool)
        return TextBlock(block.lines, columns, origins, filtered, self._whitespace)
