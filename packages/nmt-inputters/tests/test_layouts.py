"""Tab-separated files and inline features, against the same corpus in separate files."""

import csv

import pytest
from samples import features_for, links_for, plain, sentences, write

from nmt_inputters import Corpus, InputError, Loader, OptionError, build_vocabs, read_examples

SRC, TGT = sentences(80, 1), sentences(80, 2)
LINKS = links_for(SRC, TGT)


def results(corpus):
    vocabs = build_vocabs(corpus)
    return vocabs, plain(Loader(corpus, vocabs, max_tokens=90, window=30, copy_attention=True))


def inline(*layers):
    rows = (zip(*map(str.split, lines), strict=True) for lines in zip(*layers, strict=True))
    return ["  ".join(map("￨".join, row)) for row in rows]


@pytest.mark.parametrize("ending", ["", "\r", "\t\t"])
def test_tsv_columns_in_any_order(ending, tmp_path):
    rows = ["\t".join(row) + ending for row in zip(TGT, ["note"] * 80, SRC, LINKS, strict=True)]
    corpus = Corpus(tsv=write(tmp_path / "t", [*rows, ""]), columns=["tgt", None, "src", "align"])
    assert results(corpus) == results(Corpus(SRC, TGT, align=LINKS))


def test_inline_features_on_both_sides_of_a_tsv():
    pos, case, tag = features_for(SRC), features_for(features_for(SRC)), features_for(TGT)
    rows = map("\t".join, zip(inline(SRC, pos, case), inline(TGT, tag), strict=True))
    expected = Corpus(SRC, TGT, src_features={"pos": pos, "case": case}, tgt_features={"tag": tag})
    assert results(Corpus(tsv=rows, src_inline=["pos", "case"], tgt_inline=["tag"])) == results(
        expected
    )


def test_blank_lines_and_empty_cells_are_skipped_pairs(vocabs):
    loader = Loader(Corpus(tsv=["a\ta", "", "\ta", "a\t", "a\ta"]), vocabs, shuffle=False)
    assert (plain(loader)[0]["indices"], loader.skipped["empty"]) == ([0, 4], 3)


@pytest.mark.parametrize(("row", "found"), [("no tab", 1), ("a\tb\tc", 3)])
def test_a_wrong_number_of_columns(row, found):
    with pytest.raises(InputError, match=f"line 2: expected 2 .* found {found}"):
        build_vocabs(Corpus(tsv=["a\tb", row]))


@pytest.mark.parametrize("token", ["bare", "a￨b￨c", "a￨", "￨b"])
def test_a_malformed_inline_token(token):
    with pytest.raises(InputError, match=f"line 3: '{token}' does not have the form word￨feature"):
        build_vocabs(Corpus(["a￨x", "", f"b￨y {token}"], src_inline=["pos"]))


@pytest.mark.parametrize(
    ("first", "warnings"),
    [
        ("Source\tTarget\r", 1),
        ("de\ten", 1),
        ("source text\tziel", 1),
        ("source\tdie alte quelle", 0),
    ],
)
def test_a_header_row_is_read_as_a_pair_with_a_warning(first, warnings, caplog):
    assert len(list(read_examples(Corpus(tsv=[first, "source\ttarget"])))) == 2
    assert caplog.text.count("<tsv>, line 1: this looks like a header row") == warnings


def test_a_file_with_every_cell_quoted_is_not_read_as_text_in_silence():
    rows = ['"a b"\t"c"\r'] * 4
    with pytest.raises(InputError, match=r"line 1: .*quoted=True"):
        build_vocabs(Corpus(tsv=rows))
    assert next(read_examples(Corpus(tsv=rows, quoted=True))).src == ["a", "b"]


def test_a_spreadsheets_quotes_are_undone_on_request_and_never_guessed(tmp_path):
    with open(path := tmp_path / "sheet.txt", "w", encoding="utf-16", newline="") as file:
        csv.writer(file, "excel-tab").writerows([["a", "b"], ["c", 'say "hi"']])
    with pytest.raises(InputError, match=r"line 2: .*quoted=True"):
        list(read_examples(Corpus(tsv=path)))
    assert list(read_examples(Corpus(tsv=path, quoted=True)))[1].tgt == ["say", '"hi"']
    assert list(read_examples(Corpus(tsv=path, quoted=False)))[1].tgt == ['"say', '""hi"""']
    assert next(read_examples(Corpus(tsv=['"a b"\t"c']))).src == ['"a', 'b"']


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tgt": "b"}, "needs a source"),
        ({"src": "a", "tsv": "b"}, "src twice"),
        ({"src": "a", "align": "b"}, "needs a target"),
        ({"src": "a", "src_features": {"tgt": "b"}}, "cannot be named"),
        ({"src": "a", "src_features": ["b"]}, "must map names"),
        ({"src": "a", "src_inline": "pos"}, "must be a list"),
        ({"tsv": "a", "columns": ["en", "de"]}, "columns must list"),
        ({"src": "a", "weight": 0}, "weight must be"),
        ({"src": 3}, "path or a list of lines"),
    ],
)
def test_a_corpus_that_makes_no_sense(options, message):
    with pytest.raises(OptionError, match=message):
        Corpus(**options)
