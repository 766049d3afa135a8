"""`Corpus.from_file`: tables, JSON Lines and TMX, against the same text in two plain files."""

import csv
import gzip
import io
import itertools
import json
import lzma
import pickle
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import plain, sentences, write

from nmt_inputters import (
    Corpus,
    InputError,
    LengthRatio,
    Loader,
    OptionError,
    build_vocabs,
    prepare,
    read_examples,
)

AWKWARD = [
    ("NA", "007"),
    ('say "hi", then; go', '"Hallo", sagte er'),
    ("two\nlines", "zwei\r\nZeilen\rhier"),
    ("10\xa0km & <b>", "null"),
    ("", "nur Deutsch"),
    ("tab\there", "1.50"),
]
PAIRS = [*zip(sentences(150, 1), sentences(150, 2), strict=True), *AWKWARD]


def as_table(pairs, delimiter=",", title=(), **dialect):
    text = io.StringIO()
    rows = [*title, ["id", "DE", "En"], *([n, de, en] for n, (en, de) in enumerate(pairs))]
    csv.writer(text, delimiter=delimiter, **dialect).writerows(rows)
    return text.getvalue()


def as_json_lines(pairs, nested):
    records = ({"de": de, "en": en} for en, de in pairs)
    return "".join(
        json.dumps({"id": 7, "translation": record} if nested else record) + "\n"
        for record in records
    )


def as_tmx(pairs):
    root = ET.Element("tmx", version="1.4")
    body = ET.SubElement(root, "body")
    for en, de in pairs:
        unit = ET.SubElement(body, "tu")
        for language, text in (("de-DE", de), ("fr", "autre"), ("EN-US", en)):
            if text:
                ET.SubElement(ET.SubElement(unit, "tuv", {"xml:lang": language}), "seg").text = text
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ET.tostring(root, "unicode")


def as_parquet(pairs, nested):
    arrow = pytest.importorskip("pyarrow")
    records = [{"de": de, "en": en or None} for en, de in pairs]
    table = arrow.Table.from_pylist([{"translation": r} for r in records] if nested else records)
    written = io.BytesIO()
    pytest.importorskip("pyarrow.parquet").write_table(table, written, row_group_size=40)
    return written.getvalue()


TEXT_WRITERS = {
    "commas.csv": as_table,
    "semicolons.CSV": lambda pairs: as_table(pairs, ";", [["sep=;"], ["Corpus, v2"], []]),
    "all quoted.csv": lambda pairs: as_table(pairs, quoting=csv.QUOTE_ALL),
    "empty rows.csv": lambda pairs: as_table(pairs).replace("\r\n1", "\r\n,,\r\n\r\n1"),
    "tabs.csv": lambda pairs: as_table(pairs, "\t"),
    "sheet.tsv": lambda pairs: as_table(pairs, "\t", [["Title", "", ""]]),
    "flat.jsonl": lambda pairs: as_json_lines(pairs, False),
    "nested.json": lambda pairs: as_json_lines(pairs, True),
    "memory.tmx": as_tmx,
}
SAVED_AS = {
    "": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    ".gz": lambda text: gzip.compress(text.encode()),
    ".XZ": lambda text: lzma.compress(text.encode("utf-16"), preset=0),
}


def opened(folder, name, content, **options):
    content = content.encode() if isinstance(content, str) else content
    return Corpus.from_file(write(folder / name, content), **{"src": "en", "tgt": "de"} | options)


def texts(corpus):
    return [(" ".join(e.src), " ".join(e.tgt)) for e in read_examples(corpus, keep_empty=True)]


def results(corpus):
    vocabs = build_vocabs(corpus)
    loader = Loader(corpus, vocabs, max_tokens=150, window=40, epochs=2)
    return vocabs, plain(loader), loader.skipped


@pytest.fixture(scope="module")
def expected():
    return results(Corpus(*zip(*PAIRS, strict=True)))


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("name", TEXT_WRITERS)
def test_batches_are_those_of_two_plain_files(name, saved_as, expected, tmp_path):
    content = SAVED_AS[saved_as](TEXT_WRITERS[name](PAIRS))
    suffix = saved_as if saved_as.startswith(".") else ""
    assert results(opened(tmp_path, name + suffix, content)) == expected


@pytest.mark.parametrize("name", ["a.parquet", "a.parquet.gz"])
@pytest.mark.parametrize("nested", [False, True])
def test_parquet_gives_the_same_batches(nested, name, expected, tmp_path):
    content = as_parquet(PAIRS, nested)
    content = gzip.compress(content) if name.endswith(".gz") else content
    assert results(opened(tmp_path, name, content, src="EN")) == expected


cells = st.text('ab ,;"\n\t\\<&é', max_size=6)


@given(st.lists(st.tuples(cells, cells), max_size=5), st.sampled_from(sorted(TEXT_WRITERS)))
def test_any_cells_come_back(tmp_path_factory, pairs, name):
    pairs = [("a", "b"), *pairs]
    corpus = opened(tmp_path_factory.getbasetemp(), name, TEXT_WRITERS[name](pairs), quoted=True)
    assert texts(corpus) == [tuple(" ".join(cell.split()) for cell in pair) for pair in pairs]


def test_a_file_of_many_blocks_shuffles_and_resumes_like_plain_files(tmp_path):
    pairs = list(zip(sentences(12_000, 1), sentences(12_000, 2), strict=True))
    table = opened(tmp_path, "a.csv.gz", gzip.compress(as_table(pairs).encode(), 1))
    text = Corpus(*zip(*pairs, strict=True))
    vocabs = build_vocabs(text)
    loader = Loader(text, vocabs, window=3000)
    batches = iter(loader)
    list(itertools.islice(batches, 11))
    resumed = Loader(table, vocabs, window=3000)
    resumed.load_state_dict(loader.state_dict())
    assert plain(pickle.loads(pickle.dumps(resumed))) == plain(resumed) == plain(batches)


def test_everything_takes_it(tmp_path):
    options = {"weight": 2, "transforms": [LengthRatio(3)]}
    table = opened(tmp_path, "a.jsonl", as_json_lines(PAIRS, True), **options)
    text, other = Corpus(*zip(*PAIRS, strict=True), **options), Corpus(["a"], ["b"])
    vocabs = build_vocabs([text, other])
    assert plain(Loader([table, other], vocabs)) == plain(Loader([text, other], vocabs))
    assert plain(Loader(prepare(table, vocabs, tmp_path / "ids"), vocabs)) == plain(
        Loader(text, vocabs)
    )
    at_inference = [plain(Loader(each, vocabs, source_only=True)) for each in (table, text)]
    assert at_inference[0] == at_inference[1]


def test_one_name_is_a_language_models_corpus(tmp_path):
    corpus = opened(tmp_path, "a.csv", 'Text\n"a, b"\nc; d\n', src="text", tgt=None)
    assert [(e.src, e.tgt) for e in read_examples(corpus)] == [
        (["a,", "b"], None),
        (["c;", "d"], None),
    ]


@pytest.mark.parametrize(
    ("name", "content", "pairs"),
    [
        ("a.csv", 'en, de\na, "b, c"\n', [("a", "b, c")]),
        ("a.csv", "en,de,note\na,b\nc\nd,e,,,\n", [("a", "b"), ("c", ""), ("d", "e")]),
        ("a.csv", "en,de\ra,b\r\"c\nd\",e\r", [("a", "b"), ("c d", "e")]),
        ("a.csv", 'en,de\r\r\na,"b"\r\r\n', [("a", "b")]),
        ("a.csv", "en,de\na,b\n\ufeffen,de\nc,d\n", [("a", "b"), ("c", "d")]),
        ("a.csv", "Saved on,Monday\nen,de\na,b\n", [("a", "b")]),
        ("a.csv", 'en,de\n5" disk,b\n', [('5" disk', "b")]),
        # Quotes in a published TSV file are text, and those of a spreadsheet are not.
        ("a.tsv", 'en\tde\n"Hi," he said\t"Na\nb\tc"\n', [('"Hi," he said', '"Na'), ("b", 'c"')]),
        (
            "a.tsv",
            'en\tde\na\rb\tc\n"Yes."\t"Ja."\nd\te\n',
            [("a b", "c"), ('"Yes."', '"Ja."'), ("d", "e")],
        ),
        ("a.tsv", 'en\tde\n"a, b"\tsay "c"\n', [('"a, b"', 'say "c"')]),
        ("a.tsv", 'en\tde\n"a, b"\tc\n', [("a, b", "c")]),
        ("a.tsv", 'en\tde\n"say ""a"""\t"b\nc"\n', [('say "a"', "b c")]),
        ("a.tsv", '"en"\t"de"\n"a"\t7\n', [("a", "7")]),
        ("a.jsonl", '{"en": 1.50, "de": NaN}\n\n{"DE": "b"}\n', [("1.50", ""), ("", "b")]),
    ],
)  # fmt: skip
def test_files_as_people_have_them(name, content, pairs, tmp_path):
    assert texts(opened(tmp_path, name, content)) == pairs


def test_a_quotation_over_several_rows_is_not_taken_for_one_cell(tmp_path):
    content = 'en\tde\n"Go on.\tWeiter.\nRun.\tLauf.\nNow."\tJetzt.\n'
    with pytest.raises(InputError, match=r"line 2: .*several rows.*quoted=False"):
        texts(opened(tmp_path, "a.tsv", content))
    pairs = [('"Go on.', "Weiter."), ("Run.", "Lauf."), ('Now."', "Jetzt.")]
    assert texts(opened(tmp_path, "a.tsv", content, quoted=False)) == pairs


def test_a_windows_code_page_is_named_and_never_guessed(tmp_path):
    content = "en;de\r\nfor;für\r\n".encode("cp1252")
    with pytest.raises(InputError, match=r"line 2: .*encoding='cp1252'"):
        texts(opened(tmp_path, "a.csv", content))
    assert texts(opened(tmp_path, "a.txt", content, encoding="cp1252", format="csv")) == [
        ("for", "für")
    ]


TOOLS_TMX = """<?xml version="1.0" encoding="{}"?>
<!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="en"><note>about</note></header><body>
<tu><prop type="x-project">P</prop>
 <tuv xml:lang="EN-US"><note>n</note><seg>Click <bpt i="1">&lt;a title="<sub>tip<ph>x</ph>s</sub>
  "&gt;</bpt>here<ept i="1">&lt;/a&gt;</ept> <hi>now</hi><ph x="2"/> &amp; go</seg></tuv>
 <tuv lang="ja_JP"><seg><it pos="begin">{{\\b</it><![CDATA[猫 <b>]]></seg></tuv></tu>
<tu><tuv xml:lang="en-US"><seg>alone</seg></tuv><tuv xml:lang="jam"><seg>other</seg></tuv></tu>
<tu><tuv xml:lang="fr"><seg>ni l'un ni l'autre</seg></tuv></tu>
</body></tmx>"""


@pytest.mark.parametrize(
    ("declared", "actual"),
    [("UTF-8", "utf-8"), ("UTF-16", "utf-16"), ("utf-16", "utf-8"), ("Shift_JIS", "shift_jis")],
)
def test_a_translation_tools_tmx(declared, actual, tmp_path, caplog):
    corpus = opened(tmp_path, "a.tmx", TOOLS_TMX.format(declared).encode(actual), tgt="ja")
    skipped = []
    [example] = read_examples(corpus, on_skip=lambda *skip: skipped.append(skip))
    assert (" ".join(example.src), example.tgt) == ("Click here now & go", ["猫", "<b>"])
    assert skipped == [(1, "empty"), (2, "empty")]
    assert results(corpus)[2]["empty"] == 2 * 2
    assert not caplog.messages


def units(*languages, doctype="", text=""):
    variants = ("".join(f'<tuv xml:lang="{t}"><seg>{t}{text}</seg></tuv>' for t in tags.split())
                for tags in languages)  # fmt: skip
    return f"{doctype}<tmx><body>{''.join(f'<tu>{v}</tu>' for v in variants)}</body></tmx>"


def test_variants_of_one_language(tmp_path, caplog):
    assert texts(opened(tmp_path, "a.tmx", units("en-GB EN de de"))) == [("EN", "de")]
    assert not caplog.messages
    assert len(texts(opened(tmp_path, "a.tmx", units("en-GB de", "en-US de")))) == 2
    assert "'en' matched 'en-GB', 'en-US'" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Title\nid;English;de\n", "no column 'en'; the file has 'id', 'English', 'de'$"),
        ("a.csv", "Title\na;b\nc,d;e\n", "no column 'en' or 'de'; the file has 'a', 'b'$"),
        ("a.csv", "from,to,source,target\nen,de,a,b\nen,de,c,d\n", "no column 'en' or 'de'"),
        ("a.csv", "en,EN,de\n", "line 1: the column 'en' is ambiguous.* 'en', 'EN', 'de'"),
        ("a.csv", "", "no column 'en' or 'de'; the file has none"),
        ("a.csv", 'en,de\n"a\nb",c\nd, e,f\n', "line 4: the row has 3 cells and the header has 2"),
        ("a.csv", 'en,de\na,b\n"c,d\ne,f\n', "line 3: the row cannot be read"),
        ("a.tsv", "a\tb\n", "no header row"),
        ("a.tsv", 'en\tde\n"say ""a"""\t"b" c\n', "line 2: .*quoted=True or quoted=False"),
        ("a.csv", "PK\x03\x04...", "a workbook"),
        ("a.jsonl", '{"translation": {"en": "a", "fr": "b"}}', "no key 'de'.*'translation.fr'"),
        ("a.jsonl", '{"en": "a", "de": "b"}\n{"en": "a', "line 2: .*not a whole JSON object"),
        ("a.json", '[{"en": "a", "de": "b"}]', "line 1: .*JSON Lines has one on each line"),
        ("a.jsonl", '{"en": ["a"], "de": "b"}', "line 1: the value of 'en' is not text"),
        ("a.jsonl", '\n{"en": "\\ud83d", "de": "b"}', "record 1: .*surrogate"),
        ("a.tmx", units("en-US fr"), "no language 'de'; the file has 'en-US', 'fr'"),
        ("a.tmx", units("en-US en-GB de"), "'en' is ambiguous: it matches 'en-US', 'en-GB'"),
        ("a.tmx", units("en de")[:-9], "line 1: the XML is damaged or cut short"),
        ("a.tmx", "<xliff/>", "not TMX"),
        ("a.tmx", '<?xml version="1.0" encoding="rot13"?><tmx/>', "encoding 'rot13' is unknown"),
        ("a.tmx", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
)
def test_a_bad_file_is_named_with_the_place_and_the_cause(name, content, message, tmp_path, vocabs):
    for job in (texts, lambda corpus: list(Loader(corpus, vocabs))):
        with pytest.raises(InputError, match=message) as caught:
            job(opened(tmp_path, name, content))
        assert caught.value.files == (str(tmp_path / name),)


@pytest.mark.parametrize(
    "doctype",
    [
        '<!DOCTYPE tmx [<!ENTITY x "expanded">]>',
        '<!DOCTYPE tmx [<!ENTITY x SYSTEM "beside.txt">]>',
        '<!DOCTYPE tmx SYSTEM "beside.dtd">',
    ],
)
def test_no_entity_is_fetched_expanded_or_dropped(doctype, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "beside.txt", ["fetched"])
    write(tmp_path / "beside.dtd", ['<!ENTITY x "fetched">'])
    with pytest.raises(InputError, match="the entity 'x' is not expanded"):
        texts(opened(tmp_path, "a.tmx", units("en de", doctype=doctype, text="&x;")))


def test_bad_parquet(tmp_path):
    whole = as_parquet(PAIRS, True)
    for content, options, message in [
        (whole[:-9], {}, "cannot be read as Parquet"),
        (whole[:4] + bytes(900) + whole[904:], {}, "cannot be read as Parquet"),
        (b"version https://git-lfs.github.com/spec/v1\n", {}, "Git LFS"),
        (whole, {"tgt": "fr"}, "no column 'fr'; the file has 'translation.de', 'translation.en'"),
        (as_parquet([(["a"], "b")], False), {}, "'en' is not text"),
    ]:
        with pytest.raises(InputError, match=message):
            texts(opened(tmp_path, "a.parquet", content, **options))


def test_both_sides_cannot_be_one_column(tmp_path):
    with pytest.raises(InputError, match="both sides are the column 'en'"):
        texts(opened(tmp_path, "a.csv", "en,de\na,b\n", tgt="EN"))


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("a.xlsx", {}, "Save a workbook as CSV"),
        ("a.csv", {"format": "xml"}, "format must be"),
        ("a.csv", {"encoding": "ansi-ish"}, "must name a text encoding"),
        ("a.csv", {"src": 0}, "src must name a column"),
        (["a.csv"], {}, "the path of one file"),
    ],
)
def test_a_call_that_cannot_work(path, options, message):
    with pytest.raises(OptionError, match=message):
        Corpus.from_file(path, **{"src": "en", "tgt": "de"} | options)


@pytest.mark.parametrize("name", ["flat.jsonl", "memory.tmx"])
def test_records_given_as_plain_text_get_one_warning(name, tmp_path, vocabs, caplog):
    path = write(tmp_path / "train.txt", TEXT_WRITERS[name](PAIRS[:5]).encode())
    for job in (build_vocabs, lambda corpus: list(Loader(corpus, vocabs, epochs=2))):
        caplog.clear()
        job(Corpus(path, path.read_text("utf-8").replace("<", "").replace("{", "").splitlines()))
        [message] = caplog.messages
        assert "train.txt" in message and "Corpus.from_file" in message


def test_a_full_temporary_folder_is_named(tmp_path, vocabs, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="set TMPDIR"):
        list(Loader(opened(tmp_path, "a.csv", "en,de\na,b\n"), vocabs))


MEASURE_PEAK = """
import sys, tracemalloc
from nmt_inputters import Corpus, Loader, build_vocabs
corpus = Corpus.from_file(sys.argv[1], src="en", tgt="de")
tracemalloc.start()
pairs = sum(map(len, Loader(corpus, build_vocabs(corpus), window=2048)))
print(pairs, tracemalloc.get_traced_memory()[1])
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["commas.csv", "nested.json", "memory.tmx"])
def test_memory_does_not_grow_with_the_file(name, tmp_path):
    peaks = []
    for repeats in (100, 1000):
        path = write(tmp_path / name, TEXT_WRITERS[name](PAIRS[:150] * repeats).encode())
        printed = subprocess.check_output([sys.executable, "-c", MEASURE_PEAK, path])
        pairs, peak = map(int, printed.split())
        assert pairs == 150 * repeats
        peaks.append(peak)
    assert peaks[1] < 1.5 * peaks[0]
