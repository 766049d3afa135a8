"""A corpus in text files."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .._errors import OptionError
from .._options import single_tokens
from .._reading.line_index import LineIndex, Survey
from .._reading.lockstep import Block, read_blocks
from .._reading.text_file import Text, TextFile
from .._tokens.splitting import Whitespace, with_ascii_spaces
from .._transforms.example import Transform
from .columns import ALIGN, SIDES, TextBlock, feature_column, side_of, vocab_name, wanted_columns
from .inline_features import split_inline
from .source import AnyCorpus, Source
from .tsv import split_cells, warn_of_header


class _Part(NamedTuple):
    file: TextFile
    columns: tuple[str | None, ...]
    is_tsv: bool = False


class Corpus(AnyCorpus):
    """Where a corpus's text lies: paths, or lists of lines. No file is read until it is used.

    Give `src` and `tgt`, or `tsv` and what its `columns` hold. Without a target it is a language
    model's corpus. `src_inline` and `tgt_inline` name the features of word￨feature text.
    """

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
                raise OptionError(
                    f"columns must list 'src', 'tgt', 'align' or None, not {columns!r}"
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
        return f"<Corpus of {', '.join(part.file.name for part in self._parts)}>"

    def _open(self, whitespace: Whitespace, source_only: bool) -> Source:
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
        raise OptionError("a corpus needs a source: give src=FILE or tsv=FILE")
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

    def blocks(self) -> Iterator[TextBlock]:
        for block in read_blocks(self._files, keep_blank_end=self._source_only):
            if self._parts[0].is_tsv and block.lines[0] == 0:
                warn_of_header(block.texts[0], self.name)
            yield self._split(block)

    def survey(self, shortest_run: int) -> Survey:
        self._index = LineIndex(self._files, self._source_only, shortest_run)
        return self._index.survey

    def reader(self) -> Callable[[Array], Iterator[TextBlock]]:
        read = self._index.reader()
        return lambda lines: map(self._split, read(lines))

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
        return TextBlock(block.lines, columns, origins, np.zeros(len(block.lines), bool))
