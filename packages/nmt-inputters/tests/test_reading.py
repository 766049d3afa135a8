"""Files as people save them, and bad input."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import random
import tarfile
import threading

import pytest
from samples import as_text, decoded, features_for, indices, links_for, plain, sentences, write

from nmt_inputters import (
    Corpus,
    InputError,
    Loader,
    OptionError,
    build_vocabs,
    prepare,
    read_examples,
    read_lines,
)


def zstd(data):
    return pytest.importorskip("zstandard").compress(data)


def in_two(compress):
    return lambda data: compress(data[:101]) + compress(data[101:])


COMPRESSORS = {"gzip": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zstd": zstd}
SEEKABLE = {
    "bom": lambda data: codecs.BOM_UTF8 + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "utf-16": lambda data: data.replace(b"\n", b"\r\n").decode().encode("utf-16"),
    "utf-16-be": lambda data: codecs.BOM_UTF16_BE + data[:-1].decode().encode("utf-16-be"),
    "utf-32": lambda data: data.decode().encode("utf-32"),
    "spaces": lambda data: b" " + data.replace(b" ", b" \t ").replace(b"\n", b"  \n "),
    "no last newline": lambda data: data[:-1],
    "blank end": lambda data: data + b"\n \r\n\n",
}
VARIANTS = SEEKABLE | COMPRESSORS | {f"two {name}": in_two(f) for name, f in COMPRESSORS.items()}
VARIANTS["gzip of utf-16"] = lambda data: gzip.compress(SEEKABLE["utf-16"](data))


SRC, TGT = sentences(300, 1), sentences(300, 2)
TEXTS = {"src": SRC, "tgt": TGT, "pos": features_for(SRC), "align": links_for(SRC, TGT)}


def full_corpus(folder, change=bytes, changed=()):
    files = {
        name: write(folder / name, (change if name in changed else bytes)(as_text(lines).encode()))
        for name, lines in TEXTS.items()
    }
    return Corpus(src_features={"pos": files.pop("pos")}, **files)


def results(corpus, shuffle):
    vocabs = build_vocabs(corpus)
    whole = Loader(corpus, vocabs, max_tokens=200)
    windowed = Loader(corpus, vocabs, max_tokens=200, window=50, shuffle=shuffle, epochs=2)
    return vocabs, plain(whole), plain(windowed), whole.skipped


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    corpus = full_corpus(tmp_path_factory.mktemp("clean"))
    return {shuffle: results(corpus, shuffle) for shuffle in (False, True)}


@pytest.mark.parametrize("changed", [["tgt"], ["src", "tgt", "pos", "align"]])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_changes_nothing(variant, changed, clean, tmp_path):
    shuffle = variant in SEEKABLE
    assert results(full_corpus(tmp_path, VARIANTS[variant], changed), shuffle) == clean[shuffle]


@pytest.mark.parametrize("variant", ["bom", "utf-16", "utf-16-be", "no last newline", "gzip"])
def test_runs_of_lines_are_found_in_a_file_of_many_blocks(variant, tmp_path):
    lines = [f"{n} {line}" for n, line in enumerate(sentences(12_345, 3))]
    corpus = Corpus(write(tmp_path / "text", VARIANTS[variant](as_text(lines).encode())), lines)
    vocabs = build_vocabs(corpus)
    batches = list(Loader(corpus, vocabs, window=4000))
    assert sorted(indices(batches)) == list(range(len(lines)))
    assert decoded(batches, vocabs) == [lines[index] for index in indices(batches)]


def test_runs_grow_when_the_index_would_be_too_large(tmp_path, monkeypatch):
    monkeypatch.setattr("nmt_inputters._reading.line_index.MAX_RUNS", 100)
    lines = [f"{n} {'filler ' * 9}end" for n in range(9001)]
    corpus = Corpus(write(tmp_path / "text", lines), lines)
    vocabs = build_vocabs(corpus)
    batches = list(Loader(corpus, vocabs, window=1000))
    assert sorted(indices(batches)) == list(range(9001))
    assert decoded(batches, vocabs) == [lines[index] for index in indices(batches)]


def test_lines_end_at_lf_only_and_tokens_at_ascii_whitespace(tmp_path):
    src = write(tmp_path / "src", ["a\rb\x0bc\x0cd", "e\u2028f\x85g\xa0h\x1ci"])
    corpus = Corpus(src, ["x", "y"])
    assert [e.src for e in read_examples(corpus)] == [list("abcd"), ["e\u2028f\x85g\xa0h\x1ci"]]
    assert [e.src for e in read_examples(corpus, whitespace="unicode")] == [
        list("abcd"),
        list("efghi"),
    ]


@pytest.mark.parametrize("variant", ["bom", "crlf", "utf-16", "gzip", "zstd", "no last newline"])
def test_read_lines_gives_every_line_of_a_path_or_a_stream(variant, tmp_path):
    lines = ["one  two", "", "drei\u2028vier\rfünf", " "]
    data = VARIANTS[variant](as_text(lines).encode())
    assert list(read_lines(write(tmp_path / "text", data))) == lines
    assert list(read_lines(io.BytesIO(data))) == lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("first", ["B", "", "P"])
def test_read_lines_does_not_wait_for_more_than_a_line(first, encoding):
    read_end, write_end = os.pipe()
    encoder = codecs.getincrementalencoder(encoding)()
    with open(read_end, "rb") as stream, open(write_end, "wb", buffering=0) as sender:
        lines = read_lines(stream)
        for line in (first, "second"):
            sender.write(encoder.encode(f"{line}\n"))
            assert next(lines) == line


def test_read_lines_takes_gzip_from_a_pipe():
    read_end, write_end = os.pipe()
    with open(write_end, "wb") as sender:
        sender.write(gzip.compress(b"one\ntwo\n"))
    with open(read_end, "rb") as stream:
        assert list(read_lines(stream)) == ["one", "two"]


def test_nul_is_text_with_one_warning_since_it_may_be_utf_16(tmp_path, caplog):
    assert len(list(read_lines(write(tmp_path / "text", b"a\n" + "b\nc".encode("utf-16-le"))))) == 3
    assert [message.split(": ")[0] for message in caplog.messages] == [f"{tmp_path}/text, line 2"]


def test_read_lines_refuses_a_text_stream():
    with pytest.raises(OptionError, match=r"sys\.stdin\.buffer"):
        read_lines(io.StringIO("a\n"))


JOBS = {
    "count": lambda corpus, vocabs, folder: build_vocabs(corpus),
    "batch": lambda corpus, vocabs, folder: list(Loader(corpus, vocabs, window=16)),
    "prepare": lambda corpus, vocabs, folder: prepare(corpus, vocabs, folder / "ids"),
    "read": lambda corpus, vocabs, folder: list(read_examples(corpus)),
}


def on_line(number, replacement):
    def change(data):
        lines = data.split(b"\n")
        lines[number - 1] = replacement
        return b"\n".join(lines)

    return change


def tarred(data):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        member = tarfile.TarInfo("train.en")
        member.size = len(data)
        tar.addfile(member, io.BytesIO(data))
    return archive.getvalue()


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 1801\n"
FAULTS = {
    "longer": (
        "tgt",
        lambda data: data + b"\nmore\n",
        ["tgt", "src"],
        301,
        "302 lines, and .* 300",
    ),
    "shorter": (
        "pos",
        lambda data: data[: data.rindex(b"\n", 0, -1)],
        ["src", "pos"],
        300,
        "unequal",
    ),
    "emptied": ("tgt", lambda data: b"", ["src", "tgt"], 1, "unequal"),
    "latin-1": ("tgt", on_line(77, b"gr\xfc\xdfe"), ["tgt"], 77, "0xfc is not valid UTF-8"),
    "cut character": ("src", lambda data: data[:-1] + b"\xc3", ["src"], 300, "UTF-8"),
    "cut utf-16": ("src", lambda d: d.decode().encode("utf-16")[:-1], ["src"], 300, "UTF-16"),
    "cr endings": ("src", lambda data: data.replace(b"\n", b"\r"), ["src"], 1, "CR alone"),
    "git lfs": ("src", lambda data: LFS_POINTER, ["src"], 1, "Git LFS"),
    "tar": ("src", tarred, ["src"], 1, "tar archive"),
    "features": ("pos", on_line(200, b"F0 " * 13), ["pos", "src"], 200, "13 values .* 'pos'"),
    "no features": ("pos", on_line(3, b""), ["pos", "src"], 3, "0 values"),
    "link form": ("align", on_line(9, b"0-0 1:2"), ["align"], 9, "'1:2' is not a link"),
    "negative link": ("align", on_line(1, b"-1-0"), ["align"], 1, "not a link"),
    "three-part link": ("align", on_line(300, b"0-0-0"), ["align"], 300, "not a link"),
    "huge link": ("align", on_line(5, b"0-" + b"9" * 30), ["align"], 5, "not a link"),
    "source range": ("align", on_line(150, b"0-0 12-0"), ["align", "src"], 150, "12-0 is out of"),
    "target range": ("align", on_line(151, b"0-12"), ["align", "tgt"], 151, "0-12 is out of"),
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("fault", FAULTS)
def test_bad_input_names_the_files_and_the_line(fault, job, clean, tmp_path):
    name, change, files, line, cause = FAULTS[fault]
    vocabs, *_ = clean[False]
    with pytest.raises(InputError, match=f"line {line}: .*{cause}") as caught:
        JOBS[job](full_corpus(tmp_path, change, [name]), vocabs, tmp_path)
    assert (caught.value.files, caught.value.line) == (
        tuple(str(tmp_path / f) for f in files),
        line,
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["align", "pos", "src", "tgt"]


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_an_archive_cut_anywhere_is_refused(compression, tmp_path):
    data = COMPRESSORS[compression](as_text(sentences(50, 1)).encode())
    for size in [*range(12), len(data) // 2, len(data) - 1]:
        suffix = {"gzip": "gz", "zstd": "zst"}.get(compression, compression)
        with pytest.raises(InputError, match=r"line \d+: the .*archive is cut short"):
            build_vocabs(Corpus(write(tmp_path / f"text.{suffix}", data[:size])))


@pytest.mark.parametrize("compression", ["gzip", "bz2", "xz"])
def test_a_damaged_archive_is_refused(compression, tmp_path):
    data = bytearray(COMPRESSORS[compression](as_text(sentences(50, 1)).encode()))
    data[-6] ^= 0xFF
    with pytest.raises(InputError, match="archive is damaged"):
        build_vocabs(Corpus(write(tmp_path / "text", bytes(data))))


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_nothing_after_an_archives_first_stream_is_lost_in_silence(compression, tmp_path):
    first, second = (COMPRESSORS[compression](text) for text in (b"a\n", b"b\n"))
    for rest in (b"?" + second[1:], b"plain text, appended later\n", second[:-1]):
        with pytest.raises(InputError, match=r"archive is (damaged|cut short)"):
            list(read_lines(write(tmp_path / "text", first + rest)))
    if compression != "zstd":
        padded = first + bytes(8) + second + bytes(4)
        assert list(read_lines(write(tmp_path / "text", padded))) == ["a", "b"]


@pytest.mark.parametrize("compression", ["bz2", "xz"])
def test_streams_that_are_larger_than_a_chunk(compression):
    lines = [f"{n % 1000} " * 9 for n in range(9000)]
    stream = COMPRESSORS[compression](as_text(lines).encode())
    assert list(read_lines(io.BytesIO(stream * 2))) == lines * 2


def test_a_fault_far_into_a_file_has_its_own_line(tmp_path):
    data = on_line(25_000, b"\xff")(as_text(sentences(30_000, 1)).encode())
    for saved in (data, gzip.compress(data, 1)):
        with pytest.raises(InputError, match="line 25000"):
            build_vocabs(Corpus(write(tmp_path / "text", saved)))


@pytest.mark.parametrize(
    ("start", "word", "message"), [(b"a\n", b"b ", "line 2: .* 16 MiB"), (b"", b"b\r", "CR alone")]
)
def test_an_endless_line_is_refused_at_the_limit(start, word, message, tmp_path):
    path = write(tmp_path / "text", gzip.compress(start + word * (9 << 20), 1))
    with pytest.raises(InputError, match=message):
        build_vocabs(Corpus(path))


@pytest.mark.parametrize("job", JOBS)
def test_a_missing_file_or_a_folder_is_named(job, tmp_path, vocabs):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(InputError) as caught:
            JOBS[job](Corpus(path, ["a"]), vocabs, tmp_path)
        assert caught.value.files == (str(path),)


def test_an_empty_side_on_the_last_line_is_a_skipped_pair_not_an_unequal_file(vocabs):
    loader = Loader(Corpus(["a", "", "a", "", ""], ["a", "", "a", "a"]), vocabs, shuffle=False)
    assert (indices(loader), loader.skipped["empty"]) == ([0, 2], 2)


def test_blank_lines_longer_than_a_block_are_kept_in_the_middle_and_dropped_at_the_end(vocabs):
    lines = ["a", *[" " * 50] * 12_000, "a", *[" " * 50] * 12_000]
    loader = Loader(Corpus(lines, lines), vocabs, shuffle=False)
    assert (indices(loader), loader.skipped["empty"]) == ([0, 12_001], 12_000)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_can_be_prepared_but_not_batched(tmp_path, vocabs):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(InputError, match="is a pipe"):
        list(Loader(Corpus(pipe, ["a", "a"]), vocabs))
    threading.Thread(target=pipe.write_text, args=["cat\ndog\n"], daemon=True).start()
    fast = prepare(Corpus(pipe, ["a", "a"]), vocabs, tmp_path / "ids")
    assert decoded(Loader(fast, vocabs, shuffle=False), vocabs) == ["cat", "dog"]


def test_a_file_may_be_touched_but_not_changed_while_it_is_read(tmp_path, corpus, vocabs):
    batches = iter(Loader(corpus, vocabs, batch_size=10, window=10))
    next(batches)
    os.utime(path := tmp_path / "train.de", (1, 1))
    next(batches)
    path.write_bytes(path.read_bytes().replace(b"cat", b"dog"))
    with pytest.raises(InputError, match=r"train\.de: changed after"):
        next(batches)


def test_lines_in_memory_are_text_whatever_they_look_like():
    lines = ["BZh91AY&SY\n", "two\nparts\r\n"]
    assert [e.src for e in read_examples(Corpus(lines))] == [["BZh91AY&SY"], ["two", "parts"]]
    with pytest.raises(InputError, match="<src>, line 2"):
        list(read_examples(Corpus(["a", "\ud800"])))


def test_random_bytes_give_a_result_or_an_input_error(tmp_path):
    rng, outcomes = random.Random(0), set()
    pieces = [b"a", b" ", b"\n", b"\r", b"\t", b"\xff\xfe", b"\x1f\x8b", b"\0", "￨".encode(), b'"']
    for number in range(300):
        data = b"".join(rng.choices(pieces, [30, 9, 9, 2, 9, 1, 1, 1, 5, 2], k=rng.randint(0, 9)))
        path = write(tmp_path / str(number), data)
        for corpus in (Corpus(path, path), Corpus(tsv=path), Corpus(path, src_inline=["f"])):
            try:
                outcomes.add(bool(list(Loader(corpus, build_vocabs(corpus)))))
            except InputError:
                outcomes.add("refused")
    assert outcomes == {True, "refused"}
